"""Programs that are hard on a profiler cost only their own detail."""

import subprocess

import pytest

import rig
from rig import cgroups, container, serving, stress

pytestmark = pytest.mark.usefixtures("root")

MEMORY = 32 << 20
TIMER = "cpu-clock/name=cpu,freq=997,call-graph=fp/"


@pytest.fixture
def start(tmp_path):
    """It samples only this test: other programs' tables could fill so little memory."""
    def make(event=TIMER, memory=MEMORY, ring="auto"):
        (tmp_path / "conf").write_text(f"[daemon]\nring-size = {ring}\n")
        return serving.quick_daemon("-c", tmp_path / "conf", "--memory", memory,
                                    event=f"{event[:-1]},cgroup={cgroups.OWN.name}/")

    home = container.own_cgroup()
    with cgroups.made(cgroups.OWN):
        cgroups.enter()
        yield make
        cgroups.enter(path=home)


@pytest.fixture
def check_health(tmp_path):
    """It names others, keeps within its memory, and every sample is in a row or in `other`."""
    def check(daemon):
        stress.names_a_newcomer(daemon, tmp_path, "newcomer")
        status, profile = daemon.status(), daemon.profile(limit=10)
        assert stress.counted_bytes(status) <= status["memory"]["limit"]
        assert status["malformed"] == 0
        assert sum(row["samples"] for row in profile["rows"]) + profile["other"]["samples"] \
            == profile["samples"] >= status["samples"]
    return check


def symbols(daemon, process, **query):
    return [row["symbol"] for row in daemon.profile(pid=process.pid, **query)["rows"]
            if row["samples"]]


def test_a_fork_storm_that_overflows_the_rings(start, check_health, workload):
    with start(ring="64K") as daemon, stress.fork_storm(workload):
        lines = daemon.stream(view="totals")
        rig.wait_for(lambda: daemon.profile(view="totals", comm="swarm")["samples"] > 200)
        before = daemon.status()["lost"]
        with stress.frozen(daemon.process.pid):
            subprocess.run([workload("swarm.c"), "3000"], check=True)
        # A fork and an exit take 40 bytes each at the least, and these rings held the rest.
        held = daemon.status()["cpus"] * (64 << 10) // 40
        rig.wait_for(lambda: daemon.status()["lost"] > before + max(0, 6000 - held))
        assert any(line["lost"] for line in lines)
        check_health(daemon)
        assert daemon.status()["memory"]["tasks"] < MEMORY / 2


def test_endless_distinct_stacks_lose_detail_and_no_sample(start, check_health, workload):
    memory = 16 << 20
    with start("cpu-clock/name=cpu,freq=4999,call-graph=fp,levels=user/", memory) as daemon, \
            cgroups.made(cgroups.OWN / "forest.service") as cgroup, \
            stress.endless_stacks(workload) as forest:
        cgroups.enter(forest.pid, cgroup)
        lines = daemon.stream(view="totals", unit="forest", after=0)
        streamed = 0
        while streamed < 12000:  # Several times what fits.
            streamed += next(lines)["samples"]
            assert stress.counted_bytes(daemon.status()) <= memory
        check_health(daemon)
        forest.kill()
        forest.wait()
        end = daemon.settle()["seq"]
        for line in lines:
            streamed += line["samples"]
            if line["seq"] >= end:
                break
        profile = daemon.profile(unit="forest", limit=1)
        assert (profile["samples"], profile["rows"][0]["symbol"]) == (streamed, "descend")
        assert "shed" in [warning["code"] for warning in profile["warnings"]]


def test_a_jit_that_never_stops(start, check_health, workload):
    with start() as daemon, stress.endless_jit(workload) as jit:
        def newest():
            return max((int(symbol.removeprefix("compiled_")) for symbol in symbols(
                daemon, jit, last="1s", limit=0) if symbol.startswith("compiled_")), default=0)

        first = rig.wait_for(newest, "a compiled function")
        rig.wait_for(lambda: newest() > first + 5000, "later functions")
        check_health(daemon)


@pytest.mark.parametrize("learnt", ["from records", "from a scan"])
def test_tens_of_thousands_of_mappings(start, check_health, workload, learnt):
    def check(daemon, process):
        rig.wait_for(lambda: symbols(daemon, process, last="1s")[:1] == ["count_down"])
        check_health(daemon)
        return rig.wait_for(lambda: (size := daemon.status()["memory"]["tasks"])
                            > stress.MAPPINGS * 50 and size, "the mappings to be known")

    if learnt == "from records":
        with start() as daemon, stress.many_mappings(workload) as process:
            size = check(daemon, process)
    else:
        with stress.many_mappings(workload) as process, start() as daemon:
            size = check(daemon, process)
    assert size < stress.MAPPINGS * 1000


def test_many_programs_on_a_file_system_that_hangs(start, check_health, workload, tmp_path):
    with start(ring="4M") as daemon, stress.hung_programs(workload, tmp_path, daemon, 24) as hung:
        check_health(daemon)
        pids = [process.pid for process in hung]
        rows = rig.wait_for(lambda: len(rows := daemon.profile(
            view="totals", pid=pids, by="pid")["rows"]) == len(hung) and rows, "their samples")
        assert all(row["samples"] for row in rows)
        assert stress.usage(daemon)["perftap-opener"].threads < len(hung)


def test_a_daemon_that_was_stopped_leaves_no_hole(start, check_health, workload):
    with start(ring="64K") as daemon, stress.endless_stacks(workload):
        stream = daemon.stream(view="totals")
        lines = [next(stream)]
        with stress.frozen(daemon.process.pid):
            subprocess.run([workload("named.c"), "0.5"], check=True)
            waiting = serving.ask(daemon, "/v1/status")
        with serving.response_of(waiting) as response:
            assert response.status == 200
        rig.wait_for(lambda: daemon.event("cpu")["lost"], "the drops to be counted")
        check_health(daemon)

        status = daemon.status()
        while lines[-1]["seq"] < status["seq"]:
            lines.append(next(stream))
        serving.check_unbroken(lines)
        assert any(line["lost"] for line in lines)
