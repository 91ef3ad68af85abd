"""perftap-softlbr, on processes that these tests start."""

import collections
import contextlib
import json
import os
import pathlib
import platform
import random
import re
import signal
import socket
import stat
import struct
import subprocess
import sys
import threading
import time

import pytest

import rig
from rig import branches

pytestmark = [pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64"),
              pytest.mark.usefixtures("root")]

PYTHON_LOAD = """
import json, re
print("ready", flush=True)
while True:
    text = json.dumps({f"key {i}": [i / 7, "x" * i] for i in range(60)})
    sorted(json.loads(text).items(), key=lambda item: re.sub(r"\\d", "#", item[0]))
"""
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def known(workload):
    return workload("known_branches.c")


class Softlbr:
    """perftap-softlbr in the background. Leaving the block checks that it stops cleanly."""

    def __init__(self, *args, status=0):
        self.status = status
        self.process = subprocess.Popen([rig.BUILD / "perftap-softlbr", *map(str, args)],
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                        process_group=0)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.process.terminate()
        self.log = self.process.communicate(timeout=rig.PATIENCE)[1].decode()
        print(self.log)
        rig.check_sanitizers(self.log)
        assert kind or self.process.returncode == self.status

    def _read(self, size):
        data = self.process.stdout.read(size)
        assert len(data) == size, self.process.stderr.read().decode()
        return data

    def samples(self):
        """With `-o -`: waits until it is under way, and returns an iterator of thread IDs."""
        def read():
            while True:
                kind, _, size = struct.unpack("IHH", self._read(8))
                body = self._read(size - 8)
                if kind == 9:
                    yield struct.unpack_from("QII", body)[2]

        assert self._read(16).startswith(b"PERFILE2")
        return read()


def take(iterator, count):
    return [next(iterator) for _ in range(count)]


def record(path, size, *args, overhead=50):
    """Records until the file has that size, and returns the final figures."""
    with Softlbr("-o", path, "--overhead", overhead, *args) as softlbr:
        rig.wait_for(lambda: path.exists() and path.stat().st_size >= size, "branches")
    return branches.summary(softlbr.log)


def branch_targets(path):
    """How often each function was branched to, as perf reads the file."""
    text = branches.tool("perf", "script", "-i", path, "-F", "brstacksym")
    return collections.Counter(re.findall(r"/(\w+)\+0x", text))


def thread_files(pid, name):
    for thread in pathlib.Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield (thread / name).read_text()


def states(pid):
    return {text.rpartition(") ")[2][0] for text in thread_files(pid, "stat")}


def is_traced(pid):
    return any("TracerPid:\t0\n" not in text for text in thread_files(pid, "status"))


@pytest.mark.parametrize("program", ["sqlite", "python", "c++"])
def test_runs_equal_single_stepping(workload, program):
    command = {"sqlite": lambda: [workload("sqlite_load.c", *branches.SQLITE_FLAGS)],
               "python": lambda: [sys.executable, "-c", PYTHON_LOAD],
               "c++": lambda: [workload("shapes.cc", compiler="g++")]}[program]()
    with branches.started(*command) as target:
        done = rig.run("tests/tools/stepper", "compare", 100, 48, target.pid)
    result = json.loads(done.stdout)
    assert result["equal"] >= 99, done.stderr
    assert result["full"] >= 80


def test_perf2bolt_can_follow_the_runs_of_sqlite(workload, tmp_path):
    binary = workload("sqlite_load.c", *branches.SQLITE_FLAGS)
    with branches.started(binary) as target:
        record(tmp_path / "perf.data", 2_000_000, "-p", target.pid)
    report = branches.tool("perf2bolt", binary, "-p", "perf.data", "-o", "fdata", cwd=tmp_path)
    assert "matched build-id and file name" in report
    assert branches.mismatching_percent(report) < 1
    assert "sqlite3VdbeExec" in (tmp_path / "fdata").read_text()
    assert branches.mismatching_percent(branches.through_export(binary, tmp_path / "perf.data")) < 1


