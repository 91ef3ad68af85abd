"""perftapd as an operator meets it: options, sockets, reloads, and what it tells systemd."""

import contextlib
import os
import pathlib
import re
import resource
import signal
import socket
import stat
import subprocess

import pytest

import rig
from rig import programs, serving

CONFIG = """
[daemon]
window = 100ms

[event cpu]
source = cpu-clock
freq = 499
"""
FAULTS = "[event faults]\nsource = page-faults\nperiod = 100\n"


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "perftap.conf"
    path.write_text(CONFIG)
    return path


@pytest.mark.parametrize("args, words", [
    (["--colour"], "unknown option --colour"),
    (["-xV"], "unknown option -x"),
    (["--window"], "--window needs a value"),
    (["start"], 'unexpected argument "start"'),
    (["-c", "a", "-c", "b"], "--config is given twice"),
    (["--realtime"], "needs --replay"),
    (["--symbols", "."], "needs --replay"),
    (["--replay", "x", "-e", "cycles"], "its own events"),
    (["--window", "soon"], "soon"),
    (["--memory", "1"], "memory"),
    (["-e", "cpu-clock/speed=9/"], "freq"),
    (["-c", "/nonexistent/perftap.conf"], "/nonexistent/perftap.conf"),
    (["--socket", "/tmp/" + "x" * 200], "107 bytes"),
])
def test_wrong_usage_exits_2(tmp_path, args, words):
    done = rig.run("perftapd", *args, status=2, env={"PERFTAP_SOCKET": tmp_path / "sock"})
    assert words in done.stderr and not done.stdout
    assert not (tmp_path / "sock").exists()


@pytest.mark.parametrize("mode", [[], ["--check"], ["--check-config"]])
def test_a_wrong_config_is_pointed_out(tmp_path, config, mode):
    config.write_text(CONFIG + "call-graph = perhaps\n")
    error = rig.run("perftapd", "-c", config, "-s", tmp_path / "sock", *mode, status=2).stderr
    assert f"{config}:8" in error and "call-graph" in error and "dwarf" in error


def test_help_and_the_man_page_agree():
    def options(text):
        return set(re.findall(r"--[a-z][a-z-]+", text))

    manual = (rig.ROOT / "docs/man/perftapd.8").read_text().replace("\\-", "-")
    described = manual.partition(".SH OPTIONS")[2].partition("\n.SH")[0]
    assert options(rig.run("perftapd", "--help").stdout.decode()) == options(described)


@pytest.mark.parametrize("optional, status", [("yes", 0), ("no", 2)])
def test_check_shows_every_event_and_fails_for_a_needed_one(root, config, optional, status):
    config.write_text(f"[event gone]\nsource = uprobe:/nonexistent:main\noptional = {optional}\n"
                      + FAULTS)
    report = rig.run("perftapd", "--check", "-c", config, status=status).stdout.decode()
    gone, faults = report.split("\n\n")
    assert "unavailable" in gone and "/nonexistent" in gone
    assert faults.startswith("event faults: ok") and "sample_type" in faults


def test_a_file_that_is_no_recording_is_refused(tmp_path, config):
    done = rig.run("perftapd", "--replay", config, "-s", tmp_path / "sock", status=None)
    assert done.returncode in (1, 2) and "recording" in done.stderr


@pytest.mark.parametrize("number", [1, 2, 3, 5, 8])
def test_a_history_that_runs_out_of_memory_ends_the_daemon(tmp_path, number):
    rig.run("tests/tools/synth", "--samples", 300, "--seconds", 20, tmp_path / "data")
    done = rig.run("tests/tools/starved", "--replay", tmp_path / "data", "-s", tmp_path / "sock",
                   status=1, env={**os.environ, "FAILING_CALLOC": str(number)})
    assert "out of memory for the history" in done.stderr
    assert not (tmp_path / "sock").exists()


def answers(path):
    with contextlib.suppress(OSError), contextlib.closing(rig.UnixConnection(path)) as connection:
        connection.request("GET", "/v1/status")
        return connection.getresponse().status == 200


def test_a_live_socket_is_left_alone_and_a_stale_one_replaced(root, tmp_path, config):
    path = tmp_path / "sock"
    command = [rig.BUILD / "perftapd", "-c", config, "-s", path]
    with rig.running(*command, umask=0) as first:
        rig.wait_for(lambda: answers(path))
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        assert "another daemon" in rig.run("perftapd", *command[1:], status=1).stderr
        assert answers(path)
        first.kill()
    assert path.is_socket()
    with rig.running(*command):
        rig.wait_for(lambda: answers(path))


def test_a_file_in_the_sockets_place_is_kept(config):
    assert "not a socket" in rig.run("perftapd", "-c", config, "-s", config, status=1).stderr
    assert config.read_text() == CONFIG


def test_a_crash_dumps_no_core(root, tmp_path, config):
    def dumps(command, ready):
        with rig.running(*command, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2),
                env={**os.environ, "ASAN_OPTIONS": "disable_coredump=0"}) as process:
            rig.wait_for(ready)
            process.send_signal(signal.SIGQUIT)
            return os.waitid(os.P_PID, process.pid, os.WEXITED).si_code == os.CLD_DUMPED

    if not dumps(["sleep", "100"], lambda: True):
        pytest.skip("no program dumps core on this machine")
    assert not dumps([rig.BUILD / "perftapd", "-c", config, "-s", tmp_path / "sock"],
                     lambda: answers(tmp_path / "sock"))


