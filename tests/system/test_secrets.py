"""Nothing that leaves the daemon holds a program's data, or an address that is meant to be secret.
test_daemon.py sees to core dumps."""

import contextlib
import gzip
import itertools
import json
import os
import pathlib
import re

import pytest

import rig
from rig import stress

MARKER = b"Qz7#Kx9!"
WORD = int.from_bytes(MARKER, "little")
EVENTS = ["fp", "dwarf", "auto", "no"]
QUESTIONS = [{"view": view, "format": form} for view in ("functions", "stacks", "totals")
             for form in ("json", "rows")] + [{"format": f} for f in ("folded", "tree", "pprof")]
KERNEL = range(0xffff << 48, 1 << 64)


def numbers_in(data):
    """All the long numbers that it could be spelling: in hex, in decimal, or as protobuf does."""
    yield from (int(digits, 16) for digits in re.findall(rb"[0-9a-fA-F]{10,}", data)
                if len(digits) <= 16)
    yield from map(int, re.findall(rb"\d{12,20}", data))
    for varint in re.findall(rb"[\x80-\xff]{5,9}[\x00-\x7f]", data):
        yield sum((byte & 0x7f) << 7 * n for n, byte in enumerate(varint))


def leaks_in(data, ranges):
    with contextlib.suppress(gzip.BadGzipFile):
        data = gzip.decompress(data)
    words = [MARKER, MARKER.hex().encode()]
    return [word for word in words if word in data] + \
        [hex(n) for n in numbers_in(data) if any(n in each for each in ranges)]


def secret_ranges(pid):
    bounds = re.findall(r"^(\w+)-(\w+)", pathlib.Path(f"/proc/{pid}/maps").read_text(), re.M)
    mapped = [range(int(start, 16), int(end, 16)) for start, end in bounds]
    # A sanitizer reserves terabytes at fixed addresses, and any large count would fall in them.
    return [KERNEL, range(WORD - 1, WORD + 1), *(each for each in mapped if len(each) < 1 << 32)]


@pytest.mark.parametrize("data", [
    b"a" + MARKER, b"f+0x%x" % (WORD - 1), b"[%d]" % WORD, b'"0xffffffff81000000"',
    gzip.compress(b"\x18\x80\x80\x80\x88\xf8\xff\xff\xff\xff\x01", mtime=0)])
def test_a_leak_would_be_seen(data):
    assert leaks_in(data, secret_ranges(os.getpid()))


def test_no_reply_or_log_line_holds_a_secret(root, workload):
    specs = [("-e", f"cpu-clock/name={kind},freq=199,call-graph={kind}/") for kind in EVENTS]
    with rig.Daemon("--window", "100ms", *itertools.chain(*specs)) as daemon, \
            rig.running(workload("secretive.c", stress.FRAMES), MARKER.decode(),
                        env={"PASSWORD": MARKER.decode()}) as process:
        def seen(event, **query):
            return daemon.profile(event=event, pid=process.pid, view="totals", **query)["samples"]

        for event in EVENTS:
            for place in "secretive", "[anon]", "[kernel]", "[vdso]":
                rig.wait_for(lambda: seen(event, object=place), f"{event} to sample {place}")
        rig.wait_for(lambda: seen("fp", match="[unknown]"), "the marker to pass for a caller")
        rig.wait_for(lambda: seen("fp", match="keep_secret"), "the marker's function to be named")
        ranges = secret_ranges(process.pid) + secret_ranges(daemon.process.pid)
        process.kill()

        outputs = {route: daemon.get(route) for route in ("/v1/status", "/metrics")}
        outputs["timeline"] = daemon.get("/v1/timeline", by="object,comm", pid=process.pid)
        for event, question, inline in itertools.product(EVENTS, QUESTIONS, (0, 1)):
            with daemon.request("/v1/profile", event=event, pid=process.pid, limit=0,
                                inline=inline, **question) as response:
                assert response.status == 200, response.read()
                outputs[f"{event} {question} {inline}"] = response.read()
                outputs[f"headers of {event} {question} {inline}"] = bytes(response.headers)
        end = daemon.settle()["seq"]
        with daemon.request("/v1/stream", view="stacks", after=0, pid=process.pid,
                            limit=0) as response:
            outputs["stream"] = line = response.readline()
            while json.loads(line)["seq"] < end:
                outputs["stream"] += (line := response.readline())
        daemon.stop()
        outputs["log"] = daemon.log_path.read_bytes()

    assert b"keep_secret" in outputs["stream"]
    assert {name: leaks for name, data in outputs.items()
            if (leaks := leaks_in(data, ranges))} == {}
