"""perftap-softlbr on SQLite: its yield and cost, and what BOLT makes of its profile."""

import pathlib
import re
import resource
import tempfile
import time

import rig
from rig import branches

SECONDS = 30
TIMED_ROUNDS = 150
REPEATS = 5


def record(binary, data):
    with branches.started(binary) as target:
        before = children_cpu_s()
        done = rig.run("perftap-softlbr", "-p", target.pid, "-o", data, "--duration", SECONDS)
        own_s = children_cpu_s() - before
    figures = branches.summary(done.stderr)
    # Against the thread's CPU time, which is the wall time of a busy one on an idle machine.
    print(f"{figures['branches'] / figures['cpu_s']:,.0f} taken branches a second (aim: 10,000), "
          f"stopped {figures['held_percent']:.2f}% of the time (aim: at most 2%)")
    print(f"{1000 * figures['held_ms'] / figures['stops']:.0f} us a stop; "
          f"{figures['cut_percent']}% of runs cut short; "
          f"perftap-softlbr itself used {100 * own_s / SECONDS:.1f}% of a core")


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def instrument(binary, profile):
    branches.tool("llvm-bolt", binary, "-instrument", f"-instrumentation-file={profile}",
                  "-o", f"{binary}.counting")
    branches.tool(f"{binary}.counting", 2)
    return profile


def optimise(binary, profile):
    output = profile.with_suffix(".bolt")
    branches.tool("llvm-bolt", binary, "-data", profile, "-o", output, "-reorder-blocks=ext-tsp",
                  "-reorder-functions=cdsort", "-split-functions", "-split-all-cold")
    assert branches.tool(output, 1) == branches.tool(binary, 1)
    return output


def taken_branches(binary):
    """Every jump and call of one round, as callgrind counts them. Returns do not change."""
    counts = f"{binary}.callgrind"
    branches.tool("valgrind", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes",
                  f"--callgrind-out-file={counts}", binary, 1)
    text = pathlib.Path(counts).read_text()
    return sum(map(int, re.findall(r"^(?:jump|jcnd|calls)=(\d+)", text, re.M)))


def best_times(binaries):
    times = {binary: [] for binary in binaries}
    for _ in range(REPEATS):
        for binary in binaries:
            start = time.perf_counter()
            branches.tool(binary, TIMED_ROUNDS)
            times[binary].append(time.perf_counter() - start)
    return {binary: min(each) for binary, each in times.items()}


def run():
    with tempfile.TemporaryDirectory(prefix="perftap-") as name:
        folder = pathlib.Path(name)
        plain = rig.compile_workload("sqlite_load.c", folder / "sqlite", *branches.SQLITE_FLAGS)
        record(plain, folder / "perf.data")
        report = branches.through_export(plain, folder / "perf.data")
        print(f"perf2bolt: {branches.mismatching_percent(report)}% mismatching traces "
              "(aim: under 1%)")

        binaries = {
            "as linked": plain,
            "BOLT, instrumented": optimise(plain, instrument(plain, folder / "exact.fdata")),
            "BOLT, perftap-softlbr": optimise(plain, folder / "perf.data.fdata"),
        }
        taken = [taken_branches(binary) for binary in binaries.values()]
        seconds = best_times(binaries.values())
        for (label, binary), count in zip(binaries.items(), taken):
            print(f"{label:24}{count:12,} taken branches {seconds[binary]:8.3f} s")
        print(f"{(taken[0] - taken[2]) / (taken[0] - taken[1]):.1%} of the reduction that "
              "instrumentation gives (aim: 85%)")
