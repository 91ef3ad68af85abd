"""Unwinding from stack copies, frame by frame, against the truth, readelf and perf."""

import collections
import os
import platform
import random
import re
import subprocess

import pytest

import rig
from rig import aarch64, programs

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

Frame = collections.namedtuple("Frame", "offset path name")
Sample = collections.namedtuple("Sample", "event tid time whole frames")

# The compiler's start-up files have no unwind rules, and keep no frame pointer.
WITHOUT_RULES = {"_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones",
                 "__do_global_dtors_aux"}


def unwind(recording, *binaries):
    for line in rig.run("test-frames", recording, *binaries).stdout.decode().splitlines():
        head, *frames = (field.split(" ", 2) if i else field.split()
                         for i, field in enumerate(line.split("\t")))
        yield Sample(*map(int, head), [Frame(int(offset, 16), *rest) for offset, *rest in frames])


def with_truth(recording, program):
    """Pairs each sample that has a stack copy with its true frames."""
    samples = list(unwind(recording, program))
    return [(got, true.frames) for got, true in zip(samples[::2], samples[1::2])]


def invents_nothing(frames, truth):
    rest = iter(truth)
    return all(frame in rest for frame in frames)


@pytest.mark.parametrize("compiler, flags, must_see", [
    ("gcc", "-Wl,-z,lazy", {"_dl_fixup", "[vdso]"}),
    ("clang", "-fuse-ld=lld -fno-omit-frame-pointer -fcf-protection -Wl,-z,lazy", {"_dl_fixup"}),
    ("gcc", "-static -fno-asynchronous-unwind-tables -gz", set()),  # From .debug_frame.
], ids=["gcc", "clang-lld", "debug-frame"])
def test_every_instruction(workload, tmp_path, compiler, flags, must_see):
    program = workload("contortions.c", *flags.split(), compiler=compiler)
    rig.run("tests/tools/shadow", tmp_path / "data", program)

    seen = set()
    for got, truth in with_truth(tmp_path / "data", program):
        seen |= {truth[0].name, truth[0].path}
        if WITHOUT_RULES & {frame.name for frame in truth}:
            assert invents_nothing(got.frames, truth)
        else:
            assert got.frames == truth and got.whole
    assert seen >= {"realigned", "on_signal", "compare", "finish"} | must_see


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("command", ["aarch64-linux-gnu-gcc",
                                     "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld"])
def test_every_instruction_on_aarch64(workload, tmp_path, command, frames):
    compiler, *flags = command.split()
    program = workload("contortions.c", *flags, frames, "-ffreestanding", "-nostdlib", "-static",
                       "-fasynchronous-unwind-tables", "-mbranch-protection=standard",
                       compiler=compiler)
    (tmp_path / "data").write_bytes(aarch64.step(program))

    samples = with_truth(tmp_path / "data", program)
    for got, truth in samples:
        assert got.frames == truth and got.whole
    assert {truth[0].name for _, truth in samples} >= {"_start", "realigned", "large_frame", "leaf"}


def table_of(path):
    lines = rig.run("tests/tools/cfi", path).stdout.decode().splitlines()
    return {int(offset, 16): rule for offset, rule in (line.split(" ", 1) for line in lines)}


def readelf_rows(path):
    """Those with a plain rule, in the spelling of tests/tools/cfi.c."""
    numbers = "rax rdx rcx rbx rsi rdi rbp rsp".split()
    text = subprocess.check_output(["readelf", "-wFN", path], text=True)
    text = re.sub(r" \(\w+\)", "", text)
    for end, heading, rows in re.findall(r" FDE .*\.\.(\w+)\n +(LOC.*)\n((?:.+\n)+)", text):
        for row in rows.splitlines():
            rule = dict(zip(heading.split(), row.split()))
            if rule["CFA"] != "exp" and rule["ra"] != "u" and rule["LOC"] < end:
                cfa = re.sub(r"^r[a-z]+", lambda name: f"r{numbers.index(name[0])}", rule["CFA"])
                yield int(rule["LOC"], 16), f"{cfa} {rule['ra']} {rule.get('rbp', 'u')}"


def test_table_equals_readelfs():
    libc = "/lib/x86_64-linux-gnu/libc.so.6"  # Its addresses are its file offsets.
    want, rules, rule = dict(readelf_rows(libc)), table_of(libc), None
    assert len(want) > 10000
    for offset in sorted(want.keys() | rules.keys()):
        rule = rules.get(offset, rule)
        assert rule == want.get(offset, rule), hex(offset)


def test_table_without_section_headers(workload, tmp_path):
    program = workload("contortions.c", "-static", "-Wl,--eh-frame-hdr")
    image = bytearray(program.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    (tmp_path / "bare").write_bytes(image)

    whole, bare = table_of(program), table_of(tmp_path / "bare")
    assert len(whole.items() & bare.items()) > 0.99 * len(whole)  # All but the PLT.


def test_damaged_rules_are_survived(workload, tmp_path):
    program = workload("contortions.c", "-static", "-Wl,--eh-frame-hdr")
    sections = subprocess.check_output(["readelf", "-SW", program], text=True)
    start, size = (int(n, 16) for n in
                   re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups())
    image, tables = program.read_bytes(), set()
    for seed in range(20):
        damaged, chance = bytearray(image), random.Random(seed)
        for at in chance.sample(range(start, start + size), 20 * seed):
            damaged[at] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        offsets = list(table_of(tmp_path / "damaged"))
        assert offsets == sorted(offsets), seed
        tables.add(len(offsets))
    assert len(tables) > 10


def perf_stacks(recording):
    text = subprocess.run(["perf", "script", "-i", recording, "-F", "tid,time,ip,sym,dso", "--ns",
                           "--no-inline"], check=True, capture_output=True, text=True).stdout
    for tid, seconds, lines in re.findall(r"(\d+) +([\d.]+): *\n((?:\t.*\n)+)", text):
        frames = [Frame(int(offset, 16), path, name)
                  for offset, name, path in re.findall(r"\t *(\w+) (.*) \((.*)\)", lines)]
        yield (int(tid), int(seconds.replace(".", ""))), frames


@pytest.mark.parametrize("name", ["redis-server", "python3"])
def test_frames_equal_perfs(root, tmp_path, name):
    recording = tmp_path / "data"
    with programs.PROGRAMS[name](tmp_path) as process:
        with rig.running("perf", "record", "-qN", "-e", "cpu-clock:u", "-F", 1999, "--call-graph",
                         "dwarf", "-o", recording, "-p", process.pid) as perf:
            rig.wait_for(lambda: recording.exists() and os.path.getsize(recording) > 4 << 20)
            perf.terminate()
            perf.wait()

    ours = {(sample.tid, sample.time): sample for sample in unwind(recording)}
    whole = [(ours[key], frames) for key, frames in perf_stacks(recording)
             if frames[-1].name in programs.ROOTS]
    equal = [got for got, want in whole
             if got.whole and [frame[:2] for frame in got.frames] == [frame[:2] for frame in want]]
    print(f"{len(equal)} equal of {len(whole)} that perf unwinds whole, of {len(ours)}")
    assert len(whole) > 200 and len(equal) >= 0.99 * len(whole)
