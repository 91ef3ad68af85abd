"""What the tests and benchmarks of branch profiles share."""

import contextlib
import os
import pathlib
import re
import subprocess

import rig

LLVM = pathlib.Path("/usr/lib/llvm-19/bin")
WITH_LLVM = {**os.environ, "PATH": f"{LLVM}:{os.environ['PATH']}"}
SQLITE_FLAGS = ("-l:libsqlite3.a", "-lm", "-Wl,--emit-relocs")


def tool(*command, **options):
    """Runs another project's program, and returns all that it printed."""
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, env=WITH_LLVM, timeout=rig.PATIENCE, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@contextlib.contextmanager
def started(*command, **options):
    """A workload that has said that it is ready."""
    with rig.running(*command, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


@contextlib.contextmanager
def unit():
    """Yields the name of a service, and a cgroup such as systemd would make for it."""
    root = next(path for path in map(pathlib.Path, ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"])
                if (path / "cgroup.controllers").exists())
    name = f"softlbr{os.getpid()}"
    folder = root / f"{name}.slice/{name}.service"
    folder.mkdir(parents=True)
    try:
        yield name, folder
    finally:
        folder.rmdir()
        folder.parent.rmdir()


def fed_daemon(folder):
    """A daemon that takes branches on FOLDER/feed."""
    config = folder / "perftap.conf"
    config.write_text(f"[daemon]\nwindow = 100ms\nfeed = {folder}/feed\n"
                      "[event cpu]\nsource = cpu-clock\nfreq = 9\n")
    return rig.Daemon("-c", config)


def summary(stderr):
    """The figures that perftap-softlbr ends with."""
    found = re.search(
        r"(?P<branches>\d+) taken branches from (?P<stops>\d+) stops, which took (?P<held_ms>\S+) "
        r"ms: (?P<held_percent>\S+)% of (?P<cpu_s>\S+) s.*\n.* (?P<cut_percent>\S+)% of runs .* "
        r"(?P<cut_by_memory>\d+) by unreadable memory", stderr)
    assert found, stderr
    return {name: float(value) for name, value in found.groupdict().items()}


def mismatching_percent(report):
    """The share of traces that perf2bolt could not follow."""
    found = re.search(r"traces mismatching disassembled function contents: \d+ \(\D*([\d.]+)%",
                      report)
    assert found, report
    return float(found[1])


def through_export(binary, data):
    """Converts our export of a recording into DATA.fdata, and returns perf2bolt's report. Only
    this way does its count of mismatches include the runs that it cannot follow in a function."""
    rig.run("perftap", "report", "-i", data, "--object", binary, "--format", "bolt",
            "-o", f"{data}.bolt")
    return tool("perf2bolt", binary, "--pa", "-p", f"{data}.bolt", "-o", f"{data}.fdata")
