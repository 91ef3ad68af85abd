"""Clients that ask wrongly, ask too much or do not listen."""

import contextlib
import json
import os
import resource
import select
import socket

import pytest

import rig
from rig import serving


@pytest.fixture(scope="module")
def daemon():
    if os.geteuid() != 0:
        pytest.skip("sampling the whole machine needs root")
    with serving.quick_daemon() as daemon:
        yield daemon


@pytest.fixture(scope="module")
def dripper(daemon):
    """Connected from the start, so that its deadline passes while the other tests run."""
    with serving.connect(daemon, b"GET /v1/status HTTP/1.1\r\nX-Slow: ") as client:
        yield client


def get(url, *headers):
    return b"\r\n".join([b"GET " + url + b" HTTP/1.1", *headers, b"", b""])


REFUSED = {
    "route": (get(b"/v2/status"), 404, "/v1/stream"),
    "route that is not UTF-8": (get(b"/\xff\"<"), 404, "/\ufffd\"<"),
    "key": (get(b"/v1/profile?colour=red"), 400, "view"),
    "value": (get(b"/v1/profile?view=flames"), 400, "stacks"),
    "key without a value": (get(b"/v1/profile?view"), 400, "view"),
    "key of another route": (get(b"/v1/profile?after=0"), 400, "after"),
    "key for status": (get(b"/v1/status?view=stacks"), 400, "no keys"),
    "NUL": (get(b"/v1/profile?comm=a%00b"), 400, "%00"),
    "event ID": (get(b"/v1/stream", b"Last-Event-ID: soon"), 400, "soon"),
    "view that no event gives": (get(b"/v1/profile?view=branches"), 404, "branch"),
    "stream that no event gives": (get(b"/v1/stream?view=branches"), 404, "branch"),
    "method": (b"DELETE /v1/profile HTTP/1.1\r\n\r\n", 405, "GET"),
    "body": (b"POST /v1/profile HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n", 400, "no body"),
    "not HTTP": (b"\x16\x03\x01 hello\r\n\r\n", 400, "HTTP GET"),
    "header without a colon": (get(b"/v1/status", b"nonsense"), 400, "HTTP GET"),
    "long URL": (get(b"/v1/profile?comm=" + b"x" * 20000), 400, "16 KiB"),
    "many headers": (get(b"/v1/status", *[b"X-More: yes"] * 2000), 400, "16 KiB"),
    "endless line": (b"x" * 1000000, 400, "16 KiB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_wrong_request_gets_a_sentence(daemon, dripper, case):
    request, status, words = REFUSED[case]
    refusal = serving.refusal_of(serving.connect(daemon, request))
    assert refusal[0] == status and words in refusal[1]


@pytest.mark.parametrize("request_", [
    get(b"/v1/profile?&view=%74otals&&"),
    get(b"/v1/profile?view=totals&" + b"&".join(b"comm=%050d" % n for n in range(250))),
    b"GET /v1/profile?view=totals HTTP/1.0\n\n",
    get(b"http://localhost/v1/profile?view=totals"),
], ids=["odd query", "long query", "HTTP 1.0", "absolute URL"])
def test_an_unusual_request_is_answered(daemon, request_):
    with serving.response_of(serving.connect(daemon, request_)) as response:
        assert json.loads(response.read())["view"] == "totals"


def test_every_route_answers(daemon):
    serving.await_seals(daemon)
    assert b'perftap_event_up{event="cpu"} 1' in daemon.get("/metrics")
    assert json.loads(daemon.get("/v1/timeline", step="1s"))["step_ms"] == 1000


def test_warnings_of_other_formats_come_as_headers(daemon):
    with daemon.request("/v1/profile", format="folded", comm="no\r\nX-Such: name") as response:
        assert response.status == 200 and response.getheader("Perftap-Warning")
        assert response.getheader("X-Such") is None


def test_a_client_that_has_finished_sending_is_still_served(daemon):
    client = serving.ask(daemon, "/v1/stream")
    client.shutdown(socket.SHUT_WR)
    with serving.response_of(client) as response:
        serving.check_unbroken([json.loads(response.readline()) for _ in range(3)])


def test_what_a_subscriber_sends_is_not_read(daemon):
    with serving.ask(daemon, "/v1/stream") as client:
        serving.await_subscribers(daemon, 1)
        client.setblocking(False)
        sent = 0
        for _ in range(2):
            with contextlib.suppress(BlockingIOError):
                while True:
                    sent += client.send(b"x" * 4096)
            serving.await_seals(daemon)
        assert sent <= client.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def test_clients_that_vanish_leave_nothing_behind(daemon):
    before = descriptors(daemon)
    silent = serving.ask(daemon, "/v1/stream?interval=1h")
    serving.await_subscribers(daemon, 1)
    silent.close()
    for url in ["/v1/status", "/v1/profile", "/v1/stream", "/debug/pprof/profile?seconds=60"] * 10:
        serving.connect(daemon).close()
        serving.connect(daemon, b"GET /v1").close()
        serving.ask(daemon, url).close()
        with serving.ask(daemon, url):
            daemon.status()
    serving.await_subscribers(daemon, 0)
    rig.wait_for(lambda: descriptors(daemon) <= before, "the descriptors to be closed")


def test_a_thousand_subscribers_are_served(daemon):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(serving.ask(daemon, "/v1/stream?view=totals&interval=1s"))
                   for _ in range(1000)]
        serving.await_subscribers(daemon, 1000)
        for client in clients:
            with serving.response_of(client) as response:
                assert json.loads(response.readline())["view"] == "totals"


def test_more_connections_than_descriptors(root):
    with serving.quick_daemon(prefix=["prlimit", "--nofile=256"]) as daemon:
        witness = daemon.stream(view="totals")
        clients = [serving.ask(daemon, "/v1/stream?interval=1h") for _ in range(400)]
        responses = list(map(serving.response_of, clients))
        refused = [json.loads(each.read())["error"] for each in responses if each.status != 200]
        assert len(refused) in (400 - 127, 400 - 126)  # The rig's own client may still be there.
        assert all("limit of 128 connections" in sentence for sentence in refused)
        for response in responses:
            response.close()

        seq = rig.wait_for(lambda: json.load(daemon.request("/v1/status")).get("seq"))
        assert any(line["seq"] > seq for line in witness)


def test_with_no_descriptor_left_a_client_waits(root):
    with serving.quick_daemon() as daemon:
        pid = daemon.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (descriptors(daemon) + 5, limits[1]))
        clients = [serving.ask(daemon, "/v1/stream") for _ in range(20)]
        rig.wait_for(lambda: "cannot accept" in daemon.log)
        for client in clients:  # Each one that leaves makes way for the next.
            with serving.response_of(client) as response:
                assert response.status == 200
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