def test_other_tools_accept_the_greatest_depth(known, tmp_path):
    data = tmp_path / "perf.data"
    with branches.started(known) as target:
        figures = record(data, 200_000, "-p", target.pid, "--depth", 2048)
    assert sum(branch_targets(data).values()) == figures["branches"] == 2048 * figures["stops"]
    report = branches.tool("perf2bolt", known, "-p", data, "-o", tmp_path / "fdata")
    assert f"and {figures['branches']:.0f} LBR entries" in report
    assert branches.mismatching_percent(report) == 0
    branches.tool("llvm-profgen", f"--binary={known}", f"--perfdata={data}", "--format=text",
                  "-o", tmp_path / "prof")
    assert re.search(r"^skewed:[1-9]", (tmp_path / "prof").read_text(), re.M)
    event, = rig.perftap_json("status", "-i", data)["events"]
    assert event["emulated"] and event["branches"] == figures["branches"]


@pytest.mark.skipif("avx2" not in pathlib.Path("/proc/cpuinfo").read_text(), reason="needs AVX2")
def test_a_vector_loop_is_followed(known, tmp_path):
    with branches.started(known, "vector") as target:
        figures = record(tmp_path / "perf.data", 100_000, "-p", target.pid)
    assert figures["cut_percent"] == 0
    assert set(branch_targets(tmp_path / "perf.data")) == {"vector"}


def test_a_run_ends_at_a_system_call_and_counts_where_it_began(known, tmp_path):
    with branches.started(known, "calling") as target:
        figures = record(tmp_path / "perf.data", 100_000, "-p", target.pid)
    assert figures["cut_percent"] == 100 and figures["cut_by_memory"] == 0
    rows = rig.perftap_json("report", "-i", tmp_path / "perf.data")["rows"]
    assert max(rows, key=lambda row: row["samples"])["symbol"] == "divide"


@pytest.mark.parametrize("kind", ["file", "device", "device elsewhere"])
def test_devices_are_not_read(known, tmp_path, kind):
    path = {"file": known, "device": "/dev/zero", "device elsewhere": tmp_path / "zero"}[kind]
    if kind == "device elsewhere":
        if os.statvfs(tmp_path).f_flag & os.ST_NODEV:
            pytest.skip("the temporary folder allows no devices")
        os.mknod(path, stat.S_IFCHR | 0o600, os.stat("/dev/zero").st_rdev)
    with branches.started(known, "read", path) as target:
        with Softlbr("-p", target.pid, "-o", "-", "--overhead", "50%") as softlbr:
            take(softlbr.samples(), 5)
    figures = branches.summary(softlbr.log)
    assert figures["cut_by_memory"] == (0 if kind == "file" else figures["stops"])


def test_new_threads_and_children_are_followed(known):
    with branches.started(known, "family", stdin=subprocess.PIPE) as target:
        with Softlbr("-p", target.pid, "-o", "-", "--overhead", "50%", "--depth", 8) as softlbr:
            samples = softlbr.samples()
            target.stdin.close()
            missing = {"child\n", "thread\n", "masked\n"}
            rig.wait_for(lambda: missing.difference_update(
                pathlib.Path(f"/proc/{tid}/comm").read_text() for tid in take(samples, 10))
                or not missing, "samples of each")


def test_threads_are_picked_by_their_cpu_time(known):
    with branches.started(known, "turns", 20_000_000) as target:
        rig.wait_for(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 2)
        rig.favour(target.pid)  # Crowded out, a thread that runs in bursts counts for less.
        with Softlbr("-p", target.pid, "-o", "-", "--overhead", "20%", "--depth", 8) as softlbr:
            assert 650 <= take(softlbr.samples(), 1000).count(target.pid) <= 850


