"""Live sampling, beside perf on the same workload."""

import contextlib
import os
import pathlib
import subprocess
import tempfile
import time

import rig
from rig import programs

from . import measure

SECONDS = 30
WARM_UP_S = 4


def forest(folder):
    return rig.running(rig.compile_workload("forest.c", folder / "forest", *measure.FRAME_POINTERS))


def frame_pointers(folder, launch):
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count()):
            stack.enter_context(launch(pathlib.Path(tempfile.mkdtemp(dir=folder))))
        with rig.Daemon("-e", "cpu-clock/freq=4000,call-graph=fp/") as daemon, \
                measure.subscriber(daemon):
            time.sleep(WARM_UP_S)
            ours = measure.cores(daemon.process.pid, SECONDS)
            our_mb = measure.daemon_mb(daemon)
            rate = daemon.profile(last=f"{SECONDS}s", view="totals")["samples"] / SECONDS
        with rig.running("perf", "top", "-g", "-ecpu-clock", "-F4000", "-d1", "--stdio",
                         stdin=subprocess.PIPE, **programs.QUIET) as top:
            time.sleep(WARM_UP_S)
            theirs, their_mb = measure.cores(top.pid, SECONDS), measure.resident_mb(top.pid)
    measure.beside(f"frame pointers of {launch.__name__}, {rate:,.0f} samples/s, CPU a sample",
                   1e6 * ours / rate, "perf top -g", 1e6 * theirs / rate, "us", aim=20)
    measure.beside("  memory", our_mb, "perf top -g", their_mb, "MB", aim=5)


def unwind_tables(folder):
    """From start to answer, so that both pay for reading the binaries."""
    data = folder / "perf.data"
    with programs.redis(folder), programs.python(folder):
        with rig.Daemon("-e", "cpu-clock/freq=997,call-graph=auto/") as daemon:
            time.sleep(SECONDS)
            samples = daemon.profile()["samples"]
            ours = measure.cpu_s(daemon.process.pid) / samples
        record = measure.once("perf", "record", "-aqN", "-ecpu-clock", "-F997",
                              "--call-graph=dwarf", "-o", data, "sleep", SECONDS)
    report = measure.once("perf", "report", "--stdio", "--no-inline", "-i", data)
    theirs = (record.cpu_s + report.cpu_s) / rig.perftap_json("status", "-i", data)["samples"]
    measure.beside("auto stacks of redis and python3 at 1 kHz, CPU a sample", 1e6 * ours,
                   "perf record and report", 1e6 * theirs, "us", aim=10)


def run():
    with measure.scratch() as folder:
        frame_pointers(folder, forest)
        frame_pointers(folder, programs.node)
        unwind_tables(folder)
