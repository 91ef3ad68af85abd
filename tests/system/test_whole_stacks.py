"""The default call graph on real programs, live."""

import subprocess

import pytest

import rig
from rig import programs

# Whatever else runs on the machine must not crowd out the tables.
EVENT = ("--window", "100ms", "--memory", "1G",
         "-e", "cpu-clock/name=cpu,freq=997,call-graph=auto/")


def stacks_of(daemon, process, samples):
    """Rows for that many samples, or up to the end of the process. The first are left out: they
    wait for tables, and on a busy machine more may wait than there is room for."""
    rig.wait_for(lambda: daemon.profile(pid=process.pid, view="totals")["samples"] > 20
                 and not daemon.status()["held"], "the first samples")
    rows = []
    for profile in daemon.stream(pid=process.pid, view="stacks", limit=0):
        rows += profile["rows"]
        if sum(row["samples"] for row in rows) >= samples or process.poll() is not None:
            return rows


def share_with(rows, *names):
    """Of samples with frames that contain those names, in that order from the root."""
    def has_all(stack):
        rest = iter(stack)
        return all(any(name in frame for frame in rest) for name in names)

    return (sum(row["samples"] for row in rows if has_all(row["stack"]))
            / sum(row["samples"] for row in rows))


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_stacks_are_whole(root, tmp_path, name):
    with rig.Daemon(*EVENT) as daemon, programs.PROGRAMS[name](tmp_path) as process:
        rows = stacks_of(daemon, process, 1000)

    print(name, programs.whole_share(rows),
          *[row for row in rows if row["stack"][0] not in programs.ROOTS][:10], sep="\n")
    assert programs.whole_share(rows) >= (0.95 if name == "cc1plus" else 0.99)
    assert all(row["stack"][0] in programs.ROOTS | {"[truncated]"} for row in rows)
    if name == "node":
        assert share_with(rows, "uv_run", "processImmediate", "fib [eval]") > 0.05


@pytest.mark.parametrize("flags", ["", "-w"], ids=["debug-frame", "frame-pointers"])
def test_go(root, tmp_path, flags):
    program = tmp_path / "goroutines"
    subprocess.run(["go", "build", f"-ldflags={flags}", "-o", program,
                    rig.WORKLOADS / "goroutines.go"], check=True)
    with rig.Daemon(*EVENT) as daemon, rig.running(program) as process:
        rows = stacks_of(daemon, process, 200)

    stack = max(rows, key=lambda row: row["samples"])["stack"]
    assert stack[0].startswith("runtime.goexit")
    # Without tables nothing shows that a leaf has no frame, and its caller is missed.
    assert stack[1:] == ["main.worker", *([] if flags else ["main.middle"]), "main.leaf"]


def test_frame_pointers_carry_on_past_the_copy(root, workload):
    program = workload("split.c", "-fno-omit-frame-pointer")
    event = "cpu-clock/freq=997,call-graph=auto,stack-size=64/"
    with rig.Daemon("--window", "100ms", "-e", event) as daemon, rig.running(program) as process:
        rows = stacks_of(daemon, process, 200)
    assert share_with(rows, "main", "left", "heavy") > 0.5
