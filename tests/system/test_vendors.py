"""Each vendor's rules for branch stacks, and the kernel's refusals, against the fake kernel."""

import errno
import os
import re
import subprocess

import pytest

import fake
from fake import Branch, Sampled, abi

ANY = "taken-branches/name=e,branch-type=any/"
LBR = "cycles/name=e,call-graph=lbr/"
PORTABLE = Branch.USER | Branch.ANY
RICHEST = PORTABLE | Branch.TYPE_SAVE
CYCLES = (abi.HARDWARE, 0)


def check(machine, *specs, status=0, **options):
    """Returns what --check said, and the request that each CPU last granted or refused."""
    with fake.Kernel(machine, **options) as kernel:
        done = kernel.check("-c", os.devnull, *(f"-e{spec}" for spec in specs), status=status)
    attrs = {cpu: attr for attr, cpu, code in kernel.attempts
             if not attr.mmap and not (code and not status)}
    return done.stdout.decode() + done.stderr, attrs


@pytest.mark.parametrize("machine, source, request_, granted", [
    ("westmere", CYCLES, RICHEST, "16, mispredicts yes, cycles no, types yes"),
    ("haswell", (abi.RAW, 0x20c4), RICHEST, "16, mispredicts yes, cycles no, types yes"),
    ("skylake", (abi.RAW, 0x20c4), RICHEST, "32, mispredicts yes, cycles yes, types yes"),
    ("sapphire-rapids", (abi.RAW, 0x20c4), RICHEST, "32, mispredicts yes, cycles yes, types yes"),
    ("sierra-forest", (abi.RAW, 0xc0c4), RICHEST, "32, mispredicts yes, cycles yes, types yes"),
    ("clearwater-forest", (abi.RAW, 0xfbc4), RICHEST, "32, mispredicts yes, cycles yes, types yes"),
    ("future-intel", CYCLES, RICHEST, "32, mispredicts yes, cycles unknown, types yes"),
    ("zen3", (abi.RAW, 0xc4), PORTABLE, "16, mispredicts no, cycles no, types no"),
    ("zen4", (abi.RAW, 0xc4), RICHEST, "16, mispredicts yes, cycles no, types yes"),
    ("arm-brbe", CYCLES, RICHEST, "64, mispredicts yes, cycles yes, types yes"),
    ("power9", CYCLES, PORTABLE, "unknown, mispredicts yes, cycles no, types no"),
])
def test_the_default_gets_the_most_that_each_cpu_gives(machine, source, request_, granted):
    said, attrs = check(machine)
    assert f"depth {granted}\n" in said
    assert len(attrs) == 4
    for attr in attrs.values():
        assert ((attr.type, attr.config), attr.branch_type) == (source, request_)
        assert (attr.freq, attr.period, attr.precise_ip) == (False, 5000011, 0)
        assert attr.exclude_guest and attr.exclude_kernel
        assert attr.sample_type == abi.STAMPED | Sampled.CGROUP | Sampled.BRANCH_STACK


@pytest.mark.parametrize("machine, spec, big, small", [
    ("alder-lake", ANY, (4, 0x20c4), (10, 0xc0c4)),
    ("panther-lake", ANY, (4, 0xfbc4), (10, 0xfbc4)),
    ("alder-lake", "instructions", (0, 4 << 32 | 1), (0, 10 << 32 | 1)),
    ("alder-lake", "LLC-loads", (3, 4 << 32 | 2), (3, 10 << 32 | 2)),
    ("alder-lake", "r3c", (4, 0x3c), (10, 0x3c)),
    ("arm", "r21", (9, 0x21), (9, 0x21)),
])
def test_each_kind_of_core_gets_its_own_request(machine, spec, big, small):
    _, attrs = check(machine, spec)
    assert [(attrs[cpu].type, attrs[cpu].config) for cpu in range(4)] == [big, big, small, small]


def test_zen3_gets_a_period_for_a_frequency():
    _, attrs = check("zen3", "taken-branches/freq=100,branch-type=any/")
    assert (attrs[0].freq, attrs[0].period) == (False, 2500001)
    assert not attrs[0].sample_type & Sampled.PERIOD


@pytest.mark.parametrize("machine, spec", [
    ("haswell", LBR),
    ("skylake", "cycles/branch-type=any+no_tx/"),
    ("zen4", "cycles/branch-type=any_call+any_ret/uk"),
    ("arm-brbe", "instructions/branch-type=cond/"),
    ("power9", "cycles/branch-type=any_call/"),
    ("power10", "cycles/branch-type=cond/"),
])
def test_filters_that_a_cpu_has_are_granted(machine, spec):
    assert ": ok\n" in check(machine, spec)[0]


NO_STACKS = "no hardware branch stacks .*perftap-softlbr"
NO_CALL_STACKS = "no hardware call stacks.*use call-graph = auto"
NO_FILTER = "cannot filter branches in that way; use branch-type = any"


