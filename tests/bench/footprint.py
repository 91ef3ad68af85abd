"""The default config, idle and busy, and what sampling costs the workload."""

import os
import statistics
import subprocess
import time

import rig
from rig import programs

from . import measure

DEFAULTS = ("-c", os.devnull)
RATE = 4000


def idle():
    with rig.Daemon(*DEFAULTS) as daemon:
        time.sleep(15)
        used = measure.cores(daemon.process.pid, 30)
        print(f"idle: {used:.3%} of a core (aim: 0.1%), "
              f"{measure.daemon_mb(daemon):.1f} MB (aim: 24)")


def busy(folder):
    with programs.redis(folder), programs.nginx(folder), programs.python(folder), \
            programs.node(folder), rig.Daemon(*DEFAULTS) as daemon:
        start, peak_mb, marks = time.monotonic(), 0, []
        while time.monotonic() - start < 180:
            time.sleep(5)
            peak_mb = max(peak_mb, measure.daemon_mb(daemon))
            marks.append((measure.cpu_s(daemon.process.pid), time.monotonic() - start))
    (start_cpu_s, start_s), (cpu_s, seconds) = marks[0], marks[-1]
    whole, steady = cpu_s / seconds, (cpu_s - start_cpu_s) / (seconds - start_s)
    print(f"redis, nginx, python3 and node, first 3 minutes: {whole / os.cpu_count():.3%} of the "
          f"machine (aim: 0.1%), {peak_mb:.1f} MB (aim: 48)")
    print(f"  the first 5 s took {start_cpu_s:.2f} s of CPU; after them, "
          f"{steady / os.cpu_count():.3%}")


def slowdown(folder):
    """At a rate high enough to show, and scaled down."""
    program = rig.compile_workload("sqlite_load.c", folder / "load", "-lsqlite3")

    def took():
        start = time.perf_counter()
        subprocess.run([program, "20"], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    ratios = []
    for _ in range(7):
        plain = min(took(), took())
        with rig.Daemon("-e", f"cpu-clock/freq={RATE},call-graph=auto/"):
            ratios.append(min(took(), took()) / plain)
    sample_s = (1 - 1 / statistics.median(ratios)) / RATE
    print(f"a sample costs the workload {1e6 * sample_s:.0f} us: {49 * sample_s:.2%} at 49 Hz "
          "(aim: 0.5%)")


def run():
    idle()
    with measure.scratch() as folder:
        busy(folder)
        slowdown(folder)
