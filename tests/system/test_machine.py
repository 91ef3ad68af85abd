"""Machines that change, are large or misbehave, by the fake kernel."""

import datetime
import os
import signal
import time

import pytest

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


def test_cpus_come_and_go():
    with fake.Kernel("vm", [0, 2, 70]) as kernel, kernel.daemon(*TIMER) as daemon:
        assert sampled_cpus(kernel) == [0, 2, 70]
        sample_everywhere(kernel)
        kernel.set_online(2, False)
        kernel.set_online(1, True)
        kernel.set_online(70, False)
        kernel.set_online(70, True)  # Too quickly for the list of CPUs to show it.
        rig.wait_for(lambda: sampled_cpus(kernel) == [0, 1, 70])
        sample_everywhere(kernel)

        kernel.set_online(2, True)
        rig.wait_for(lambda: sampled_cpus(kernel) == [0, 1, 2, 70])
        sample_everywhere(kernel)
        assert daemon.settle()["samples"] == 3 + 3 + 4
        assert (len(kernel.rings), len(kernel.by_inode)) == (4, 8), "nothing dead is kept"
        assert "CPU 0 " not in daemon.log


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


def test_256_cpus_need_no_more_than_the_usual_limits():
    with fake.Kernel("skylake", range(256), memlock=8192 * KIB) as kernel, \
            kernel.daemon("--window", "100ms", prefix=["prlimit", "--nofile=256:4096"]) as daemon:
        assert sampled_cpus(kernel) == sorted([*range(256)] * 2)
        assert {ring.size for ring in kernel.rings.values()} == {512 * KIB}
        sample_everywhere(kernel)
        assert [event["samples"] for event in daemon.settle()["events"]] == [256, 256]


@pytest.mark.parametrize("machine, prefix, cure", [
    (dict(cpus=range(256)), ["prlimit", "--nofile=200"], "LimitNOFILE="),
    (dict(memlock=64 * KIB, mlock_kb=0), [], "LimitMEMLOCK="),
])
def test_a_limit_that_is_too_low_is_named(machine, prefix, cure):
    with fake.Kernel(**machine) as kernel:
        assert cure in kernel.check(prefix=prefix, status=1).stderr


def test_throttling_and_multiplexing_are_shown_for_each_event():
    with fake.Kernel("skylake", [0, 1], counters=1) as kernel, \
            kernel.daemon(*TIMER, "-e", "cycles", "-e", "instructions") as daemon:
        for event in kernel.events():
            if event.pmu and event.attr.config == 1:
                event.throttle()
        rig.wait_for(lambda: daemon.event("cycles")["running_share"])
        events = daemon.settle()["events"]
        assert [event["throttled"] for event in events] == [0, 0, 2]
        assert [event["running_share"] for event in events] == pytest.approx([1, 0.5, 0.5], abs=0.2)


def test_damage_in_a_ring_is_counted_and_passed():
    with fake.Kernel("vm", [0]) as kernel, kernel.daemon(*TIMER) as daemon:
        event, = kernel.events()
        whole = SAMPLE.encode(event.attr)
        event.output(abi.stamp(whole, 999999, time.monotonic_ns()))
        event.output(abi.record(abi.SAMPLE, 0, abi.words(event.id)))
        event.sample(SAMPLE)
        event.output(bytes(8))
        assert daemon.settle()["malformed"] == 3
        event.sample(SAMPLE)
        assert daemon.settle()["samples"] == 2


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
        daemon.settle()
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