class Watchful:
    """Collects the distinct lines that tests/workloads/watchful.c prints."""

    ROLES = 8

    def __init__(self, process):
        self.process = process
        self.lines = collections.Counter()
        self.reader = threading.Thread(target=self.lines.update, args=[process.stdout], daemon=True)
        self.reader.start()

    def next_round(self):
        before = collections.Counter(dict(self.lines))
        rig.wait_for(lambda: len(collections.Counter(dict(self.lines)) - before) >= self.ROLES,
                     "every thread to finish a round")

    def finish(self):
        self.next_round()
        self.process.stdin.close()
        assert self.process.wait(rig.PATIENCE) == 0
        return set(dict(self.lines))


@contextlib.contextmanager
def watchful(program, *args):
    with rig.running(program, *args, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        target = Watchful(process)
        target.next_round()
        yield target


@pytest.fixture(scope="module")
def undisturbed(workload):
    with watchful(workload("watchful.c"), "shower") as target:
        lines = target.finish()
    assert len(lines) == Watchful.ROLES
    return lines


def test_ten_thousand_stops_change_nothing(workload, undisturbed):
    with watchful(workload("watchful.c"), "shower") as target:
        pid = target.process.pid
        with Softlbr("-p", pid, "-o", "-", "--overhead", "100%", "--depth", 8) as softlbr:
            threads = set(take(softlbr.samples(), 10_000))
        own = {int(tid) for tid in os.listdir(f"/proc/{pid}/task")}
        assert target.finish() == undisturbed
    assert len(threads & own) >= Watchful.ROLES - 1 and threads - own


def test_a_hundred_kills_change_nothing(workload, undisturbed):
    with watchful(workload("watchful.c")) as target:
        pid = target.process.pid
        while_traced = 0
        for _ in range(100):
            with Softlbr("-p", pid, "-o", "-", "--overhead", "100%", "--depth", 256,
                         status=-signal.SIGKILL) as softlbr:
                next(softlbr.samples())
                time.sleep(random.uniform(0, 0.003))
                while_traced += is_traced(pid)
                softlbr.process.kill()
            assert not is_traced(pid) and not states(pid) & {"t", "T"}
        assert target.finish() == undisturbed
    assert while_traced


def test_the_file_of_a_killed_recorder_can_be_read(known, tmp_path):
    data = tmp_path / "perf.data"
    with branches.started(known) as target:
        with Softlbr("-p", target.pid, "-o", data, "--overhead", "50%",
                     status=-signal.SIGKILL) as softlbr:
            rig.wait_for(lambda: data.exists() and data.stat().st_size > 50_000)
            softlbr.process.kill()
    rows = rig.perftap_json("report", "-i", data, "--view", "calls")["rows"]
    assert [row["callee"] for row in rows] == ["often", "seldom"]


def test_job_control_works(known):
    with branches.started(known) as target:
        with Softlbr("-p", target.pid, "-o", "-", "--overhead", "100%") as softlbr:
            samples = softlbr.samples()
            for _ in range(20):
                take(samples, 8)
                target.send_signal(signal.SIGSTOP)
                assert os.WSTOPSIG(os.waitpid(target.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
                rig.wait_for(lambda: states(target.pid) == {"T"})
                target.send_signal(signal.SIGCONT)
                assert os.WIFCONTINUED(os.waitpid(target.pid, os.WCONTINUED)[1])

                take(samples, 8)
                softlbr.process.send_signal(signal.SIGTSTP)
                os.waitpid(softlbr.process.pid, os.WUNTRACED)
                rig.wait_for(lambda: not is_traced(target.pid), "the target to be let go")
                softlbr.process.send_signal(signal.SIGCONT)
        assert states(target.pid) == {"R"}


@pytest.mark.parametrize("mode, reason", [("deaf", "no signal to spare"),
                                          ("showered", "a signal that it ignores")])
def test_a_thread_that_could_notice_is_left_alone(known, tmp_path, mode, reason):
    with branches.started(known, mode) as target:
        rig.wait_for(lambda: reason in rig.run(
            "perftap-softlbr", "-p", target.pid, "-o", tmp_path / "perf.data", "--overhead", "100%",
            "--duration", "300ms", status=None).stderr, "the report to give the reason")
        assert target.poll() is None


def test_an_earlier_recording_is_kept(tmp_path):
    (tmp_path / "perf.data").write_text("an hour's work")
    rig.run("perftap-softlbr", "./misspelt", status=1, cwd=tmp_path)
    assert (tmp_path / "perf.data.old").read_text() == "an hour's work"
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600


def test_an_empty_recording_is_a_failure(tmp_path):
    with rig.running("sleep", "1000") as target:
        done = rig.run("perftap-softlbr", "-p", target.pid, "--duration", "50ms", status=1,
                       cwd=tmp_path)
    assert "no branches were recorded" in done.stderr


def test_a_command_keeps_its_output_status_and_signals(tmp_path):
    script = "grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd; exit 7"
    done = rig.run("perftap-softlbr", "--", "sh", "-c", script, status=7, cwd=tmp_path)
    assert done.stdout == subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE).stdout
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600


def test_a_command_is_followed_through_exec_into_a_pipe(workload):
    binary = workload("sqlite_load.c", *branches.SQLITE_FLAGS)
    done = rig.run("perftap-softlbr", "-o", "-", "--overhead", "50%", "sh", "-c", f"{binary} 5; :")
    assert "ready\n" in done.stderr
    profile = rig.perftap_json("report", "-i", "-", "--view", "calls", input=done.stdout)
    assert any(row["caller"] == "sqlite3VdbeExec" for row in profile["rows"]), profile


def test_a_unit_is_followed_until_it_ends(known):
    with branches.unit() as (name, folder):
        with branches.started(known) as inside, branches.started(known):
            (folder / "cgroup.procs").write_text(str(inside.pid))
            with Softlbr("--unit", name, "-o", "-", "--overhead", "50%", "--depth", 8) as softlbr:
                assert set(take(softlbr.samples(), 30)) == {inside.pid}
                inside.kill()
                softlbr.process.stdout.read()
                assert softlbr.process.wait(rig.PATIENCE) == 0


def test_a_target_that_cannot_be_traced_is_refused(known, tmp_path):
    output = tmp_path / "perf.data"
    with branches.started(known) as target:
        program = f"/proc/self/fd/{(fd := os.open(rig.BUILD / 'perftap-softlbr', os.O_RDONLY))}"
        done = rig.run(program, "-p", target.pid, "-o", output, status=1, prefix=NOBODY,
                       pass_fds=[fd], env={"ASAN_OPTIONS": "detect_leaks=0"})
        os.close(fd)
        assert f"process {target.pid} is not yours to trace" in done.stderr

        with rig.running("strace", "-p", target.pid, "-o", os.devnull) as tracer:
            rig.wait_for(lambda: is_traced(target.pid))
            done = rig.run("perftap-softlbr", "-p", target.pid, "-o", output, status=1)
        assert f"already traced by {tracer.pid}" in done.stderr
    assert not output.exists()


def test_a_thread_does_not_bear_the_share_of_those_left_out(known, tmp_path):
    data = tmp_path / "perf.data"
    with branches.unit() as (name, folder), contextlib.ExitStack() as stack:
        for mode in "skewed", "deaf", "deaf", "deaf":
            pid = stack.enter_context(branches.started(known, mode)).pid
            os.sched_setaffinity(pid, {min(os.sched_getaffinity(0))})
            (folder / "cgroup.procs").write_text(str(pid))
        figures = record(data, 1_000_000, "--unit", name, overhead=20)
    assert figures["held_percent"] < 20 / 2
    assert 0.1 < rig.perftap_json("report", "-i", data)["weight"] / 1e9 / figures["cpu_s"] < 0.45


def test_a_traced_thread_of_a_unit_is_named_at_once(known):
    with branches.unit() as (name, folder), branches.started(known) as target:
        (folder / "cgroup.procs").write_text(str(target.pid))
        with rig.running("strace", "-p", target.pid, "-o", os.devnull):
            rig.wait_for(lambda: is_traced(target.pid))
            with Softlbr("--unit", name, "-o", os.devnull, "--overhead", "50%",
                         status=1) as softlbr:
                assert (f"thread {target.pid} is left out, as it was already traced"
                        in softlbr.process.stderr.readline().decode())


@pytest.mark.parametrize("args, status, message", [
    ([], 2, "give one of"),
    (["--unit", "no-such-unit", "true"], 2, "give one of"),
    (["-o", "x", "--feed", "y", "true"], 2, "either -o or --feed"),
    (["--overhead", "0", "true"], 2, "give 0.01% to 100%"),
    (["--overhead", "nan%", "true"], 2, "give 0.01% to 100%"),
    (["--depth", "2049", "true"], 2, "from 1 to 2048"),
    (["--unit", "../x"], 2, "not the name of a unit"),
    (["-p", "2147483647"], 1, "there is no process"),
    (["--unit", "no-such-unit"], 1, "no-such-unit.service is not running"),
    (["./no-such-command"], 1, "cannot run ./no-such-command: No such file"),
    (["-o", "no/such/folder", "touch", "ran"], 1, "cannot write no/such/folder"),
    (["--feed", "no-socket", "touch", "ran"], 1, "is perftapd running"),
])
def test_mistakes_are_explained(tmp_path, args, status, message):
    assert message in rig.run("perftap-softlbr", *args, status=status, cwd=tmp_path).stderr
    assert not (tmp_path / "ran").exists()


def test_live_branches_reach_a_subscriber_across_a_restart(known, tmp_path):
    def count_calls(daemon, target, enough):
        calls = collections.Counter()
        for line in daemon.stream(event="softlbr", view="branches", pid=target.pid):
            for row in line["rows"]:
                assert row["mispredicted"] is None and row["cycles"] is None
                calls[row["to"]["symbol"]] += row["count"]
            if calls["often"] + calls["seldom"] >= enough:
                return calls

    with contextlib.ExitStack() as stack:
        target = stack.enter_context(branches.started(known))
        with branches.fed_daemon(tmp_path) as daemon:
            stack.enter_context(Softlbr("-p", target.pid, "--feed", tmp_path / "feed",
                                        "--overhead", "30%"))
            calls = count_calls(daemon, target, 5000)
            assert 0.87 <= calls["often"] / (calls["often"] + calls["seldom"]) <= 0.93
            assert daemon.event("softlbr")["emulated"]
            shares = [row["taken_share"] for row in daemon.profile(view="branches")["rows"]
                      if row["type"] == "cond"]
            assert any(abs(max(share, 1 - share) - 0.9) <= 0.03 for share in shares), shares
        with branches.fed_daemon(tmp_path) as daemon:
            assert count_calls(daemon, target, 1)


def test_a_feed_that_is_not_read_holds_no_thread(known, tmp_path):
    with socket.socket(socket.AF_UNIX) as server, branches.started(known) as target:
        server.bind(str(tmp_path / "feed"))
        server.listen()
        with Softlbr("-p", target.pid, "--feed", tmp_path / "feed", "--overhead", "100%",
                     "--depth", 2048) as softlbr:
            wchan = pathlib.Path(f"/proc/{softlbr.process.pid}/wchan")
            rig.wait_for(lambda: "sock" in wchan.read_text() and not is_traced(target.pid)
                         and "sock" in wchan.read_text(), "a full socket and a free target")
            assert b"is not reading its feed" in softlbr.process.stderr.readline()
    assert "the daemon did not take them" in softlbr.log
