"""The share of stacks that reach their root, by the root frame's name."""

import subprocess
import time

import rig
from rig import programs

from . import measure

SECONDS = 3


def ours(launch, folder):
    with rig.Daemon("-e", "cpu-clock/freq=997,call-graph=auto/") as daemon, \
            launch(folder) as process:
        time.sleep(SECONDS)
        daemon.settle()
        return programs.whole_share(daemon.profile(pid=process.pid, view="stacks", limit=0)["rows"])


def theirs(launch, folder, call_graph):
    data = folder / "perf.data"
    with launch(folder) as process:
        subprocess.run(["perf", "record", "-qN", "-ecpu-clock", "-F997",
                        f"--call-graph={call_graph}",
                        f"--pid={process.pid}", "-o", data, "sleep", str(SECONDS)], check=True)
        text = subprocess.run(["perf", "script", "--no-inline", "--max-stack=1024", "-Fip,sym",
                               "-i", data],
                              capture_output=True, text=True, errors="replace", check=True).stdout
    roots = [sample.split()[-1] for sample in text.split("\n\n") if sample.strip()]
    # A frame-pointer chain ends in the C library's start-up code, which has no frame pointers.
    true_roots = programs.ROOTS | ({"__libc_start_call_main", "start_thread"}
                                   if call_graph == "fp" else set())
    return sum(root in true_roots for root in roots) / len(roots)


def run():
    print(f"{'':14}{'perftap':>9}{'perf -g':>9}{'perf dwarf':>12}")
    for name, launch in programs.PROGRAMS.items():
        with measure.scratch() as folder:
            print(f"{name:14}{ours(launch, folder):9.1%}{theirs(launch, folder, 'fp'):9.1%}"
                  f"{theirs(launch, folder, 'dwarf'):12.1%}")
