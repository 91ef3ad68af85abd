"""perftap web as a bridge: who gets in, and that replies pass through whole."""

import http.client
import json
import os
import pathlib
import re
import signal
import socket
import subprocess

import pytest

import rig
from rig import serving
from rig.web import Bridge

TOKEN = "k+9/Zq0vX3mB7wTn=="


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("web") / "perf.data"
    rig.run("tests/tools/synth", "--samples", 20000, "--distinct", 20000, "--depth", 60, path)
    return path


@pytest.fixture(scope="module")
def replay(recording):
    with rig.Daemon("--replay", recording, "--memory", "1G") as daemon:
        daemon.finish()
        yield daemon


@pytest.fixture(scope="module")
def bridge(replay):
    with Bridge("-s", replay.socket, "--host", "profiles.example") as bridge:
        yield bridge


def proc_status(pid, field):
    return re.search(rf"{field}:\s*(\w+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]


def test_it_listens_on_loopback_with_a_new_token_and_no_capabilities(replay, bridge):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#token=[0-9a-f]{32}", bridge.url)
    assert int(proc_status(bridge.process.pid, "CapPrm"), 16) == 0
    with Bridge("-s", replay.socket) as second:
        assert second.token != bridge.token


@pytest.mark.parametrize("route", ["/v1/status", "/v1/profile", "/v1/stream", "/v1/timeline",
                                   "/metrics", "/debug/pprof/profile", "/nowhere"])
def test_data_needs_the_token(bridge, route):
    token = bridge.token
    for header in [None, "", "Bearer", "Bearer ", token, f"Basic {token}", f"Bearer {token[:-1]}",
                   f"Bearer {token}0", f"Bearer {token * 20}", "Bearer " + "0" * 32]:
        with bridge.request(route, Authorization=header) as response:
            assert (response.status, response.getheader("WWW-Authenticate")) == (401, "Bearer")
            assert "token" in json.load(response)["error"]
    for query in ["token", "token=", f"token={token[1:]}", f"my_token={token}"]:
        bridge.get(f"{route}?{query}", 401, Authorization=None)


def test_the_token_may_be_in_the_query(bridge):
    bridge.get("/v1/status", Authorization=f"bearer  {bridge.token}")
    bridge.get(f"/v1/status?token={bridge.token}", Authorization=None)
    reply = json.loads(bridge.get(f"/v1/profile?view=stacks&token={bridge.token}&limit=2",
                                  Authorization=None))
    assert (reply["view"], len(reply["rows"])) == ("stacks", 2)


@pytest.mark.parametrize("host, status", [
    ("localhost", 200), ("LOCALHOST:9", 200), ("[::1]:7468", 200), ("192.0.2.7:80", 200),
    (socket.gethostname(), 200), ("profiles.example:443", 200),
    (None, 403), ("", 403), ("other.example", 403), ("localhost.other.example", 403),
    ("127.0.0.1.other.example", 403), ("a" * 300, 403),
], ids=lambda value: str(value)[:30].replace(socket.gethostname(), "own name"))
def test_the_host_header_is_checked(bridge, host, status):
    bridge.get("/", status, Host=host)
    bridge.get("/v1/status", status, Host=host)


def test_the_page_is_the_files_of_the_source_under_a_strict_policy(bridge):
    for path in (rig.ROOT / "cli/web").iterdir():
        if path.suffix not in (".html", ".js", ".css", ".svg"):
            continue
        with bridge.request(f"/{path.name}", Authorization=None) as response:
            assert response.read() == path.read_bytes()
            policy = response.getheader("Content-Security-Policy")
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
            assert set(re.findall(r" ([^;\s]+)(?:;|$)", policy)) == {"'none'", "'self'"}


@pytest.mark.parametrize("target", [
    "/v1/profile?format=tree", "/v1/profile?format=pprof", "/v1/profile?format=folded&comm=nobody",
    "/v1/timeline?step=1s", "/v1/stream?after=0", "/v1/profile?view=wrong", "/nowhere",
])
def test_replies_are_the_daemons_own(replay, bridge, target):
    def parts(response):
        with response:
            return (response.status, response.getheader("Content-Type"),
                    response.getheader("Perftap-Warning"), response.read())

    assert parts(bridge.request(target)) == parts(replay.request(target))


def test_it_is_read_only(bridge):
    bridge.get("/v1/status", 405, method="POST")


def test_a_stalled_reader_holds_up_only_itself_and_its_reply_stays_in_the_daemon(replay, bridge):
    target = "/v1/profile?view=stacks&limit=0"
    whole = replay.get(target)
    assert len(whole) > 12e6  # Far more than the sockets on the way hold.
    rig.wait_for(lambda: replay.status()["memory"]["replies"] < len(whole))

    with bridge.request(target) as stalled:
        for _ in range(300):  # Each is a turn of the loop, in which it could have read on.
            bridge.get("/icon.svg")
        assert json.loads(bridge.get("/v1/status"))["memory"]["replies"] >= len(whole)
        assert stalled.read() == whole


def test_events_stream_resume_and_end_with_their_client(root):
    def next_event(response):
        fields = dict(line.decode().strip().split(": ", 1)
                      for line in iter(response.readline, b"\n"))
        assert int(fields["id"]) == json.loads(fields["data"])["seq"]
        return json.loads(fields["data"])

    with serving.quick_daemon() as daemon, Bridge("-s", daemon.socket) as bridge:
        with bridge.request("/v1/stream", Accept="text/event-stream") as events:
            assert events.getheader("Content-Type").startswith("text/event-stream")
            lines = [next_event(events) for _ in range(3)]
        with bridge.request("/v1/stream?after=0", Accept="text/event-stream",
                            Last_Event_ID=lines[-1]["seq"]) as events:
            serving.check_unbroken([*lines, next_event(events)])

        # Nothing is written to these, so no failed write can reveal that they have gone.
        serving.await_subscribers(daemon, 0)
        with bridge.request("/v1/stream?interval=24h"):
            serving.await_subscribers(daemon, 1)
        serving.await_subscribers(daemon, 0)


def test_it_outlives_the_daemon_and_does_not_pass_a_cut_reply_as_whole(root, tmp_path):
    def daemon():
        return rig.running(rig.BUILD / "perftapd", "-e", serving.TIMER, "-s", path)

    path = tmp_path / "sock"
    with daemon() as first:
        rig.wait_for(lambda: rig.run("perftap", "status", "-s", path, status=None).returncode == 0)
        with Bridge("-s", path) as bridge:
            with bridge.request("/v1/stream?interval=24h") as stream:
                first.kill()
                first.wait()
                with pytest.raises(http.client.IncompleteRead):
                    stream.read()
            assert "is not running" in json.loads(bridge.get("/v1/status", 502))["error"]
            with daemon():
                rig.wait_for(lambda: bridge.request("/v1/status").status == 200)


@pytest.mark.parametrize("content", [TOKEN, f"{TOKEN}\n", f"\ufeff{TOKEN}\r\n",
                                     f"\n  {TOKEN} \t\n\n"])
def test_a_token_file_as_people_save_it(replay, tmp_path, content):
    (tmp_path / "token").write_bytes(content.encode())
    with Bridge("-s", replay.socket, "--token-file", tmp_path / "token", token=TOKEN) as bridge:
        assert bridge.url == f"http://{bridge.address}/"
        bridge.get("/v1/status")
        bridge.get(f"/v1/status?token={TOKEN}", Authorization=None)


@pytest.mark.parametrize("content", [b"", b"\n", b"short", f"{TOKEN} {TOKEN}".encode(),
                                     f"{TOKEN}\0".encode(), TOKEN.encode("utf-16"), b"x" * 5000],
                         ids=lambda content: repr(content[:22]))
def test_a_file_that_is_no_token_is_refused(replay, tmp_path, content):
    (tmp_path / "token").write_bytes(content)
    done = rig.run("perftap", "web", "-s", replay.socket, "-l", 0, "--token-file",
                   tmp_path / "token", status=2)
    assert "one word of 16 to 256" in done.stderr


def test_mistakes_are_explained(replay, bridge, tmp_path):
    for args, status, said in [
        (["-l", "70000"], 2, "HOST:PORT"), (["-l", "::1"], 2, "[IPV6]:PORT"),
        (["-l", "localhost:http"], 2, "HOST:PORT"), (["--host", "name:80"], 2, "without a port"),
        (["--symbols", "."], 2, "add -i"), (["--token-file", tmp_path / "no"], 2, "No such file"),
        (["-l", bridge.port], 1, "already in use; choose another with --listen"),
        (["-s", tmp_path / "no"], 1, "perftapd is not running"),
        (["-i", tmp_path / "no"], 1, "No such file"), (["-i", __file__], 1, "perf.data"),
    ]:
        done = rig.run("perftap", "web", "-s", replay.socket, "-l", 0, *args, status=status)
        assert said in done.stderr and not done.stdout, args


@pytest.mark.parametrize("ending, piped", [(signal.SIGINT, False), (signal.SIGKILL, True)])
def test_a_recording_has_a_daemon_that_ends_with_the_bridge(tmp_path, ending, piped):
    data = tmp_path / "perf.data"
    rig.run("tests/tools/synth", "--samples", 700, *["--pipe"] * piped, data)
    with rig.running("cat", data, stdout=subprocess.PIPE) as cat, \
            Bridge("-i", "-" if piped else data, stdin=cat.stdout) as bridge:
        assert bridge.finish()["samples"] == 700
        pid = bridge.process.pid
        child = int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text())
        words = pathlib.Path(f"/proc/{child}/cmdline").read_text().split("\0")
        path = pathlib.Path(words[words.index("--socket") + 1])
        assert os.stat(path.parent).st_mode & 0o777 == 0o700

        bridge.process.send_signal(ending)
        assert bridge.process.wait() == (0 if ending == signal.SIGINT else -ending)
        rig.wait_for(lambda: not path.exists(), "the daemon to stop")
        if ending == signal.SIGKILL:
            path.parent.rmdir()
        assert not path.parent.exists()
