"""Recordings that perf makes here, and those of perftap's own writer as other tools read them."""

import collections
import datetime
import gzip
import json
import os
import signal
import subprocess
import time

import pytest

import rig

PERF_RECORD = ["perf", "record", "-q", "-e", "cpu-clock:u", "-F", "2000", "-N", "--no-bpf-event"]
LLVM = "/usr/lib/llvm-19/bin"


def tool(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True,
                          timeout=rig.PATIENCE, **options).stdout


def synth(path, *options):
    rig.run("tests/tools/synth", *options, path)
    return path


def count_with_perf(data):
    """Samples by function, in a recording of either format."""
    return collections.Counter(line.split()[-1] for line in tool(
        "perf", "script", "-i", data, "-G", "-F", "ip,sym", text=True).splitlines())


def count(*args, **options):
    profile = rig.perftap_json("report", *args, "--limit", 0, **options)
    print(profile["warnings"])
    counts = collections.Counter()
    for row in profile["rows"]:
        counts[row["symbol"]] += row["samples"]  # Two objects may have a name in common.
    return counts


@pytest.fixture(scope="module")
def program(workload):
    return workload("split.c", "-fno-omit-frame-pointer", "-gdwarf-4", "-Wl,--emit-relocs")


@pytest.fixture
def record(root, program, tmp_path):
    """record(*options) is the path of perf's recording of a short run."""
    def run(*options, pipe=False):
        path = tmp_path / "perf.data"
        output = tool(*PERF_RECORD, *options, "-o", "-" if pipe else path, program, "0.1")
        if pipe:
            path.write_bytes(output)
        return path

    return run


@pytest.mark.parametrize("options, pipe", [
    (["-g"], False),
    (["-g"], True),
    (["-g", "-z"], False),
    (["-g", "-z"], True),
    (["--no-timestamp", "--per-thread"], False),
    (["--buildid-mmap", "--call-graph", "dwarf,1024", "-d", "-W", "-I", "--phys-data",
      "--all-cgroups", "--data-page-size", "--code-page-size", "--sample-identifier"], False),
], ids=["file", "pipe", "zstd", "zstd-pipe", "untimed", "many-fields"])
def test_a_recording_gives_what_perf_reads_in_it(record, options, pipe):
    path = record(*options, pipe=pipe)
    theirs, ours = count_with_perf(path), count("-i", path)

    assert ours.total() == theirs.total() and theirs["heavy"] > 0
    assert (ours["heavy"], ours["light"]) == (theirs["heavy"], theirs["light"])
    assert count("-i", "-", input=path.read_bytes()) == ours


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
def test_stack_copies_are_unwound(record, pipe):
    path = record("--call-graph", "dwarf", pipe=pipe)

    for source, options in (path, {}), ("-", {"input": path.read_bytes()}):
        rows = rig.perftap_json("report", "-i", source, "--view", "stacks", **options)["rows"]
        assert rows[0]["stack"][0] == "_start"
        assert rows[0]["stack"][-3:] == ["main", "left", "heavy"]


def test_clock_data_dates_a_recording(record):
    def start(path):
        text = rig.perftap_json("report", "-i", path)["from"]
        return datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()

    assert start(record()) == 0
    before = time.time()
    assert before - 1 <= start(record("-k", "monotonic")) <= time.time()


def test_a_killed_perf_leaves_a_usable_file(root, program, tmp_path):
    path = tmp_path / "perf.data"
    with rig.running(*PERF_RECORD, "-g", "-m", "1", "-o", path, program, "600") as perf:
        rig.wait_for(lambda: path.exists() and path.stat().st_size > 20000, "samples")
        os.killpg(perf.pid, signal.SIGKILL)

    done = rig.run("perftap", "report", "-i", path, "--format", "json")
    profile = json.loads(done.stdout)
    assert profile["event"] == "cpu-clock"
    assert "heavy" in [row["symbol"] for row in profile["rows"]]
    assert any("truncated" in warning["message"] for warning in profile["warnings"])
    assert "truncated" in rig.run("perftap", "report", "-i", path).stderr


def test_what_is_not_a_recording_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("main;work 12\n" * 10)
    (tmp_path / "packed").write_bytes(gzip.compress(synth(tmp_path / "real").read_bytes()))

    for name, says in [("empty", "is empty"), ("text", "not a perf.data recording"),
                       ("packed", "zcat"), ("", "is a directory"), ("absent", "No such file")]:
        done = rig.run("perftap", "report", "-i", tmp_path / name, status=1)
        assert says in done.stderr and str(tmp_path / name) in done.stderr
        assert not done.stdout


def test_a_recording_in_several_files_is_refused(record):
    path = record("--threads")
    for name in path, path / "data":
        assert "without --threads" in rig.run("perftap", "report", "-i", name, status=1).stderr


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.resident
def test_memory_does_not_grow_with_the_samples(tmp_path, pipe):
    def peak_bytes(samples):
        path = synth(tmp_path / "perf.data", "--samples", samples, "--depth", 1000, "--distinct",
                     1, *["--pipe"] * pipe)
        source = f"cat {path} | " if pipe else f"<{path} "
        done = subprocess.run(f"{source} /usr/bin/time -f %M {rig.BUILD}/perftap status -i -",
                              shell=True, check=True, capture_output=True, text=True)
        return int(done.stderr.split()[-1]) * 1024

    # 48 MB, which fills a pipe's buffer, and 128 MB.
    assert peak_bytes(16000) < peak_bytes(6000) + 16e6


@pytest.mark.parametrize("options", [[], ["--pipe"]], ids=["file", "pipe"])
def test_perf_reads_the_writer(program, tmp_path, options):
    path = synth(tmp_path / "perf.data", "--elf", program, "--samples", 1000, "--processes", 3,
                 "--mappings", 2, *options)
    theirs = count_with_perf(path)

    assert theirs.total() == 1000 and theirs["heavy"] > 0
    assert +count("-i", path) == theirs


def test_converters_read_the_writer(program, tmp_path):
    path = synth(tmp_path / "perf.data", "--elf", program, "--branches", "--samples", 100)
    out = tmp_path / "out"

    build_id, listed = tool("perf", "buildid-list", "-i", path, text=True).split()
    assert listed == str(program) and build_id in tool("readelf", "-n", program, text=True)
    assert b"read 100 samples and 2400 LBR entries" in tool(
        f"{LLVM}/perf2bolt", program, "-p", path, "-o", out)
    for command in ([f"{LLVM}/llvm-profgen", f"--perfdata={path}", "-o", out],
                    ["create_gcov", f"--profile={path}", f"--gcov={out}"]):
        out.unlink()
        tool(*command, f"--binary={program}")
        assert b"heavy" in out.read_bytes()


def test_synth_makes_what_it_is_asked_for(tmp_path):
    def profile(view, *options):
        path = synth(tmp_path / "perf.data", "--distinct", 51, "--samples", 2000, "--processes", 4,
                     "--mappings", 3, "--seconds", 20, *options)
        return rig.perftap_json("report", "-i", path, "--view", view, "--limit", 0)

    stacks = profile("stacks")
    assert (len(stacks["rows"]), stacks["samples"], stacks["weight"]) == (51, 2000, 20e9)
    assert len(profile("branches", "--branches")["rows"]) == 51
