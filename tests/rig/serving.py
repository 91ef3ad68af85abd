"""What the tests of perftapd's socket share."""

import contextlib
import http.client
import json
import socket
import subprocess

import rig

TIMER = "cpu-clock/name=cpu,freq=499,call-graph=fp/"
FAST_TIMER = "cpu-clock/name=cpu,freq=2000,call-graph=fp,levels=user/"


def quick_daemon(*args, event=TIMER, **options):
    return rig.Daemon("-e", event, "--window", "100ms", *args, **options)


def wander(workload, seconds):
    """Runs a program whose profile grows by 4 MB for each second of FAST_TIMER."""
    subprocess.run([workload("wander.c", "-fno-omit-frame-pointer"), str(seconds)], check=True)


def connect(daemon, data=b""):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(rig.PATIENCE)
    client.connect(str(daemon.socket))
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # The reply says why.
        client.sendall(data)
    return client


def ask(daemon, url):
    """Sends a request, and returns the socket with the reply unread."""
    return connect(daemon, f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())


def response_of(client):
    """Reads the head of a reply. The response takes the socket over."""
    with client:
        response = http.client.HTTPResponse(client)
    response.begin()
    return response


def refusal_of(client):
    """The status and the sentence of an error."""
    with response_of(client) as response:
        assert response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(response.read())["error"]


def await_seals(daemon):
    """As Daemon.settle, without waiting for the names of all else that runs on the machine."""
    start = daemon.status()["seq"]
    return rig.wait_for(lambda: (now := daemon.status())["seq"] >= start + 3 and now, "seals")


def await_subscribers(daemon, count):
    rig.wait_for(lambda: daemon.status()["subscribers"] == count, f"{count} subscribers")


def check_unbroken(lines):
    """Each line takes up where the one before it ended."""
    for before, line in zip(lines, lines[1:]):
        assert line["gap"] is None
        assert line["seq"] - line["windows"] == before["seq"]
