"""Clients, good and bad. Each function is one round, and fails on a wrong answer."""

import contextlib
import http.client
import json
import random
import socket
import time

from rig import serving

EXPENSIVE = ["view=stacks&limit=2000", "sort=total&by=pid,object", "format=pprof&last=10s",
             "format=folded", "inline=1&last=5s", "format=tree&match=left&limit=500"]


def stalled(daemon):
    with serving.ask(daemon, "/v1/stream?event=cpu&view=stacks&limit=0"), \
            serving.ask(daemon, "/v1/profile?event=cpu&view=stacks&limit=1000"):
        time.sleep(20)


def dripping(daemon):
    with serving.connect(daemon, b"GET /v1/status HTTP/1.1\r\nX-Slow: ") as client, \
            contextlib.suppress(BrokenPipeError, ConnectionResetError):
        while True:
            client.send(b"x")
            time.sleep(0.5)


def half_closed(daemon):
    client = serving.ask(daemon, "/v1/stream?view=totals")
    client.shutdown(socket.SHUT_WR)
    with serving.response_of(client) as response:
        serving.check_unbroken([json.loads(response.readline()) for _ in range(3)])


def vanishing(daemon):
    for url in "/v1/status", "/v1/profile", "/v1/stream", "/debug/pprof/profile?seconds=60":
        serving.connect(daemon).close()
        serving.connect(daemon, b"GET /v1").close()
        serving.ask(daemon, url).close()


def malformed(daemon):
    for request in b"\x16\x03\x01 hello\r\n\r\n", b"x" * 100000, b"GET /v1/profile?a HTTP/1.0\n\n":
        # It is late if the daemon was stopped between accepting and reading.
        assert serving.refusal_of(serving.connect(daemon, request))[0] in (400, 408)


def crowd(daemon):
    with contextlib.ExitStack() as stack:
        for n in range(100):
            stack.enter_context(serving.ask(daemon, f"/v1/stream?limit={n % 10 + 1}"))
        time.sleep(5)
    time.sleep(10)


def expensive(daemon):
    clients = [serving.ask(daemon, f"/v1/profile?event=cpu&{query}")
               for query in random.sample(EXPENSIVE, 3)]
    for client in clients:
        # One that is slow to read, as after a stop, may be dropped.
        with contextlib.suppress(ConnectionError, http.client.IncompleteRead), \
                serving.response_of(client) as response:
            assert response.status in (200, 408, 422, 503), response.read()
            response.read()
    time.sleep(10)


def scraper(daemon):
    for url in "/metrics", "/v1/timeline?by=comm&limit=10", "/debug/pprof/profile?seconds=2":
        with serving.response_of(serving.ask(daemon, url)) as response:
            assert response.status in (200, 408, 422), response.read()
            response.read()


ALL = [stalled, dripping, half_closed, vanishing, malformed, crowd, expensive, scraper]