def reload(daemon):
    """Returns what the daemon logged of it."""
    start = len(daemon.log)
    daemon.process.send_signal(signal.SIGHUP)
    return rig.wait_for(lambda: re.search(".*(reloaded the|the old) config.*\n",
                                          daemon.log[start:]))[0]


def test_reload_keeps_subscribers_and_history(root, config, workload):
    with rig.Daemon("-c", config) as daemon:
        stream = daemon.stream(view="totals")
        subprocess.run([workload("split.c"), "0.1"], check=True)
        daemon.settle()
        before = daemon.profile(comm="split")["samples"]

        config.write_text(CONFIG.replace("100ms", "200ms\nmemory = 64M") + FAULTS)
        assert "reloaded" in reload(daemon)
        status = daemon.settle()
        assert [event["name"] for event in status["events"]] == ["cpu", "faults"]
        assert (status["window_ms"], status["memory"]["limit"]) == (200, 64 << 20)
        assert daemon.profile(event="cpu", comm="split")["samples"] == before > 0

        daemon.process.terminate()
        lines = list(stream)
    serving.check_unbroken(lines)
    assert lines[-1]["seq"] > status["seq"]


def test_a_reload_makes_room_for_more_tables(root, config, tmp_path):
    config.write_text(CONFIG.replace("100ms", "100ms\nmemory = 16M") + "call-graph = auto\n")
    with rig.Daemon("-c", config) as daemon:
        with programs.node(tmp_path):
            rig.wait_for(lambda: re.search("node.*raise the memory setting", daemon.log))
        config.write_text(config.read_text().replace("16M", "512M"))
        assert "reloaded" in reload(daemon)
        with programs.node(tmp_path) as process:
            rig.wait_for(lambda: any(row["stack"][0] == "_start" for row in daemon.profile(
                pid=process.pid, view="stacks")["rows"]), "a whole stack")


def test_a_stream_of_an_event_that_is_removed_gets_its_last_samples_and_ends(root, config):
    config.write_text(CONFIG + FAULTS)
    with rig.Daemon("-c", config) as daemon:
        stream = daemon.stream(event="faults", view="totals", after=0)
        rig.wait_for(lambda: subprocess.run("true") and daemon.event("faults")["samples"])
        config.write_text(CONFIG)
        reload(daemon)
        *lines, last = stream
        assert "a reload has stopped event faults" in last["error"]
        daemon.settle()
        assert sum(line["samples"] for line in lines) == daemon.event("faults")["samples"]


@pytest.mark.parametrize("addition, words", [
    ("speed = 9\n", "perftap.conf:8"),
    (FAULTS + "[event gone]\nsource = uprobe:/nonexistent:main\n", "/nonexistent"),
], ids=["wrong key", "event that cannot open"])
def test_a_bad_reload_leaves_the_old_config_running(root, config, addition, words):
    with rig.Daemon("-c", config) as daemon:
        config.write_text(CONFIG + addition)
        logged = reload(daemon)
        assert "keeping the old config" in logged and words in logged
        assert [(event["name"], event["state"]) for event in daemon.settle()["events"]] \
            == [("cpu", "running")]


def test_the_feed_socket_follows_the_config(root, tmp_path, config):
    def feed_at(name):
        config.write_text(CONFIG.replace("[daemon]", f"[daemon]\nfeed = {tmp_path / name}"))

    def sockets():
        return {path.name: stat.S_IMODE(path.stat().st_mode)
                for path in tmp_path.iterdir() if path.is_socket()}

    feed_at("first")
    with rig.Daemon("-c", config) as daemon:
        assert sockets() == {"first": 0o600}
        feed_at("second")
        reload(daemon)
        assert sockets() == {"second": 0o600}
    assert sockets() == {}


def opener_of(daemon):
    pid = daemon.process.pid
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(child) for child in children
                if pathlib.Path(f"/proc/{child}/comm").read_text() == "perftap-opener\n")


def test_the_watchdog_starves_while_the_reader_hangs(root, tmp_path, config):
    def heard(words, present=True):
        """Waits for five messages in a row that have the words, or do not."""
        recent = []
        while recent[-5:] != [present] * 5:
            recent.append(words in manager.recv(4096).decode())
            assert len(recent) < 1000

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(rig.PATIENCE)
        env = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "200000"}
        config.write_text(CONFIG.replace("100ms", "1m"))  # A long window is no hang.
        with rig.Daemon("-c", config, env=env) as daemon:
            assert re.match(r"STATUS=1 event.*, 0 subscribers", manager.recv(4096).decode())
            assert manager.recv(4096) == b"READY=1"
            heard("WATCHDOG=1")

            # A reload has the reader wait for the opener.
            opener = opener_of(daemon)
            os.kill(opener, signal.SIGSTOP)
            try:
                daemon.process.send_signal(signal.SIGHUP)
                heard("WATCHDOG=1", present=False)
            finally:
                os.kill(opener, signal.SIGCONT)
            heard("WATCHDOG=1")
            manager.close()  # Or the daemon could block on it.


def test_an_activated_socket_is_served_and_left_in_place(root, tmp_path, config):
    path = tmp_path / "activated"
    with rig.running("systemd-socket-activate", "-l", path, rig.BUILD / "perftapd", "-c", config,
                     "-s", tmp_path / "unused") as daemon:
        rig.wait_for(lambda: answers(path))
        assert answers(path) and not (tmp_path / "unused").exists()
        daemon.terminate()
        assert daemon.wait(rig.PATIENCE) == 0
    assert path.is_socket()
