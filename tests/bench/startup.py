"""From the start to the first named profile, and one-off commands."""

import os
import time

import rig

from . import measure

PROCESSES = 2000


def run():
    with measure.scratch() as folder:
        program = rig.compile_workload("split.c", folder / "split")
        crowd = f"for i in $(seq {PROCESSES}); do sleep 600 & done; touch {folder}/ready; wait"
        with rig.running("sh", "-c", crowd):
            rig.wait_for((folder / "ready").exists)
            times = []
            for _ in range(5):
                with rig.running(program):
                    start = time.monotonic()
                    with rig.Daemon("-c", os.devnull) as daemon:
                        ready = time.monotonic() - start
                        rig.wait_for(lambda: daemon.profile(match="heavy")["samples"])
                        times.append((time.monotonic() - start, ready))
        print(f"with {PROCESSES:,} processes, at worst: answers after "
              f"{max(r for _, r in times):.2f} s, "
              f"names after {max(times)[0]:.2f} s (aim: 1 s plus the 1 s window)")

        data = folder / "perf.data"
        ours = measure.once(rig.BUILD / "perftap", "report", "--", "true", repeats=3)
        theirs = (measure.once("perf", "record", "-qN", "--call-graph=dwarf", "-o", data,
                               "true").cpu_s
                  + measure.once("perf", "report", "--stdio", "-i", data).cpu_s)
        measure.beside("profiling `true`, CPU", 1000 * ours.cpu_s, "perf record and report",
                       1000 * theirs, "ms")
