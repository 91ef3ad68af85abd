"""What a program costs: the CPU time and memory of all its processes."""

import collections
import contextlib
import os
import pathlib
import subprocess
import tempfile
import time

import rig

MB = 1e6
FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
Cost = collections.namedtuple("Cost", "cpu_s mb")


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="perftap-") as name:
        yield pathlib.Path(name)


def once(*command, repeats=1):
    """The cheapest of some runs of a command, with its children. Memory is the largest one's."""
    costs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile() as peak, tempfile.TemporaryFile() as errors:
            # Through time(1), or the child's peak would start at this process's size.
            process = subprocess.Popen(["/usr/bin/time", "-f%M", "-o", peak.name,
                                        *map(str, command)],
                                       stdout=subprocess.DEVNULL, stderr=errors)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            errors.seek(0)
            assert process.returncode == 0, (command, errors.read()[-2000:])
            costs.append(Cost(usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / MB))
    return min(costs)


def report(data, *keys, repeats=3):
    return once(rig.BUILD / "perftap", "report", "-i", data, *keys, repeats=repeats)


def synth(path, **options):
    words = [word for key, value in options.items()
             for word in ([f"--{key}"] if value is True else [f"--{key}", value])]
    rig.run("tests/tools/synth", *words, path)
    return path


def family(pid):
    yield pid
    for children in pathlib.Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in children.read_text().split():
                yield from family(int(child))


def cpu_s(pid):
    """Of a running process, its children, and those that it has waited for."""
    total = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            total += time.clock_gettime(~member << 3 | 2)  # clock_getcpuclockid
            fields = pathlib.Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return total


def resident_mb(pid):
    """The sum of resident sets, in which shared libraries count once for each process."""
    pages = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            pages += int(pathlib.Path(f"/proc/{member}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / MB


def daemon_mb(daemon):
    """With the rings, which are in no resident set."""
    return resident_mb(daemon.process.pid) + daemon.status()["memory"]["rings"] / MB


def cores(pid, seconds):
    """The share of a core that a process uses from now on."""
    before, start = cpu_s(pid), time.monotonic()
    time.sleep(seconds)
    return (cpu_s(pid) - before) / (time.monotonic() - start)


def subscriber(daemon, query=""):
    return rig.running("curl", "-sN", "--unix-socket", daemon.socket,
                       f"http://localhost/v1/stream{query}", stdout=subprocess.DEVNULL)


def beside(what, ours, peer, theirs, unit, aim=None):
    print(f"{what}: perftap {ours:,.3g} {unit}, {peer} {theirs:,.4g} {unit}: "
          f"{theirs / ours:.1f}x less" + (f" (aim: {aim}x)" if aim else ""))
