"""Many subscribers to the default view."""

import contextlib
import resource
import select
import socket
import statistics
import time

import rig
from rig import programs

from . import measure

SECONDS = 15
SEAL_DELAY_S = 0.1


def listen(daemon, count):
    """Returns the daemon's share of a core, a line's size, and each window's slowest delivery."""
    with contextlib.ExitStack() as stack, select.epoll() as poller:
        clients = {}
        for _ in range(count):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(daemon.socket))
            client.sendall(b"GET /v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
            clients[client.fileno()] = client
            poller.register(client, select.EPOLLIN)

        room, first, slowest, size, before = bytearray(1 << 20), int(time.time()) + 2, {}, 0, None
        while (now := time.time()) < first + SECONDS:
            if before is None and now >= first:
                before = measure.cpu_s(daemon.process.pid)
            got = sum(clients[fd].recv_into(room) for fd, _ in poller.poll(0.02))
            if got and before is not None:
                now = time.time()
                slowest[int(now)] = now % 1 - SEAL_DELAY_S
                size += got
        used = (measure.cpu_s(daemon.process.pid) - before) / SECONDS
        assert daemon.status()["subscribers"] == count
        return used, size / count / len(slowest), slowest.values()


def run():
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with measure.scratch() as folder, programs.python(folder), \
            rig.Daemon("-e", "cpu-clock/freq=99,call-graph=auto/") as daemon:
        one = None
        for count in 1, 100, 1000:
            rig.wait_for(lambda: not daemon.status()["subscribers"])
            used, size, delays = listen(daemon, count)
            one = one or used
            print(f"{count:5,} subscribers, {size / 1000:.0f} KB a line: {used - one:.2%} of a "
                  f"core more than one (aim: 2%), {measure.daemon_mb(daemon):.0f} MB; the last "
                  f"has its line {1000 * statistics.median(delays):.0f} ms after the seal, at "
                  f"worst {1000 * max(delays):.0f} (aim: 50)")
