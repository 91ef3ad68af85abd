"""One perf event on one CPU."""

import contextlib
import os
import struct
import time

from . import abi


class Event:
    def __init__(self, event_id, attr, cpu, pmu, pipe):
        self.id, self.attr, self.cpu, self.pmu, self.pipe = event_id, attr, cpu, pmu, pipe
        self.ring = None
        self.enabled = False
        self.dead = False  # Its CPU has been offline, from which no event returns.
        self.share = 1  # Of its time, the part for which it has a counter.
        self.written = self.lost = self.enabled_ns = self.running_ns = 0
        self.updated_ns = time.monotonic_ns()

    @property
    def active(self):
        return self.enabled and not self.dead

    @property
    def is_sideband(self):
        return (self.attr.type, self.attr.config) == (abi.SOFTWARE, abi.DUMMY)

    def update_times(self):
        now_ns = time.monotonic_ns()
        if self.active:
            self.enabled_ns += now_ns - self.updated_ns
            self.running_ns += int((now_ns - self.updated_ns) * self.share)
        self.updated_ns = now_ns

    def wake(self):
        with contextlib.suppress(BrokenPipeError):
            try:
                os.write(self.pipe, b"!")
            except BlockingIOError:  # Nobody reads a perf descriptor's readiness away.
                with open(f"/proc/self/fd/{self.pipe}", "rb", buffering=0) as other_end:
                    other_end.read(1 << 20)
                os.write(self.pipe, b"!")

    def with_trailer(self, kind, misc, body, pid=0):
        assert self.attr.sample_id_all and self.attr.sample_type & abi.Sampled.IDENTIFIER
        return abi.record(kind, misc,
                          body + struct.pack("IIQQ", pid, pid, time.monotonic_ns(), self.id))

    def output(self, data):
        """Writes a record, or counts it as lost. Returns which."""
        ring = self.ring
        if not self.active or not ring:
            return False
        report = b""
        if ring.unreported_losses:
            report = self.with_trailer(abi.LOST, 0, abi.words(self.id, ring.unreported_losses))
        if len(report) + len(data) > ring.room:
            ring.unreported_losses += 1
            self.lost += 1
            return False
        if report:
            ring.unreported_losses = 0
            ring.write(report)
        ring.write(data)
        return True

    def sample(self, sample):
        """Takes a Sample, or what its encode gave for this event's attr."""
        encoded = sample.encode(self.attr) if isinstance(sample, abi.Sample) else sample
        written = self.output(abi.stamp(encoded, self.id, time.monotonic_ns()))
        self.written += written
        return written

    def throttle(self):
        for kind in abi.THROTTLE, abi.UNTHROTTLE:
            body = abi.words(time.monotonic_ns(), self.id, self.id)
            self.output(self.with_trailer(kind, 0, body))
