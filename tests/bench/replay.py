"""Recordings, from the file to the answer."""

import subprocess

import rig
from rig import branches, programs

from . import measure

DEPTH = 32


def against_perf(what, data, view, per, aim, *flags):
    status = rig.perftap_json("status", "-i", data)
    count = status["events"][0][per]
    ours = measure.report(data, "--view", view)
    theirs = measure.once("perf", "report", "--stdio", "-i", data, *flags)
    measure.beside(f"{what} ({count:,} {per}; {ours.mb:.0f} MB against {theirs.mb:.0f}), CPU each",
                   1e9 * ours.cpu_s / count, " ".join(["perf report", *flags]),
                   1e9 * theirs.cpu_s / count, "ns", aim)


def branch_stacks(folder):
    for what, samples, distinct, aim in [("few edges", 230_000, 2000, 30),
                                         ("a million edges", 230_000, 1_000_000, 20),
                                         ("a small recording", 2000, 2000, None)]:
        data = measure.synth(folder / "branches.data", branches=True, depth=DEPTH, samples=samples,
                             distinct=distinct)
        against_perf(what, data, "branches", "branches", aim, "-b")


def record(data, *flags):
    subprocess.run(["perf", "record", "-aqN", "-ecpu-clock", *flags, "-o", data, "sleep", "10"],
                   check=True)
    return data


def stacks(folder):
    forest = rig.compile_workload("forest.c", folder / "forest", *measure.FRAME_POINTERS)
    with rig.running(forest), rig.running(forest):
        data = record(folder / "fp.data", "-F10000", "-g")
    against_perf("frame-pointer stacks", data, "functions", "samples", 10, "--no-inline")
    with programs.redis(folder), programs.python(folder):
        data = record(folder / "dwarf.data", "-F2000", "--call-graph=dwarf")
    against_perf("stack copies of redis and python3", data, "functions", "samples", 10,
                 "--no-inline")


def exports(folder):
    """Real branches of a real program, emulated as fast as can be."""
    program = rig.compile_workload("demo.c", folder / "demo", "-no-pie")
    data = folder / "demo.data"
    with rig.running(program) as target:
        rig.run("perftap-softlbr", "-p", target.pid, "-o", data, "--overhead", "50%",
                "--duration", 6)
    count = rig.perftap_json("status", "-i", data)["events"][0]["branches"]
    peers = {"llvm-profgen": [branches.LLVM / "llvm-profgen", f"--binary={program}",
                              f"--perfdata={data}",
                              "-o", folder / "out"],
             "create-gcov": ["create_gcov", f"--binary={program}", f"--profile={data}",
                             f"--gcov={folder / 'out'}"]}
    for form, command in peers.items():
        ours = measure.report(data, "--format", form, "--object", program)
        measure.beside(f"{form} export ({count:,} branches; {ours.mb:.0f} MB, aim: 50), CPU each",
                       1e9 * ours.cpu_s / count, form, 1e9 * measure.once(*command).cpu_s / count,
                       "ns", aim=20)


def run():
    with measure.scratch() as folder:
        branch_stacks(folder)
        stacks(folder)
        exports(folder)
