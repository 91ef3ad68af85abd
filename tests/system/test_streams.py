"""Subscribers: what they get, whether they keep up or not."""

import concurrent.futures
import gzip
import itertools
import json
import signal
import subprocess

import pytest

import rig
from rig import serving


def take(lines, count):
    return list(itertools.islice(lines, count))


def until(lines, seq):
    """The lines up to the first that reaches `seq`."""
    taken = [next(lines)]
    while taken[-1]["seq"] < seq:
        taken.append(next(lines))
    return taken


def events_of(response):
    """Server-sent events, as an ID and the lines of data."""
    fields = []
    for line in response:
        if line != b"\n":
            fields.append(line.decode().rstrip("\n").split(": ", 1))
            continue
        (name, value), *data = fields
        assert name == "id" and all(name in ("data", "") for name, _ in data)
        yield int(value), [text for name, text in data if name]
        fields = []


@pytest.fixture(scope="module")
def split(workload):
    return workload("split.c", "-fno-omit-frame-pointer")


@pytest.fixture
def daemon(root):
    with serving.quick_daemon() as daemon:
        yield daemon


def test_curl_tails_named_stacks(daemon, split):
    with rig.running(split) as busy, rig.running(
            "curl", "-sN", "--max-time", rig.PATIENCE, "--unix-socket", daemon.socket,
            f"http://localhost/v1/stream?view=stacks&pid={busy.pid}",
            stdout=subprocess.PIPE) as curl:
        stacks = (row["stack"] for line in curl.stdout for row in json.loads(line)["rows"])
        assert any(stack[-3:] == ["main", "left", "heavy"] for stack in stacks)


def test_twenty_subscribers_get_identical_lines_that_add_up_to_status(daemon, split):
    responses = [daemon.request("/v1/stream", after=0) for _ in range(20)]
    firsts = [json.loads(response.readline()) for response in responses]
    with concurrent.futures.ThreadPoolExecutor(len(responses)) as pool:
        rests = pool.map(list, responses)
        subprocess.run([split, "0.3"], check=True)
        status = serving.await_seals(daemon)
        daemon.stop()
        rests = list(rests)

    assert status["subscribers"] == 20 and status["samples"] > 100
    texts = {}
    for first, rest in zip(firsts, rests):
        lines = [first, *map(json.loads, rest)]
        serving.check_unbroken(lines)
        assert lines[-1]["seq"] > status["seq"]
        for text, line in zip(rest, lines[1:]):
            texts.setdefault((line["seq"], line["windows"]), []).append(text)

        # A busy machine may merge the window that status saw with the next.
        before = sum(line["samples"] for line in lines if line["seq"] <= status["seq"])
        across = [line["samples"] for line in lines
                  if line["seq"] - line["windows"] < status["seq"] < line["seq"]]
        assert before <= status["samples"] <= before + sum(across)
    assert all(len(set(copies)) == 1 for copies in texts.values())
    assert sum(len(copies) == 20 for copies in texts.values()) >= 3


def test_a_stalled_subscriber_delays_nobody_and_misses_nothing(root, workload):
    with serving.quick_daemon(event=serving.FAST_TIMER) as daemon:
        stalled = daemon.stream(view="stacks", limit=0, after=0)
        prompt = daemon.stream(view="totals", after=0)

        def unread_after(seconds):
            serving.wander(workload, seconds)
            status = serving.await_seals(daemon)
            seen.extend(until(prompt, status["seq"]))
            return min(daemon.status()["memory"]["replies"] for _ in range(5))

        seen = []
        unread = rig.wait_for(lambda: unread_after(0.4), "more than a socket holds")
        assert unread_after(0.4) == unread

        caught_up = until(stalled, seen[-1]["seq"])
        daemon.process.terminate()
        caught_up += stalled
        seen += prompt

    serving.check_unbroken(seen)
    serving.check_unbroken(caught_up)
    assert max(line["windows"] for line in caught_up) > 4
    assert caught_up[-1]["seq"] == seen[-1]["seq"]
    assert sum(row["samples"] for line in caught_up for row in [*line["rows"], line["other"]]) \
        == sum(line["samples"] for line in seen) > 1000


def test_after_resumes_with_what_was_missed(daemon, split):
    witness = daemon.stream(view="totals")
    last_seen = next(witness)["seq"]
    subprocess.run([split, "0.1"], check=True)
    serving.await_seals(daemon)

    resumed = daemon.stream(view="totals", after=last_seen)
    missed = next(resumed)
    assert missed["gap"] is None and missed["windows"] == missed["seq"] - last_seen >= 3
    daemon.process.terminate()
    assert missed["samples"] + sum(line["samples"] for line in resumed) \
        == sum(line["samples"] for line in witness) > 0