@pytest.mark.parametrize("machine, spec, options, words", [
    *((machine, ANY, {}, NO_STACKS) for machine in ("vm", "vm-with-counters", "zen2", "arm")),
    *((machine, LBR, {}, NO_CALL_STACKS)
      for machine in ("westmere", "zen3", "zen4", "arm-brbe", "power10")),
    ("zen3", "taken-branches/name=e,branch-type=any_call/", {}, NO_FILTER),
    ("zen4", "cycles/name=e,branch-type=in_tx/", {}, NO_FILTER),
    ("arm-brbe", "cycles/name=e,branch-type=abort_tx/", {}, NO_FILTER),
    ("power9", "cycles/name=e,branch-type=cond/", {}, NO_FILTER),
    ("power10", "cycles/name=e,branch-type=cond+ind_call/", {}, NO_FILTER),
    ("zen3", "cycles/name=e,branch-type=any/", {}, "Zen 3 .* only with source = taken-branches"),
    ("zen3", "rc4/name=e,period=16,branch-type=any/", {}, "Zen 3 .* a period above 16"),
    ("skylake", ANY, dict(branch_errno=errno.EBUSY), "Intel PT or BTS; stop it"),
    ("vm", "cycles/name=e/", {}, "no hardware counters .* use source = cpu-clock"),
    ("vm", "cpu-clock/name=e,freq=4000/", dict(max_sample_rate=3000),
     "kernel.perf_event_max_sample_rate, now 3000"),
    ("vm", "uprobe:/bin/sh:0x1000/name=e/", dict(capability="perfmon"),
     "a uprobe needs root or CAP_SYS_ADMIN"),
])
def test_a_refusal_names_the_event_and_the_cure(machine, spec, options, words):
    said, _ = check(machine, spec, status=1, **options)
    assert re.search(f"event e: .*{words}", said), said


@pytest.mark.parametrize("options, words", [
    (dict(capability=None), "needs root or CAP_PERFMON; or lower .*paranoid from 2 to 0"),
    (dict(capability="perfmon", paranoid=3), "paranoid is 3, .* needs root or CAP_SYS_ADMIN"),
])
def test_a_missing_privilege_is_named(options, words):
    assert re.search(words, check("vm", "cpu-clock", status=1, **options)[0])


@pytest.mark.parametrize("hierarchy, asked", [(0, True), (7, False)])
def test_the_cgroup_ids_of_v1_are_not_asked_for(hierarchy, asked):
    with fake.Kernel("vm", [0]) as kernel:
        kernel.extra_files["/proc/cgroups"] = (
            f"#subsys_name\thierarchy\ncpu\t1\t1\t1\nperf_event\t{hierarchy}\t1\t1")
        said = kernel.check("-c", os.devnull, "-ecpu-clock").stdout
    assert (b"CGROUP" in said) == asked


def test_a_fifth_breakpoint_is_refused():
    said, _ = check("vm", *(f"mem:{n}000" for n in range(1, 6)), status=1)
    assert re.search("event mem:5000: .*breakpoints, usually four", said), said


def test_two_ways_of_recording_are_refused_before_any_open():
    said, attrs = check("skylake", ANY, "cycles/call-graph=lbr/", status=2)
    assert "a CPU records branches in one way at a time, and event e" in said
    assert not attrs


def perf_request(options):
    """What perf asks for, which it prints even if the kernel then refuses."""
    command = ["perf", "record", "-vv", "-N", "-o", os.devnull, *options.split(), "true"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    blocks = re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", said, re.M)
    return dict(re.findall(r"  (\S+) +(.*)", next(b for b in blocks if "BRANCH_STACK" in b)))


@pytest.mark.parametrize("machine, spec, options", [
    ("power9", "cycles/branch-type=any/", "-e cycles:uH -j any,u"),
    ("power9", "cycles/branch-type=any_call/k", "-e cycles:kH -j any_call,k"),
    ("skylake", "cycles/branch-type=any/", "-e cycles:uH -j any,u,save_type"),
    ("skylake", "cycles/branch-type=any_call/k", "-e cycles:kH -j any_call,k,save_type"),
    ("skylake", "cycles/call-graph=lbr/", "-e cycles:ukH --call-graph lbr"),
])
def test_our_request_is_the_one_perf_makes(machine, spec, options):
    ours, theirs = check(machine, spec)[1][0], perf_request(options)

    def flags(kind, field):
        return sum(kind[name] for name in theirs[field].split("|"))

    assert ours.branch_type == flags(Branch, "branch_sample_type")
    stacks = Sampled.BRANCH_STACK | Sampled.CALLCHAIN
    assert ours.sample_type & stacks == flags(Sampled, "sample_type") & stacks
    for field in ("type", "config", "precise_ip", "exclude_user", "exclude_kernel", "exclude_hv",
                  "exclude_guest", "exclude_callchain_user"):
        assert getattr(ours, field) == int(theirs.get(field, "0"), 0), field
