"""A tracepoint on every hit, as fast as one CPU can fire it."""

import subprocess
import time

import rig

from . import measure

HITS = 5_000_000
TRACEPOINT = "syscalls:sys_enter_sched_rr_get_interval"


def fire(program, *prefix):
    start = time.monotonic()
    subprocess.run([*prefix, program, "0x100000000"], input=f"{HITS}\n".encode(),
                   stdout=subprocess.DEVNULL, check=True)
    return HITS / (time.monotonic() - start)


def run():
    with measure.scratch() as folder:
        program = rig.compile_workload("hits.c", folder / "hits")
        with rig.Daemon("-e", TRACEPOINT, prefix=rig.WITH_TRACEFS) as daemon:
            rate = fire(program)
            event = daemon.settle()["events"][0]
            print(f"perftap: {rate:,.0f} hits/s, {event['samples']:,} samples, {event['lost']:,} "
                  f"lost (aim: 0), "
                  f"{1e9 * measure.cpu_s(daemon.process.pid) / HITS:.0f} ns of CPU each")
        data = folder / "perf.data"
        rate = fire(program, *rig.WITH_TRACEFS, "perf", "record", "-aqN", "-e", TRACEPOINT, "-o",
                    data)
        samples = rig.perftap_json("status", "-i", data)["samples"]
        print(f"perf record: {rate:,.0f} hits/s, {samples:,} samples, {HITS - samples:,} lost")
