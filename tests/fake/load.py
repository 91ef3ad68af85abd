"""Runs perftapd with its default events on a busy machine of many CPUs, and says what it costs.

    PERFTAP_BUILD=build/release PYTHONPATH=tests python3 -m fake.load --cpus 256 -- COMMAND...

The stacks are real: perf records them from COMMAND, which keeps running so that its files can be
read. The branches are those of a recording. Both are dealt out to every CPU at the events' rates.
Reading a counter costs the daemon a round trip to this process, which is more than a system call.
"""

import argparse
import itertools
import json
import os
import pathlib
import signal
import subprocess
import tempfile
import time

import rig

from . import Kernel, Sampled, read_recording

TICK_S = 0.005


def record_stacks(pid):
    with tempfile.TemporaryDirectory(prefix="perftap-") as folder:
        path = pathlib.Path(folder) / "perf.data"
        subprocess.run(["perf", "record", "-qN", "-ecpu-clock", "-F997", "--call-graph=dwarf,32768",
                        f"--pid={pid}", "-o", path, "sleep", "2"], check=True)
        return read_recording(path)[1]


class Feeder:
    """Deals samples to an event's instances in turn, at `rate` a second for each."""

    def __init__(self, events, samples, rate):
        self.events = itertools.cycle(events)
        self.records = itertools.cycle([sample.encode(events[0].attr) for sample in samples])
        self.rate, self.offered = rate * len(events), 0

    def catch_up(self, elapsed_s):
        due = min(int(elapsed_s * self.rate) - self.offered, int(10 * TICK_S * self.rate) + 1)
        for _ in range(due):
            next(self.events).sample(next(self.records))
        self.offered += due


def feed(feeders, seconds):
    start = time.monotonic()
    for feeder in feeders:
        feeder.offered = 0
    while (elapsed_s := time.monotonic() - start) < seconds:
        for feeder in feeders:
            feeder.catch_up(elapsed_s)
        time.sleep(TICK_S)


def cpu_seconds(pid):
    tasks = pathlib.Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def own_memory_mib(pid):
    """Without the rings, which here are shared memory."""
    status = dict(line.split(":") for line in open(f"/proc/{pid}/status"))
    return sum(int(status[key].split()[0]) for key in ("RssAnon", "RssFile")) / 1024


def measure(command, cpus=256, seconds=10, branch_rate=50, recording="lbr-skylake-32.data"):
    sideband, branches = read_recording(rig.CORPUS / recording)
    with rig.running(*command) as process, Kernel("skylake", range(cpus)) as kernel:
        stacks = record_stacks(process.pid)
        os.killpg(process.pid, signal.SIGSTOP)  # From here on it would only take a core.
        with kernel.daemon("-c", os.devnull) as daemon:
            for record in sideband:
                kernel.sideband(0, *record)
            feeders = [Feeder(kernel.events(having=Sampled.STACK_USER), stacks, 49),
                       Feeder(kernel.events(having=Sampled.BRANCH_STACK), branches, branch_rate)]
            feed(feeders, 2)  # The indexer reads the binaries meanwhile.
            before = daemon.settle()
            cpu_before = cpu_seconds(daemon.process.pid)
            feed(feeders, seconds)
            cpu_s = cpu_seconds(daemon.process.pid) - cpu_before
            after = daemon.settle()
            events = {new["name"]: {key: (new[key] or 0) - (old[key] or 0)
                                    for key in ("samples", "lost", "truncated", "branches")}
                      for old, new in zip(before["events"], after["events"])}
            return dict(cpus=cpus, seconds=seconds, cores_used=round(cpu_s / seconds, 4),
                        memory_mib=round(own_memory_mib(daemon.process.pid), 1),
                        rings_mib=round(kernel.locked_bytes / 2**20, 1),
                        share_of_rate_offered=round(sum(f.offered for f in feeders)
                                                    / sum(f.rate for f in feeders) / seconds, 3),
                        events=events)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpus", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--branch-rate", type=float, default=50,
                        help="samples a second on each CPU; 50 is 250 million taken branches")
    parser.add_argument("command", nargs="+")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
