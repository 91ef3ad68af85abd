"""Runs the hard workloads and the bad clients together, and stops the daemon now and then.

Fails unless our processes stay level in memory, descriptors and threads, every hit of the exact
events is a sample or a counted drop, and a subscriber is sent every sample.
"""

import argparse
import concurrent.futures
import contextlib
import functools
import os
import pathlib
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time

import rig
from rig import stress
from soak import clients

MIB = 1 << 20
MEMORY = 32 * MIB  # Small, so that it fills in the first minutes.
ROUND_S, STOP_S, HANG_S = 60, 10, 20
EXACT = ("tracepoint", "uprobe", "breakpoint")
CONFIG = """
[daemon]
memory = {memory}
[event cpu]
source = cpu-clock
freq = 499
call-graph = auto
[event tracepoint]
source = syscalls:sys_enter_timer_getoverrun
[event uprobe]
source = uprobe:{program}:probed
call-graph = dwarf
stack-size = 512
[event breakpoint]
source = mem:{address}:w
call-graph = fp
"""
# How far a figure may rise from the middle third of the run to the last.
SLACK = stress.Usage(resident=4 * MIB, descriptors=4, threads=2)


class Soak:
    def __init__(self, folder, stack):
        self.folder = folder
        self.ending = threading.Event()
        self.hits = self.stops = self.streamed = 0
        self.usages = []

        # Not the call that the tests count, as they may be running too.
        program = self.workload("hits.c", stress.FRAMES, "-DCALL=SYS_timer_getoverrun")
        address = hex(0x100000000 + 4096 * random.randrange(1 << 20))
        config = folder / "conf"
        config.write_text(CONFIG.format(memory=MEMORY, program=program, address=address))
        self.daemon = stack.enter_context(rig.Daemon("-c", config, prefix=rig.WITH_TRACEFS))

        # All that starts from here on shares one core.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        self.hitter = stack.enter_context(rig.running(
            program, address, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        self.loads = [stack.enter_context(load(self.workload)) for load in (
            stress.fork_storm, stress.endless_stacks, stress.endless_jit, stress.many_mappings)]

    @functools.cache
    def workload(self, source, *flags):
        return rig.compile_workload(source, self.folder / source.partition(".")[0], *flags)

    def repeat(self, action, *args):
        while not self.ending.wait(0.5):
            action(*args)

    def hit(self):
        self.hitter.stdin.write(b"500\n")
        self.hits += int(self.hitter.stdout.readline())

    def subscribe(self):
        for line in self.daemon.stream(event="uprobe", view="totals", after=0):
            assert line["gap"] is None, line
            self.streamed += line["samples"]

    def measure(self):
        status = self.daemon.status()
        assert stress.counted_bytes(status) <= MEMORY, status["memory"]
        self.usages.append(stress.usage(self.daemon))

    def disturb(self):
        began = time.monotonic()
        with stress.hung_programs(self.workload, self.folder, self.daemon, 2) as programs:
            for process in programs:
                process.send_signal(signal.SIGCONT)
            stress.names_a_newcomer(self.daemon, self.folder, f"newcomer{self.stops}")
            self.ending.wait(HANG_S)
        with stress.frozen(self.daemon.process.pid):
            time.sleep(STOP_S)
        self.stops += 1
        self.ending.wait(began + ROUND_S - time.monotonic())

    def report(self, minute):
        status = self.daemon.status()
        print(f"{minute:4.3g} min  {status['samples']:,} samples, {status['lost']:,} lost;",
              ", ".join(f"{part} {size / MIB:.1f}" for part, size in status["memory"].items()
                        if part in ("history", "tables", "tasks")), "MiB;",
              "; ".join(f"{name} {use.resident / MIB:.1f} MiB, {use.descriptors} fds, "
                        f"{use.threads} threads"
                        for name, use in stress.usage(self.daemon).items()), flush=True)

    def run(self, minutes):
        began = time.monotonic()
        actions = [(self.hit,), (self.measure,), (self.disturb,),
                   *((client, self.daemon) for client in clients.ALL)]
        with concurrent.futures.ThreadPoolExecutor(len(actions)) as pool:
            try:
                jobs = [pool.submit(self.repeat, *action) for action in actions]
                for minute in range(1, minutes + 1):
                    if concurrent.futures.wait(jobs, began + 60 * minute - time.monotonic(),
                                               concurrent.futures.FIRST_EXCEPTION).done:
                        break
                    self.report(minute)
            finally:
                self.ending.set()
        for job in jobs:
            job.result()

    def verdicts(self):
        """Pairs of whether it held, and a sentence."""
        yield all(load.poll() is None for load in self.loads), \
            f"the workloads ran to the end, and the daemon was stopped {self.stops} times"
        status = self.daemon.settle()
        events = {event["name"]: event for event in status["events"]}
        for name in EXACT:
            samples, lost = events[name]["samples"], events[name]["lost"]
            yield samples + lost == self.hits, \
                f"{name}: {samples:,} samples + {lost:,} lost, of {self.hits:,} hits"
        self.daemon.settle()
        yield self.streamed == events["uprobe"]["samples"], \
            f"a subscriber was sent {self.streamed:,} of the uprobe's samples"
        yield status["malformed"] == 0, f"{status['malformed']} malformed records"
        yield from level(self.usages)


def level(usages):
    """Clients and helpers come and go, so a leak shows as a rise of the floor."""
    third = len(usages) // 3
    for name in sorted({name for usage in usages for name in usage}):
        middle, last = ([usage[name] for usage in part if name in usage]
                        for part in (usages[third:-third], usages[-third:]))
        if not (middle and last):  # The indexer runs only while there is work.
            continue
        for field, slack in SLACK._asdict().items():
            before, after = ([getattr(use, field) for use in part] for part in (middle, last))
            yield min(after) <= min(before) + slack, \
                f"{name} {field}: {min(before):,} to {max(before):,} in the middle third, " \
                f"{min(after):,} to {max(after):,} in the last"


def main():
    parser = argparse.ArgumentParser("./dev soak", description=__doc__)
    parser.add_argument("minutes", type=int, nargs="?", default=30)
    minutes = parser.parse_args().minutes
    if minutes < 1:
        parser.error("the least is 1 minute")
    if os.geteuid() != 0:
        parser.error("sampling the whole machine needs root")

    with tempfile.TemporaryDirectory(prefix="perftap-soak-") as folder, \
            concurrent.futures.ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as stack:
        soak = Soak(pathlib.Path(folder), stack)
        subscriber = pool.submit(soak.subscribe)
        soak.run(minutes)
        verdicts = list(soak.verdicts())
    subscriber.result()
    for held, sentence in verdicts:
        print("ok:" if held else "FAILED:", sentence)
    return not all(held for held, _ in verdicts)


sys.exit(main())
