"""The feed: perf.data pipes of emulated branch stacks, from clients good and bad."""

import contextlib
import os
import signal
import socket
import struct
import time

import pytest

import rig

pytestmark = pytest.mark.usefixtures("root")

IP_TID_TIME, BRANCH_STACK = 0x7, 0x800
USER, ANY, ANY_CALL = 0x1, 0x8, 0x10
HEADER = b"PERFILE2" + struct.pack("Q", 16)
MAX_CLIENTS = 64


def record(kind, body, misc=0):
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


def attr(sample_type=IP_TID_TIME | BRANCH_STACK, branch_type=USER | ANY):
    return record(64, struct.pack("IIQQQ40xQ", 1, 80, 9, 1, sample_type, branch_type))


def sample(depth=3, time_ns=None):
    body = struct.pack("QIIQQ", 0x1000, os.getpid(), os.getpid(), time_ns or time.monotonic_ns(),
                       depth)
    return record(9, body + struct.pack("QQQ", 0x1010, 0x1000, 0) * depth, misc=2)


@pytest.fixture
def daemon(tmp_path):
    config = tmp_path / "conf"
    text = "[event idle]\nsource = cpu-clock\nfreq = 1\n[daemon]\nwindow = 100ms\n"
    config.write_text(f"{text}feed = {tmp_path}/feed\n")
    with rig.Daemon("-c", config) as running, contextlib.ExitStack() as stack:
        def connect(data=b""):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.settimeout(rig.PATIENCE)
            client.connect(str(tmp_path / "feed"))
            client.sendall(data)
            return client

        running.connect = connect
        running.remove_feed = lambda: config.write_text(text)
        yield running


def is_dropped(client):
    with contextlib.suppress(ConnectionResetError):
        return client.recv(1) == b""
    return True


def wait_for_samples(daemon, count):
    rig.wait_for(lambda: daemon.event("softlbr")["samples"] >= count)
    assert daemon.event("softlbr")["samples"] == count


def test_clients_add_up_to_one_emulated_event_whatever_their_pace(daemon):
    event = daemon.event("softlbr")
    assert (event["state"], event["emulated"], event["samples"]) == ("running", True, 0)

    stream = HEADER + attr() + sample()
    daemon.connect()
    dripping = daemon.connect()
    for byte in stream[:-1]:
        dripping.send(bytes([byte]))
    daemon.connect(HEADER + attr() + sample(depth=500) * 200).close()
    daemon.connect(HEADER + attr() + sample(time_ns=2**63))
    wait_for_samples(daemon, 201)

    dripping.send(stream[-1:])
    wait_for_samples(daemon, 202)
    assert daemon.event("softlbr")["branches"] == 500 * 200 + 6
    row, = daemon.profile(view="branches")["rows"]
    assert (row["count"], row["mispredicted"], row["cycles"]) == (500 * 200 + 6, None, None)

    daemon.remove_feed()
    daemon.process.send_signal(signal.SIGHUP)
    assert is_dropped(dripping)
    rig.wait_for(lambda: daemon.event("softlbr")["state"] == "stopped")


def test_a_bad_client_is_dropped_and_harms_no_other(daemon):
    good = daemon.connect(HEADER + attr() + sample())
    streams = [
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        HEADER + sample(),
        HEADER + attr() + bytes(8),
        HEADER + attr() + record(9, sample()[8:-8]),
        HEADER + attr(branch_type=USER | ANY_CALL) + sample(),
        HEADER + attr(IP_TID_TIME, 0) + record(9, sample()[8:32]),
        HEADER + attr() + record(81, b"\x28\xb5\x2f\xfd\x00\x00\x00\x00"),
    ]
    for stream in streams:
        assert is_dropped(daemon.connect(stream)), stream
    assert daemon.log.count("the feed dropped the stream") == len(streams)

    for _ in range(MAX_CLIENTS - 1):
        daemon.connect()
    assert is_dropped(daemon.connect())
    assert "too many clients" in daemon.log
    good.sendall(sample())
    wait_for_samples(daemon, 2)


def test_only_root_may_feed(daemon, tmp_path):
    # The socket's mode is the first guard. This passes it, to reach the second.
    assert (tmp_path / "feed").stat().st_mode & 0o777 == 0o600
    (tmp_path / "feed").chmod(0o666)
    with open(os.open(tmp_path / "feed", os.O_PATH), "rb") as feed, \
            socket.socket(socket.AF_UNIX) as client:
        client.settimeout(rig.PATIENCE)
        os.seteuid(65534)
        try:
            client.connect(f"/proc/self/fd/{feed.fileno()}")
        finally:
            os.seteuid(0)
        assert is_dropped(client)
    assert "only root may send samples" in daemon.log


def test_stopping_takes_what_has_been_sent(daemon):
    lines = daemon.stream(event="softlbr", view="totals")
    daemon.process.send_signal(signal.SIGSTOP)
    daemon.connect(HEADER + attr() + sample(depth=40) * 100)
    daemon.process.terminate()
    daemon.process.send_signal(signal.SIGCONT)
    assert sum(line["samples"] for line in lines) == 100
    daemon.process.wait(rig.PATIENCE)
