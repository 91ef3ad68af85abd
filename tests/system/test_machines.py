"""The real daemon on machines that the fake kernel makes up."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess

import pytest

import fake
import rig
from fake import Sample, Sampled, abi
from rig import known_edges

DEFAULTS = ("-c", os.devnull, "--window", "100ms")
TIMER = (*DEFAULTS, "-e", "cpu-clock/name=cpu,call-graph=fp/")
PID, BASE = 4200001, 0x55500000  # No real process has a pid this high.


def counted(daemon, name, **wanted):
    """Waits until the event's totals have reached those wanted, and checks that they are them."""
    event = rig.wait_for(lambda: (now := daemon.event(name))
                         and all(now[key] >= n for key, n in wanted.items()) and now, wanted)
    assert {key: event[key] for key in wanted} == wanted
    return event


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def addresses(program):
    symbols = subprocess.check_output(["nm", "--defined-only", program], text=True)
    return {name: BASE + int(at, 16) for at, _, name in map(str.split, symbols.splitlines())}


@pytest.mark.parametrize("machine, recording", [
    ("westmere", "lbr-raw-callchain.data"),
    ("skylake", "lbr-skylake-32.data"),
    ("alder-lake", "lbr-zero-entries.data"),
    ("zen3", "lbr-lost.data"),
    ("zen4", "lbr-amd-spec.data"),
    ("arm-brbe", "lbr-simpleperf.data"),
    ("power9", "lbr-callchain.data"),
])
def test_real_branches_share_a_ring_with_a_timer(corpus, tmp_path, machine, recording):
    expected = json.loads((corpus / "expected.json").read_text())[recording]["expected"]
    sideband, samples = fake.read_recording(corpus / recording)
    rounds = -(-1000 // len(samples))
    config = tmp_path / "conf"
    config.write_text("[daemon]\nwindow=100ms\nring-size=128K\n[event cpu]\nsource=cpu-clock\n"
                      "call-graph=fp\n[event branches]\nsource=taken-branches\nbranch-type=any")

    with fake.Kernel(machine, cpus=[0, 2]) as kernel, kernel.daemon("-c", config) as daemon:
        for record in sideband:
            kernel.sideband(0, *record)
        pairs = [(*kernel.events(cpu, having=Sampled.BRANCH_STACK),
                  *kernel.events(cpu, lacking=Sampled.BRANCH_STACK)) for cpu in (0, 2)]
        for sample, pair in zip(samples * rounds, itertools.cycle(pairs)):
            for event in pair:
                kernel.deliver(event, sample)

        count = expected["samples"] * rounds
        counted(daemon, "cpu", samples=count, weight=count * (10**9 // 49), branches=0, lost=0)
        event = counted(daemon, "branches", samples=count, weight=count * 5000011, lost=0,
                        branches=expected["branch_entries"] * rounds)
        assert (event["mispredicted"] or 0) == expected["mispredicted"] * rounds
        edges = daemon.profile(view="branches", limit=0)
        in_rows = sum(row["count"] for row in edges["rows"]) + edges["other"]["count"]
        assert in_rows + event["branches_skipped"] == event["branches"]
        assert all(timer.ring.head > timer.ring.size for _, timer in pairs), "no ring wrapped"


def test_both_kinds_of_core_feed_one_named_profile(workload):
    program = workload("known_edges.c", "-pie", "-fPIE")
    at = addresses(program)
    turn = [(at[source] + 1, at[target], 2) for (source, target), n in known_edges.TURN.items()
            for _ in range(n)]
    with fake.Kernel("alder-lake") as kernel, kernel.daemon(*DEFAULTS) as daemon:
        kernel.start_process(0, PID, program, BASE)
        events = kernel.events(having=Sampled.BRANCH_STACK)
        assert {event.pmu.name for event in events} == {"cpu_core", "cpu_atom"}
        for event in events:
            kernel.deliver(event, Sample(at["main"], PID, branches=turn))
        counted(daemon, "branches", samples=4, branches=4 * len(turn))
        assert [event["name"] for event in daemon.status()["events"]] == ["cpu", "branches"]
        known_edges.check(daemon.profile(view="branches")["rows"])


@pytest.mark.parametrize("machine, stitches", [("haswell", True), ("sapphire-rapids", False)])
def test_call_stacks_are_stitched_only_where_the_index_is_a_slot(workload, machine, stitches):
    program = workload("known_edges.c", "-pie", "-fPIE")
    at, depth = addresses(program), fake.MACHINES[machine].pmus[0].depth

    def called_through(*functions):
        pairs = itertools.pairwise(functions)
        calls = [(at[caller] + 1, at[callee], 0) for caller, callee in pairs]
        return Sample(at[functions[-1]], PID, branches=calls[::-1][:depth],
                      hw_index=len(calls) % depth)

    deep = ["_start", "main", *["seldom"] * (depth - 2), "often"]
    with fake.Kernel(machine, cpus=[0]) as kernel, \
            kernel.daemon(*DEFAULTS, "-ecycles/call-graph=lbr-stitch/") as daemon:
        kernel.start_process(0, PID, program, BASE)
        event, = kernel.events()
        kernel.deliver(event, called_through(*deep))
        kernel.deliver(event, called_through(*deep, "leaf"))  # It overwrites the oldest call.
        counted(daemon, "cycles", samples=2)
        stacks = {row["stack"][-1]: row["stack"] for row in daemon.profile(view="stacks")["rows"]}
    assert stacks["leaf"] == ["_start" if stitches else "[truncated]", *deep[1:], "leaf"]


def test_a_reload_never_mixes_one_kind_of_branch_stack_with_another(tmp_path):
    config = tmp_path / "conf"
    text = "[daemon]\nwindow=100ms\n[event e]\nsource=cycles\n"
    config.write_text(text + "branch-type=cond")
    with fake.Kernel(cpus=[0]) as kernel, kernel.daemon("-c", config) as daemon:
        for reloads, key in enumerate(["branch-type=any", ""], 1):
            event, = kernel.events()
            kernel.deliver(event, Sample(BASE, PID, branches=[(BASE, BASE, 0)] * reloads))
            config.write_text(text + key)
            daemon.process.send_signal(signal.SIGHUP)
            rig.wait_for(lambda: daemon.log.count("reloaded the config") == reloads)
        rig.wait_for(lambda: daemon.status()["samples"] == 2)
        assert [(event["state"], event["branches"]) for event in daemon.settle()["events"]] == [
            ("stopped", 1), ("stopped", 2), ("running", 0)]


def test_without_branch_recording_the_answer_says_what_to_use():
    with fake.Kernel("vm") as kernel, kernel.daemon(*DEFAULTS) as daemon:
        event = daemon.event("branches")
        assert event["state"] == "unavailable"
        assert re.fullmatch("this machine has no hardware branch stacks [^.]*perftap-softlbr[^.]*",
                            event["reason"])
        done = rig.run("perftap", "-s", daemon.socket, "report", "--view", "branches", status=None)
        assert done.returncode != 0 and event["reason"] in done.stderr, done.stderr
        assert daemon.event("cpu")["state"] == "running"


def test_sampling_follows_cpus_as_they_come_and_go():
    def sample_on(cpu):
        event, = rig.wait_for(lambda: kernel.events(cpu, having=Sampled.BRANCH_STACK), cpu)
        kernel.deliver(event, Sample(BASE, PID))
        return event

    with fake.Kernel("alder-lake", cpus=[0, 1, 70]) as kernel, kernel.daemon(*DEFAULTS) as daemon:
        assert {event.cpu for event in kernel.events()} == {0, 1, 70}
        sample_on(70)  # It is still in the ring when the CPU goes.
        kernel.set_online(70, False)
        rig.wait_for(lambda: len(kernel.rings) == 2, "the ring to be given back")
        kernel.set_online(70, True)
        sample_on(70)

        with kernel.lock:  # Too quick to show in the list of online CPUs.
            kernel.set_online(1, False)
            kernel.set_online(1, True)
        assert sample_on(1).attr.config == 0x20c4
        kernel.set_online(5, True)  # It has never been online.
        assert sample_on(5).attr.config == 0xc0c4
        counted(daemon, "branches", samples=4, lost=0)
        assert len(kernel.by_inode) == 4 * 3


def test_256_cpus_fit_the_usual_limits():
    with fake.Kernel(cpus=range(256), memlock=8 << 20) as kernel, \
            kernel.daemon(*DEFAULTS[:2], prefix=["prlimit", "--nofile=512:1024"]) as daemon:
        assert len(kernel.by_inode) == 256 * 3
        assert len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < 256 * 3 + 32
        assert kernel.locked_bytes <= 256 * 516 * 1024
        for event in kernel.events():
            kernel.deliver(event, Sample(BASE, PID))
        counted(daemon, "cpu", samples=256, lost=0)
        counted(daemon, "branches", samples=256, lost=0)
        assert "locked" not in daemon.log


def test_too_few_descriptors_is_an_error_that_names_the_limit():
    with fake.Kernel(cpus=range(64)) as kernel:
        done = kernel.check(*TIMER, status=1, prefix=["prlimit", "--nofile=64", "setpriv",
                                                      "--bounding-set=-sys_resource"])
    assert "LimitNOFILE" in done.stderr + done.stdout.decode()


def test_little_locked_memory_gives_smaller_rings_and_one_line():
    with fake.Kernel(cpus=range(8), mlock_kb=0, memlock=2 << 20) as kernel, \
            kernel.daemon(*DEFAULTS) as daemon:
        assert len(kernel.rings) == 8
        assert len(re.findall("(?i).*memlock.*", daemon.log)) == 1, daemon.log
        for event in kernel.events(having=Sampled.STACK_USER):
            kernel.deliver(event, Sample(BASE, PID, regs=dict.fromkeys(range(64), BASE)))
        counted(daemon, "cpu", samples=8, lost=0)


def test_no_locked_memory_is_an_error_that_names_the_limit():
    with fake.Kernel(mlock_kb=0, memlock=0) as kernel:
        done = kernel.check(*DEFAULTS, status=1)
    assert "LimitMEMLOCK" in done.stderr


def test_a_full_ring_is_counted_for_each_event():
    with fake.Kernel(cpus=[0]) as kernel, kernel.daemon(*DEFAULTS) as daemon:
        timer, = kernel.events(having=Sampled.STACK_USER)
        branches, = kernel.events(having=Sampled.BRANCH_STACK)
        sample = Sample(BASE, PID, regs=dict.fromkeys(range(64), BASE),
                        branches=[(BASE, BASE + 8, 0)] * 32)
        with stopped(daemon.process):
            for event, losses in (timer, 7), (branches, 300):
                while event.lost < losses:
                    event.sample(sample)
        counted(daemon, "cpu", samples=timer.written, lost=7)
        counted(daemon, "branches", samples=branches.written, lost=300)

        kernel.deliver(timer, sample)  # A LOST record goes before it, and tells of the same drops.
        counted(daemon, "cpu", samples=timer.written, lost=7)
        assert daemon.settle()["lost"] == 307
        assert daemon.profile(event="cpu")["lost"] > 0


def test_throttling_and_multiplexing_are_shown():
    specs = "-ecycles", "-einstructions", "-ecpu-clock"
    with fake.Kernel(cpus=[0], counters=1) as kernel, kernel.daemon(*DEFAULTS, *specs) as daemon:
        cycles, = (e for e in kernel.events() if (e.attr.type, e.attr.config) == (abi.HARDWARE, 0))
        for _ in range(3):
            cycles.throttle()
        counted(daemon, "cycles", throttled=3)
        half = pytest.approx(0.5, abs=0.05)
        rig.wait_for(lambda: daemon.event("cycles")["running_share"] == half)
        assert daemon.event("instructions")["throttled"] == 0
        assert daemon.event("cpu-clock")["running_share"] == 1
