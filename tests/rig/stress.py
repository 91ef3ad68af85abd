"""Workloads that are hard on a profiler, and what they cost it. Each takes conftest's `workload`,
and gives its process in a `with`."""

import collections
import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess

import rig

FRAMES = "-fno-omit-frame-pointer"
MAPPINGS = 30000

Usage = collections.namedtuple("Usage", "resident descriptors threads")


def usage(daemon):
    """For the daemon and each of its helpers, by name."""
    listing = subprocess.check_output(
        ["ps", "-o", "pid=,rss=,nlwp=,comm=", "-p", str(daemon.process.pid),
         "--ppid", str(daemon.process.pid)], text=True)
    found = {}
    for pid, kib, threads, name in (line.split(None, 3) for line in listing.splitlines()):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[name] = Usage(int(kib) << 10, len(os.listdir(f"/proc/{pid}/fd")), int(threads))
    return found


def counted_bytes(status):
    """The parts that the `memory` setting bounds."""
    return sum(status["memory"][part] for part in ("history", "tables", "held", "replies"))


def fork_storm(workload):
    return rig.running("sh", "-c", 'while "$0" 20; do :; done', workload("swarm.c"))


def endless_stacks(workload):
    return rig.running(workload("forest.c", FRAMES), 40)


@contextlib.contextmanager
def endless_jit(workload):
    with rig.running(workload("restless.c"), "jit") as process:
        process.map = pathlib.Path(f"/tmp/perf-{process.pid}.map")
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            process.map.unlink(missing_ok=True)


@contextlib.contextmanager
def many_mappings(workload):
    program = workload("restless.c")
    with rig.running(program, MAPPINGS, file_offset(program, "count_down"),
                     stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


def file_offset(program, function):
    listing = subprocess.check_output(["objdump", "-F", f"--disassemble={function}", program],
                                      text=True)
    return int(re.search(rf"<{function}> \(File Offset: (\w+)\)", listing)[1], 16)


@contextlib.contextmanager
def hung_programs(workload, folder, daemon, count):
    """Runs that many programs from a file system that hangs before the daemon has seen them."""
    real, mount = folder / "real", folder / "mount"
    for path in real, mount:
        path.mkdir(exist_ok=True)
    for n in range(count):
        shutil.copy(workload("named.c", "-Wl,--build-id=none"), real / f"hung{n}")

    def spins(process):
        stat = pathlib.Path(f"/proc/{process.pid}/stat").read_text()
        return "(hung" in stat and int(stat.rpartition(")")[2].split()[11]) >= 2

    # Attributes are never cached, so every look at a file has to ask bindfs.
    with rig.running("unshare", "-m", "bindfs", "-f", "-o", "attr_timeout=0", real, mount
                     ) as server, contextlib.ExitStack() as stack:
        rig.wait_for(pathlib.Path(f"/proc/{server.pid}/root/{mount}/hung0").exists)
        with frozen(daemon.process.pid):
            programs = []
            for n in range(count):
                programs.append(stack.enter_context(rig.running(
                    "nsenter", "-m", "-t", server.pid, mount / f"hung{n}")))
                rig.wait_for(lambda: spins(programs[-1]), "a program to run")
                programs[-1].send_signal(signal.SIGSTOP)
            server.send_signal(signal.SIGSTOP)
            stack.callback(server.kill)
        yield programs


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        rig.wait_for(lambda: all("State:\tT" in path.read_text()
                                 for path in pathlib.Path(f"/proc/{pid}/task").glob("*/status")))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def names_a_newcomer(daemon, folder, function):
    """Waits until a program that the daemon has never seen is sampled and named."""
    program = rig.compile_workload("named.c", folder / function, f"-DHOT={function}")
    with rig.running(program) as process:
        rig.wait_for(lambda: any(row["symbol"] == function for row in daemon.profile(
            pid=process.pid, last="10s")["rows"]), f"{function} to be named")
