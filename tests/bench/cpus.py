"""A simulated host of 256 CPUs with LBR, and the ring bytes that per-event layouts save."""

import os

import fake
import rig
from fake import load
from rig import programs

HARDWARE = ["cycles", "instructions", "branches", "branch-misses", "cache-references",
            "cache-misses", "bus-cycles", "ref-cycles"]


def ring_bytes(with_branches):
    """For one sample of each of eight events, of which so many have a branch stack."""
    specs = [f"-e{name}/period=1000003{',branch-type=any' * (index < with_branches)}/"
             for index, name in enumerate(HARDWARE)]
    sample = fake.Sample(0x401000, 1, branches=[(0x401010, 0x401000, 0)] * 32)
    with fake.Kernel("skylake", range(1), counters=8) as kernel, \
            kernel.daemon("-c", os.devnull, "--window", "100ms", *specs) as daemon:
        before = daemon.settle()
        for event in kernel.events():
            kernel.deliver(event, sample)
        after = daemon.settle()
    assert after["samples"] == len(HARDWARE)
    return after["record_bytes"] - before["record_bytes"]


def run():
    one, every = ring_bytes(1), ring_bytes(len(HARDWARE))
    print(f"a sample of each of 8 events: {one:,} ring bytes with one branch stack, {every:,} with "
          f"eight ({every / one:.1f}x)")
    if not rig.CORPUS.exists():
        print(f"256 CPUs: skipped, as there are no recordings in {rig.CORPUS}")
        return
    result = load.measure(["/usr/bin/python3", "-c", programs.PYTHON])
    lost = sum(event["lost"] for event in result["events"].values())
    print(f"256 CPUs, default events: all threads use {result['cores_used']:.2f} of a core "
          f"(aim: 0.5), {result['memory_mib']:.0f} MiB and {result['rings_mib']:.0f} MiB of rings; "
          f"{result['share_of_rate_offered']:.0%} of the rate offered, {lost} lost")
