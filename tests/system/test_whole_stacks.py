"""The default call graph on real programs, live, with the default memory."""

import contextlib
import re
import subprocess

import pytest

import rig
from rig import cgroups, programs

AUTO = "freq=997,call-graph=auto"


def stacks_of(daemon, process, samples):
    """Rows for the first so many samples or more, those that waited for tables included."""
    rig.wait_for(lambda: daemon.profile(pid=process.pid, view="totals")["samples"] >= samples
                 or process.poll() is not None, "samples")
    rig.wait_for(lambda: not daemon.status()["held"], "the tables")
    return daemon.profile(pid=process.pid, view="stacks", limit=0)["rows"]


def share_with(rows, *names):
    """Of samples with frames that contain those names, in that order from the root."""
    def has_all(stack):
        rest = iter(stack)
        return all(any(name in frame for frame in rest) for name in names)

    return (sum(row["samples"] for row in rows if has_all(row["stack"]))
            / sum(row["samples"] for row in rows))


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_stacks_are_whole(root, tmp_path, name):
    with cgroups.daemon(AUTO) as daemon, programs.PROGRAMS[name](tmp_path) as process:
        cgroups.enter(process.pid)
        rows = stacks_of(daemon, process, 1000)

    print(name, programs.whole_share(rows),
          *[row for row in rows if row["stack"][0] not in programs.ROOTS][:10], sep="\n")
    assert programs.whole_share(rows) >= (0.95 if name == "cc1plus" else 0.99)
    assert all(row["stack"][0] in programs.ROOTS | {"[truncated]"} for row in rows)
    if name == "node":
        assert share_with(rows, "uv_run", "processImmediate", "fib [eval]") > 0.05


def test_the_tables_of_huge_programs_fit_together(root, tmp_path):
    def has_whole_stack(process, place):
        rows = daemon.profile(pid=process.pid, object=place, view="stacks", limit=0)["rows"]
        return rows and programs.whole_share(rows)

    (tmp_path / "words.cc").write_text(programs.CPLUSPLUS)
    with cgroups.daemon("freq=49,call-graph=auto") as daemon, contextlib.ExitStack() as stack:
        clang = stack.enter_context(cgroups.running("/usr/bin/clang++-19", "-O2", "-c", "words.cc",
                                                    cwd=tmp_path))
        wanted = [(clang, "libclang-cpp.so.19.1"), (clang, "libLLVM.so.19.1")]
        for name in "cc1plus", "node":
            wanted.append((stack.enter_context(programs.PROGRAMS[name](tmp_path)), name))
            cgroups.enter(wanted[-1][0].pid)
        rig.wait_for(lambda: "memory" in daemon.log or all(has_whole_stack(*pair)
                                                           for pair in wanted))
        print(daemon.status()["memory"])
        assert "memory" not in daemon.log


def test_an_unwind_table_that_does_not_fit_is_reported(root, tmp_path):
    with cgroups.daemon("freq=99,call-graph=auto,levels=user", "--memory", "16M") as daemon, \
            programs.node(tmp_path) as process:
        cgroups.enter(process.pid)
        rig.wait_for(lambda: "raise the memory setting" in daemon.log)
        assert "no unwind table for" in daemon.log


def build_go(folder, *flags):
    subprocess.run(["go", "build", *flags, "-o", folder / "goroutines",
                    rig.WORKLOADS / "goroutines.go"], check=True)
    return folder / "goroutines"


@pytest.mark.parametrize("flags", ["", "-ldflags=-s", "-ldflags=-s -buildmode=pie"])
def test_go(root, tmp_path, flags):
    program = build_go(tmp_path, *flags.split())
    with cgroups.daemon(AUTO + ",levels=user") as daemon, cgroups.running(program) as process:
        rows = stacks_of(daemon, process, 100)

    stack = max(rows, key=lambda row: row["samples"])["stack"]
    assert stack[0].startswith("runtime.goexit")
    assert stack[1:] == ["main.worker", "main.middle", "main.leaf"]


def test_go_on_two_stacks(root, tmp_path):
    program = build_go(tmp_path)
    with cgroups.daemon(AUTO + ",levels=user") as daemon, \
            cgroups.running(program, env={"CLOCK": "1"}) as process:
        rows = [row for row in stacks_of(daemon, process, 200)
                if re.search(r"vdso|clock_gettime", row["stack"][-1])]
    assert share_with(rows, "runtime.goexit", "runtime.main", "main.main", "time.Now") > 0.9


def test_a_go_table_without_the_address_of_its_code(root, tmp_path):
    """As from Go 1.26 on. An older runtime would not start so, hence the recording."""
    program = build_go(tmp_path, "-ldflags=-s")
    subprocess.run(["perf", "record", "-qN", "--no-bpf-event", "-ecpu-clock:u", "-o",
                    tmp_path / "data", program, "briefly"], check=True)
    image = bytearray(program.read_bytes())
    header = re.search(rb"[\xf0\xf1]\xff{3}\0\0[\1\4]\x08", image).start()
    image[header + 24:header + 32] = bytes(8)
    program.write_bytes(image)
    got = rig.perftap_json("report", "-i", tmp_path / "data", "--symbols", program)
    assert got["rows"][0]["symbol"] == "main.leaf"


def test_frame_pointers_carry_on_past_the_copy(root, workload):
    program = workload("split.c", "-fno-omit-frame-pointer")
    with cgroups.daemon(AUTO + ",stack-size=64,levels=user") as daemon, \
            cgroups.running(program) as process:
        rows = stacks_of(daemon, process, 200)
    assert share_with(rows, "main", "left", "heavy") > 0.5
