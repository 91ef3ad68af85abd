"""What the reader makes of rings that the real kernel cannot be made to give at will."""

import datetime
import os
import signal
import time

import fake
import rig
from fake import abi

TIMER = ("--window", "100ms", "-e", "cpu-clock/name=cpu,freq=49/")
PID = 5000000  # Above any real one.
SAMPLE = fake.Sample(0x1000, PID)
KIB = 1024


def sampled_cpus(kernel):
    return sorted(event.cpu for event in kernel.events())


def sample_everywhere(kernel):
    for event in kernel.events():
        kernel.deliver(event, SAMPLE)


def test_a_new_cpu_with_no_memory_for_its_ring_is_reported_once():
    with fake.Kernel("vm", [0], memlock=260 * KIB, mlock_kb=0) as kernel, \
            kernel.daemon(*TIMER) as daemon:
        kernel.set_online(1, True)
        rig.wait_for(lambda: "CPU 1 is online, but is not sampled" in daemon.log)
        kernel.memlock += 68 * KIB
        kernel.set_online(2, True)
        rig.wait_for(lambda: sampled_cpus(kernel) == [0, 2])
        assert kernel.events(cpu=2)[0].ring.size == 64 * KIB
        assert daemon.log.count("CPU 1") == 1


def test_damage_in_a_ring_is_counted_and_passed():
    with fake.Kernel("vm", [0]) as kernel, kernel.daemon(*TIMER) as daemon:
        event, = kernel.events()
        whole = SAMPLE.encode(event.attr)
        event.output(abi.stamp(whole, 999999, time.monotonic_ns()))
        event.output(abi.record(abi.SAMPLE, 0, abi.words(event.id)))
        event.sample(SAMPLE)
        event.output(bytes(8))
        rig.wait_for(lambda: daemon.status()["malformed"] >= 3)
        event.sample(SAMPLE)
        rig.wait_for(lambda: daemon.status()["samples"] >= 2)
        assert ((status := daemon.settle())["samples"], status["malformed"]) == (2, 3)


def test_sideband_applies_by_its_time_whatever_its_ring(tmp_path):
    with fake.Kernel("vm") as kernel, kernel.daemon(*TIMER) as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED | os.WNOWAIT)
        for name, told_on, sampled_on, count in ("a", 3, 0, 1), ("b", 2, 3, 2), ("c", 0, 1, 4):
            (tmp_path / name).write_bytes(bytes(4096))
            kernel.start_process(told_on, PID, tmp_path / name, SAMPLE.ip)
            for _ in range(count):
                kernel.events(cpu=sampled_on)[0].sample(SAMPLE)
        daemon.process.send_signal(signal.SIGCONT)
        rig.wait_for(lambda: daemon.settle()["samples"] == 7)
        rows = daemon.profile(view="totals", by="comm,object")["rows"]
        assert [(row["comm"], row["object"], row["samples"]) for row in rows] == [
            (name, str(tmp_path / name), count) for name, count in (("c", 4), ("b", 2), ("a", 1))]


def test_replies_follow_a_wall_clock_that_jumps(tmp_path, workload):
    ahead = tmp_path / "ahead"
    ahead.touch()
    with fake.Kernel("vm", [0]) as kernel:
        kernel.env |= {"LD_PRELOAD": str(workload("wall_clock.c", "-shared", "-fPIC")),
                       "ASAN_OPTIONS": "verify_asan_link_order=0", "WALL_CLOCK": str(ahead)}
        with kernel.daemon(*TIMER) as daemon:
            lines, seen = daemon.stream(view="totals"), []

            def lead():
                seen.append(next(lines))
                return datetime.datetime.fromisoformat(seen[-1]["to"]).timestamp() - time.time()

            for seconds in 0, 7200, 3600:
                os.truncate(ahead, seconds)
                sample_everywhere(kernel)
                rig.wait_for(lambda: abs(lead() - seconds) < 600)
            assert daemon.stop() == 0
            seen += lines
    assert sum(line["samples"] for line in seen) == 3
    assert all(b["seq"] == a["seq"] + b["windows"] for a, b in zip(seen, seen[1:]))
