"""Edges and LBR call stacks of real recordings, against perf's reading of them."""

import collections
import re
import subprocess

import pytest

import rig

KERNEL = 1 << 63
CONTEXT_MAX = 2**64 - 4095


def ours(recording):
    lines = rig.run("tests/tools/addresses", recording).stdout.decode().splitlines()
    return [line.split() for line in lines]


def perf_script(recording, *options):
    return subprocess.run(["perf", "script", "-f", "-i", recording, *options], check=True,
                          capture_output=True, text=True).stdout


def expected_edges(line, user_only):
    """From a line of FROM/TO/PREDICTION/... entries, newest first."""
    newer = None
    for entry in line.split():
        source, target, prediction = entry.split("/")[:3]
        source, target = int(source, 16), int(target, 16)
        if not source | target or user_only and (source | target) & KERNEL:
            newer = None
            continue
        runs = newer is not None and 0 <= newer - target <= 1 << 20
        yield f"{source:x}/{target:x}/{int(prediction == 'M')}/{newer if runs else 0:x}"
        newer = source


@pytest.mark.parametrize("name", [
    "branch-arm64-kernel", "lbr-amd-spec", "lbr-callchain", "lbr-hw-index", "lbr-lost",
    "lbr-raw-callchain", "lbr-skylake-32", "lbr-westmere-no-period", "lbr-zero-entries"])
def test_edges_equal_perfs(corpus, name):
    user_only = name in ("lbr-hw-index", "lbr-skylake-32")
    recording = corpus / f"{name}.data"
    lines = perf_script(recording, "--no-itrace", "-F", "brstack").splitlines()
    want = [tuple(expected_edges(line, user_only)) for line in lines]
    got = [tuple(edges) for edges in ours(recording)]
    assert any(want)
    assert collections.Counter(filter(None, got)) == collections.Counter(filter(None, want))


def dumped_chain(sample, kind):
    """The kernel's addresses and the user's."""
    lines = re.search(kind + r" chain: nr:\d+\n((?:\.{5} .*\n)+)", sample)
    chain = [int(address, 16) for address in re.findall(r": (\w+)", lines[1] if lines else "")]
    return ([address for address in chain if KERNEL <= address < CONTEXT_MAX],
            [address for address in chain if address < KERNEL])


def expected_stack(sample):
    """perf's, but for the leaves. We give the instruction, where perf 6.1 gives the user function's
    start, and in the kernel the place at which the interrupt arrived."""
    leaf = int(re.search(r": (0x\w+) period", sample)[1], 16)
    kernel, user = dumped_chain(sample, "FP")
    callers = dumped_chain(sample, "LBR call")[1][1:]
    if leaf < KERNEL:
        return [leaf, *callers]
    return [leaf, *(address - 1 for address in kernel[1:]), user[0], *callers]


def test_call_stacks_equal_perfs(corpus):
    recording = corpus / "lbr-call-stack.data"
    want = list(map(expected_stack, perf_script(recording, "-D").split("PERF_RECORD_SAMPLE")[1:]))
    assert len(want) == 29
    assert [[int(address, 16) for address in stack] for stack in ours(recording)] == want
