"""Processes and cgroups, asked about after they are gone."""

import json
import os
import pathlib
import secrets
import shutil
import signal
import subprocess
import uuid

import pytest

import rig
from rig import cgroups

EVENT = "freq=997,levels=user"


@pytest.fixture
def relay(workload, tmp_path):
    """relay(NAME) is a program of that name that works in NAME_work, always at one address."""
    return lambda name: shutil.copy(workload("relay.c", f"-DWORK={name}_work", "-no-pie"),
                                    tmp_path / name)


@pytest.fixture
def cgroup():
    """cgroup(PATH) makes one, below a top folder whose name is the test's own."""
    def make(path):
        (top / path).mkdir(parents=True)
        return top / path, f"/{top.name}/{path}"

    with cgroups.made(cgroups.OWN) as top:
        yield make


def run(*command, launch=rig.running, **options):
    with launch(*command, **options) as process:
        assert process.wait() == 0
    return process.pid


def work_by_process(daemon, pid):
    daemon.settle()
    rows = daemon.profile(pid=pid, by="process", limit=0)["rows"]
    return {(row["process"], row["symbol"], pathlib.Path(row["object"]).name)
            for row in rows if row["symbol"] in ("one_work", "two_work")}


BOTH = {("one", "one_work", "one"), ("two", "two_work", "two")}


def test_no_frame_is_named_from_before_an_exec(root, relay):
    with cgroups.daemon(EVENT) as daemon:
        pid = run(relay("one"), relay("two"), launch=cgroups.running)
        assert work_by_process(daemon, pid) == BOTH


def test_no_frame_is_named_from_a_pids_earlier_owner(root, relay):
    one, two = relay("one"), relay("two")
    with cgroups.daemon(EVENT) as daemon:
        pid = run(one, launch=cgroups.running)
        run(two, launch=cgroups.running, env={"PID": str(pid)})
        assert work_by_process(daemon, pid) == BOTH


def test_every_key_as_a_filter_and_in_by(root, relay, cgroup):
    container, pod = secrets.token_hex(32), str(uuid.uuid4())
    unit, service = f"cri-containerd-{container}.scope", f"web{secrets.token_hex(4)}"
    old_folder, old_path = cgroup(f"{service}.service")

    with cgroups.daemon(EVENT) as daemon:
        folder, path = cgroup(f"kubepods-pod{pod.replace('-', '_')}.slice/{unit}")
        pid = run(relay("one"), launch=cgroups.running, inside=folder)
        other = run(relay("two"), launch=cgroups.running, inside=old_folder)
        folder.rmdir()
        daemon.settle()

        def rows(**filters):
            keys = "pid,tid,comm,process,cgroup,unit,container,pod_uid"
            profile = daemon.profile(view="totals", by=keys, limit=0, **filters)
            return [{key: row[key] for key in keys.split(",")} for row in profile["rows"]]

        helper, = rows(pid=pid, comm="helper")
        assert helper == {"pid": pid, "tid": helper["tid"], "comm": "helper", "process": "one",
                          "cgroup": path, "unit": unit, "container": container, "pod_uid": pod}
        assert helper["tid"] != pid
        stranger, = rows(unit=service, comm="helper")
        assert stranger == {"pid": other, "tid": stranger["tid"], "comm": "helper",
                            "process": "two", "cgroup": old_path, "unit": f"{service}.service",
                            "container": None, "pod_uid": None}

        for key, value in [*helper.items(), ("container", container[:12]),
                           ("cgroup", os.path.dirname(path))]:
            found = rows(**{key: value})
            assert helper in found and (stranger in found) == (key == "comm"), key


def test_memory_returns_after_100000_processes_and_lost_exits(root, workload, tmp_path):
    swarm = workload("swarm.c", "-static")

    def tasks_bytes():
        return daemon.status()["memory"]["tasks"]

    (tmp_path / "conf").write_text("[daemon]\nring-size = 256K\n")
    # Exits come from the whole machine, whichever cgroup is sampled.
    with cgroups.daemon("freq=49", "-c", tmp_path / "conf") as daemon:
        level = daemon.settle()["memory"]["tasks"]
        with rig.running(swarm, 2000, "hold", stdin=subprocess.PIPE, stdout=subprocess.PIPE
                         ) as held:
            held.stdout.readline()
            extra = daemon.settle()["memory"]["tasks"] - level
            assert extra > 2000 * 100
            run(swarm, "92000", launch=cgroups.running)

            # The rings fill up, so that the exits of the held processes are lost.
            daemon.process.send_signal(signal.SIGSTOP)
            try:
                for cpu in os.sched_getaffinity(0):
                    run("taskset", "-c", str(cpu), swarm, "3000")
                held.stdin.close()
                held.wait()
            finally:
                daemon.process.send_signal(signal.SIGCONT)

        assert daemon.settle()["lost"] >= 2000
        rig.wait_for(lambda: tasks_bytes() < level + extra / 2, "the memory to return")


def test_a_thread_outside_the_pid_namespace_has_no_name(root, relay):
    program = relay("one")
    with rig.running("unshare", "-pf", "--mount-proc", rig.BUILD / "perftap", "report", "-e",
                     "cpu-clock/freq=997/", "--duration", "500ms", "--view", "totals", "--by",
                     "pid,comm,process", "--format", "json", stdout=subprocess.PIPE) as perftap:
        while perftap.poll() is None:
            run(program)
        rows = json.load(perftap.stdout)["rows"]
    assert (None, None, None) in {(row["pid"], row["comm"], row["process"]) for row in rows}
    assert not {"swapper", "one"} & {row["comm"] for row in rows}
