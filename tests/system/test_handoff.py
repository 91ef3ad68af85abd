"""Exports for BOLT, LLVM and GCC, judged by those tools. The branches come from single-stepping."""

import collections
import contextlib
import os
import pathlib
import platform
import re
import shutil
import signal

import pytest

import rig
from rig import branches

pytestmark = [pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64"),
              pytest.mark.usefixtures("root")]

FLAGS = ("-gdwarf-4", "-Wl,--emit-relocs", "-Wl,--build-id")
DEPTH = 32


def step(data, stacks, *binaries):
    """Runs the binaries, and records that many stacks of each. Returns their process IDs."""
    with contextlib.ExitStack() as stack:
        pids = []
        for binary in binaries:
            pids.append(stack.enter_context(branches.started(binary)).pid)
            os.kill(pids[-1], signal.SIGSTOP)  # Until its turn.
        rig.run("tests/tools/stepper", "record", data, stacks, *pids)
    return pids


def export(data, binary, form, *args, status=0):
    done = rig.run("perftap", "report", "-i", data, "--object", binary, "--format", form, *args,
                   status=status)
    done.stdout = done.stdout.decode()
    return done


def edges(bolt_text):
    return collections.Counter({(int(source, 16), int(target, 16)): int(count) for source, target,
                                count in re.findall(r"^B (\w+) (\w+) (\d+)", bolt_text, re.M)})


def calls_of(function, binary, bolt_text):
    address = int(re.search(rf"^(\w+) t {function}$", branches.tool("nm", binary), re.M)[1], 16)
    return sum(count for (_, target), count in edges(bolt_text).items() if target == address)


def build_id(binary):
    return re.search(r"Build ID: (\w+)", branches.tool("readelf", "-n", binary))[1]


Recording = collections.namedtuple("Recording", "binary data linker pie")


@pytest.fixture(scope="module", params=["bfd -pie", "bfd -no-pie", "lld -pie", "lld -no-pie"])
def recording(request, workload):
    linker, kind = request.param.split()
    binary = workload("calculator.c", *FLAGS, f"-fuse-ld={linker}", kind)
    data = binary.with_name("perf.data")
    step(data, 60, binary)
    return Recording(binary, data, linker, kind == "-pie")


def test_perf2bolt_accepts_the_export(recording, tmp_path):
    binary, data, linker, pie = recording
    assert branches.mismatching_percent(branches.through_export(binary, data)) < 1

    ours = sorted(pathlib.Path(f"{data}.fdata").read_text().splitlines())
    assert any(line.startswith("1 main ") and " 1 execute/1 0 " in line for line in ours)
    if not (linker == "lld" and pie):  # There, perf2bolt 19 finds no address of the binary.
        branches.tool("perf2bolt", binary, "-p", data, "-o", tmp_path / "theirs")
        assert ours == sorted((tmp_path / "theirs").read_text().splitlines())


def test_llvm_profgen_writes_the_same_bytes(recording, tmp_path):
    binary, data, *_ = recording
    export(data, binary, "llvm-profgen", "-o", tmp_path / "export")
    for name, source in ("ours", "--unsymbolized-profile=export"), ("theirs", f"--perfdata={data}"):
        branches.tool("llvm-profgen", f"--binary={binary}", source, "-o", name, cwd=tmp_path)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()

    calls = calls_of("execute", binary, export(data, binary, "bolt").stdout)
    shown = branches.tool("llvm-profdata", "show", "--sample", tmp_path / "ours")
    assert calls and re.search(rf"Function: execute: \d+, {calls},", shown), shown


def test_create_gcov_writes_the_same_bytes(recording, tmp_path):
    binary, data, linker, _ = recording
    said = export(data, binary, "create-gcov", "-o", tmp_path / "export").stderr
    assert ("link with GNU ld" in said) == (linker == "lld")
    branches.tool("create_gcov", f"--binary={binary}", "--profiler=text", "--profile=export",
                  "--gcov=ours", cwd=tmp_path)
    if linker != "lld":  # There, create_gcov 0.19 makes an empty profile of the perf.data.
        branches.tool("create_gcov", f"--binary={binary}", f"--profile={data}", "--gcov=theirs",
                      cwd=tmp_path)
        assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()

    calls = calls_of("execute", binary, export(data, binary, "bolt").stdout)
    shown = branches.tool("dump_gcov", tmp_path / "ours")
    assert calls and re.search(rf"^execute total:\d+ head:{calls}$", shown, re.M), shown


@pytest.fixture
def two_builds(workload):
    return workload("calculator.c", *FLAGS), workload("calculator.c", *FLAGS, "-DSEED=2")


