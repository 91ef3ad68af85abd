"""How soon status answers while bad clients and expensive queries are served."""

import concurrent.futures
import statistics
import threading
import time

import rig
from soak import clients

from . import measure

SECONDS = 25


def run():
    ending = threading.Event()

    def repeat(client):
        while not ending.wait(0.2):
            client(daemon)

    with measure.scratch() as folder, \
            rig.running(rig.compile_workload("forest.c", folder / "forest",
                                             *measure.FRAME_POINTERS), 40), \
            rig.Daemon("-e", "cpu-clock/name=cpu,freq=4000,call-graph=fp/") as daemon, \
            concurrent.futures.ThreadPoolExecutor(len(clients.ALL)) as pool:
        time.sleep(10)
        jobs = [pool.submit(repeat, client) for client in clients.ALL]
        times, end = [], time.monotonic() + SECONDS
        try:
            while (start := time.monotonic()) < end:
                status = daemon.status()
                times.append(1000 * (time.monotonic() - start))
                time.sleep(0.02)
        finally:
            ending.set()
        for job in jobs:
            job.result()
    print(f"status: median {statistics.median(times):.1f} ms, worst {max(times):.0f} ms "
          f"(aim: 100); {status['lost']} of {status['samples']:,} samples lost")