@pytest.fixture(scope="module")
def laden(workload):
    """A daemon whose whole profile is over 5 MB, and whose replies may be 4 MB."""
    if os.geteuid() != 0:
        pytest.skip("sampling the whole machine needs root")
    with serving.quick_daemon("--memory", "32M", event=serving.FAST_TIMER) as daemon:
        def enough():
            serving.wander(workload, 0.5)
            return daemon.profile(view="totals", match="take_the_path")["samples"] > 2500

        rig.wait_for(enough)
        yield daemon


def test_a_reply_past_the_limit_says_how_to_ask_for_less(laden):
    assert "limit=" in json.loads(laden.get("/v1/profile", 422, format="folded"))["error"]
    assert "limit=" in list(laden.stream(view="stacks", limit=0, after=0))[-1]["error"]
    assert "limit=" in rig.run("perftap", "tail", "-s", laden.socket, "--format", "folded",
                               "--after", 0, status=1).stderr
    assert len(laden.profile(view="stacks", limit=10)["rows"]) == 10


def test_diff_takes_more_stacks_than_fit_a_plain_reply(laden):
    diff = rig.perftap_json("diff", "-s", laden.socket, "--view", "stacks", "--comm", "wander",
                            "--base-last", "1h", "--limit", 1)
    assert diff["rows"][0]["base_samples"] + diff["other"]["base_samples"] > 2500


def test_expensive_queries_that_nobody_reads_stay_in_bounds(laden):
    lines = laden.stream(view="totals")
    with contextlib.ExitStack() as stack:
        url = "/v1/profile?view=stacks&match=take_the_path&limit="
        clients = [stack.enter_context(serving.ask(laden, f"{url}{n}")) for n in range(500, 600)]
        assert serving.refusal_of(clients[-1]) \
            == (503, "64 queries are waiting already; try again later")

        # Status and streams go on, while queries wait until unread replies are dropped.
        def dropped():
            status = laden.status()
            assert status["memory"]["replies"] <= 8 << 20
            assert any(line["seq"] > status["seq"] for line in lines)
            return "dropped a client" in laden.log

        rig.wait_for(dropped)
    assert laden.profile(view="totals")["samples"] > 0
    rig.wait_for(lambda: laden.status()["memory"]["replies"] == 0)


def test_dripping_does_not_put_off_the_deadline(daemon, dripper):
    def drip():
        with contextlib.suppress(BrokenPipeError):
            dripper.send(b"x")
        return select.select([dripper], [], [], 0)[0]

    rig.wait_for(drip, "the daemon to lose patience")
    assert serving.refusal_of(dripper) == (408, "the request was not complete within 10 seconds")