def test_forty_workers_merge(two_builds, tmp_path):
    binary, data = two_builds[0], tmp_path / "perf.data"
    copy = shutil.copy(binary, tmp_path / "redeployed")
    pids = step(data, 1, *[binary] * 30, *[copy] * 10)

    # What perf reads of each process. In GNU ld's layout, a PIE's offsets are its addresses.
    text = branches.tool("perf", "script", "-i", data, "--show-mmap-events", "-F", "pid,brstack")
    code = {int(pid): [int(number, 16) for number in numbers] for pid, *numbers in re.findall(
        r"MMAP2 (\d+)/.*\[(\w+)\((\w+)\) @ (\w+) .*/(?:calculator|redeployed)$", text, re.M)}
    assert len({code[pid][0] for pid in pids}) == 40

    expected = collections.Counter()
    for pid, stack in re.findall(r"^ *(\d+) +(0x.*)", text, re.M):
        start, size, offset = code[int(pid)]
        for ends in re.findall(r"(0x\w+)/(0x\w+)", stack):
            within = [int(end, 16) - start for end in ends]
            expected[tuple(at + offset if 0 <= at < size else 0 for at in within)] += 1
    assert expected.total() == 40 * DEPTH
    del expected[0, 0]
    assert edges(export(data, build_id(binary), "bolt").stdout) == expected


def test_two_builds_of_one_name_are_never_merged(two_builds, tmp_path):
    data = tmp_path / "perf.data"
    pids = step(data, 4, *two_builds)
    refusal = export(data, "calculator", "bolt", status=2)
    assert not refusal.stdout
    for binary, pid in zip(two_builds, pids):
        assert build_id(binary) in refusal.stderr
        alone = export(data, "calculator", "bolt", "--pid", pid).stdout
        assert export(data, build_id(binary), "bolt").stdout == alone
        assert export(data, binary, "bolt").stdout == alone
        assert 0 < edges(alone).total() <= 4 * DEPTH


@pytest.mark.parametrize("stacks, thin", [(2, True), (80, False)])
def test_a_thin_profile_warns_with_the_figure(two_builds, tmp_path, stacks, thin):
    step(tmp_path / "perf.data", stacks, two_builds[0])
    done = export(tmp_path / "perf.data", two_builds[0], "bolt")
    assert (f"only {edges(done.stdout).total()} taken branches" in done.stderr) == thin
    assert bool(done.stderr) == thin


@pytest.mark.parametrize("form", ["bolt", "llvm-profgen", "create-gcov"])
def test_the_wrong_build_is_an_error(two_builds, tmp_path, form):
    deployed = shutil.copy(two_builds[0], tmp_path / "calculator")
    step(tmp_path / "perf.data", 2, deployed)
    shutil.copy(two_builds[1], deployed)
    for name in deployed, two_builds[1], build_id(two_builds[1]):
        done = export(tmp_path / "perf.data", name, form, status=1)
        assert build_id(two_builds[0]) in done.stderr and not done.stdout
    assert not export(tmp_path / "perf.data", "calculator", form, status=1).stdout


def test_the_manual_leads_from_a_service_to_rebuilt_binaries(tmp_path):
    page = (rig.ROOT / "docs/compilers.md").read_text()
    build, collect, *rebuilds = re.findall(r"```sh\n(.*?)```", page, re.S)
    shutil.copy(rig.WORKLOADS / "calculator.c", tmp_path / "myservice.c")

    def shell(commands, socket=""):
        setup = f"export PATH={rig.BUILD}:$PATH PERFTAP_SOCKET={socket}\n"
        return branches.tool("sh", "-ec", setup + commands, cwd=tmp_path)

    shell(build)
    with branches.fed_daemon(tmp_path) as daemon, branches.unit() as (name, folder):
        with branches.started(tmp_path / "myservice") as service:
            (folder / "cgroup.procs").write_text(str(service.pid))
            collect = (collect.replace("myservice", name).replace("10m", "500ms || true")
                       .replace("/run/perftap/feed.sock", str(tmp_path / "feed")))
            rig.wait_for(lambda: shell(collect) and daemon.settle()
                         and daemon.event("softlbr")["branches"] >= 4000, "enough branches")
        reports = [shell(commands, daemon.socket) for commands in rebuilds]

    assert branches.mismatching_percent(reports[0]) < 1
    assert re.search(r"modified layout of [1-9]", reports[0]), reports[0]
    assert "execute total:" in branches.tool("dump_gcov", "--gcov_version=2",
                                             tmp_path / "myservice.afdo")
    assert "function_entry_count" in shell(
        "clang -O2 -g -fprofile-sample-use=myservice.prof -S -emit-llvm -o - myservice.c")
    for rebuilt in "myservice-bolt", "myservice-llvm":
        assert shell(f"./{rebuilt} 100000") == shell("./myservice 100000")