def test_a_seq_of_an_earlier_run_gives_a_gap_in_every_format(daemon):
    nothing = {"after": 1000, "comm": "no such name"}
    assert next(daemon.stream(**nothing))["gap"] == {"reason": "restart", "samples": None}
    row = next(daemon.stream(format="rows", **nothing))
    assert (row["other"], row["samples"], row["gap"], row["gap_samples"]) \
        == (True, 0, "restart", None)
    with daemon.request("/v1/stream", format="folded", **nothing) as response:
        assert response.readline() == b"[gap: restart] 0\n"

    for format in "json", "rows", "folded":
        done = rig.run("perftap", "tail", "-s", daemon.socket, "--format", format, "--count", 2,
                       "--after", 1000)
        assert done.stderr.count("warning: gap: perftapd restarted\n") == 1


def test_losses_show_in_every_format(corpus):
    with rig.Daemon("--replay", corpus / "lbr-lost.data") as daemon:
        lost = daemon.finish()["lost"]
        assert list(daemon.stream(after=0, format="rows"))[-1]["lost"] == lost > 0
        done = rig.run("perftap", "tail", "-s", daemon.socket, "--after", 0, "--format", "folded")
    assert done.stdout.endswith(b"\n[lost: %d records] 0\n" % lost)
    assert f"{lost} records were lost" in done.stderr


def test_server_sent_events_carry_seq_and_resume(daemon):
    accept = {"Accept": "text/event-stream"}
    with daemon.request("/v1/stream", headers=accept) as response:
        assert response.getheader("Content-Type") == "text/event-stream"
        events = take(events_of(response), 3)
    assert all(json.loads(data)["seq"] == seq for seq, (data,) in events)

    # As a browser does: the same URL, with a header that overrules it.
    with daemon.request("/v1/stream", headers={**accept, "Last-Event-ID": events[0][0]},
                        after=0) as response:
        seq, (data,) = next(events_of(response))
    assert seq - json.loads(data)["windows"] == events[0][0]


def test_server_sent_events_frame_any_number_of_lines(daemon, split):
    options = {"headers": {"Accept": "text/event-stream"}, "format": "folded"}
    with daemon.request("/v1/stream", comm="no such name", **options) as response:
        assert [[line for line in data if not line.startswith("[lost:")]
                for _, data in take(events_of(response), 2)] == [[], []]
    with rig.running(split), daemon.request("/v1/stream", comm="split", **options) as response:
        events = events_of(response)
        data = rig.wait_for(lambda: len(lines := next(events)[1]) > 1 and lines)
    assert all(line.rpartition(" ")[2].isdigit() for line in data)


def test_a_scrape_gives_the_next_second(daemon, split):
    with rig.running(split):
        rig.wait_for(
            lambda: b"heavy" in gzip.decompress(daemon.get("/debug/pprof/profile", seconds=1)))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_stopping_sends_the_open_window(root, split, how):
    with rig.Daemon("-e", serving.TIMER, "--window", "1m") as daemon:
        lines = daemon.stream(comm="split")
        subprocess.run([split, "0.2"], check=True)
        daemon.process.send_signal(how)
        assert sum(line["samples"] for line in lines) > 50
        assert daemon.process.wait(rig.PATIENCE) == 0
        assert not daemon.socket.exists()


@pytest.fixture(scope="module")
def recording(tmp_path_factory, split):
    path = tmp_path_factory.mktemp("recording") / "perf.data"
    subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-g", "-o", path, split,
                    "0.5"], check=True)
    return path


def test_a_replay_is_served_past_its_end_where_streams_end(recording):
    with rig.Daemon("--replay", recording, "--window", "100ms") as daemon:
        status = daemon.finish()
        assert sum(line["samples"] for line in daemon.stream(after=0)) == status["samples"] > 0
        assert list(daemon.stream()) == []
        assert daemon.profile()["rows"][0]["symbol"] == "heavy"
        assert "no next seconds" in daemon.get("/debug/pprof/profile", 503, seconds=1).decode()


def test_a_realtime_replay_comes_window_by_window(recording):
    with rig.Daemon("--replay", recording, "--realtime", "--window", "100ms") as daemon:
        lines = list(daemon.stream(after=0))
        serving.check_unbroken(lines)
        assert len(lines) > 1
        assert sum(line["samples"] for line in lines) == daemon.finish()["samples"]
