"""What only a CPU that records branches can show. `make check-hardware` runs it."""

import os

import pytest

import rig
from rig import known_edges


def need(spec):
    if os.geteuid() != 0:
        pytest.skip("sampling the whole machine needs root")
    done = rig.run("perftapd", "--check", "-c", os.devnull, "-e", spec, status=None)
    said = done.stdout.decode() + done.stderr
    if "this machine has no hardware" in said:
        pytest.skip(next(line for line in said.splitlines() if "has no hardware" in line))
    assert done.returncode == 0, said
    print(said)


def profile(spec, tmp_path, **query):
    need(spec)
    program = rig.compile_workload("known_edges.c", tmp_path / "known_edges")
    with rig.Daemon("-c", os.devnull, "-e", spec) as daemon, rig.running(program) as process:
        rig.wait_for(lambda: daemon.profile(view="totals", pid=process.pid)["samples"] >= 1000)
        return daemon.profile(pid=process.pid, limit=0, **query)


def test_edges_are_those_of_the_program(tmp_path):
    spec = "taken-branches/period=500009,branch-type=any/"
    known_edges.check(profile(spec, tmp_path, view="branches")["rows"])


def test_call_stacks_are_those_of_the_program(tmp_path):
    rows = profile("cycles/freq=997,call-graph=lbr/u", tmp_path, view="stacks")["rows"]
    in_leaf = [row for row in rows if row["stack"][-1] == "leaf"]
    right = sum(row["samples"] for row in in_leaf if row["stack"][-3:-1] == ["main", "seldom"])
    assert right > 0.5 * sum(row["samples"] for row in in_leaf)  # The interrupt skids.
