"""Functions are named from the file that ran, whatever has become of it, and never from another."""

import contextlib
import gzip
import json
import os
import pathlib
import random
import re
import shutil
import signal
import struct
import subprocess

import pytest

import fake
import rig
from rig import cgroups
from rig.cgroups import running

EVENT = "freq=997,levels=user"
STACKS = "freq=499,levels=user,call-graph=auto"
KERNEL = "freq=997,levels=kernel"
LLVM = pathlib.Path("/usr/lib/llvm-19/bin")
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
ENOUGH = 10  # Samples.


def sh(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True,
                          errors="replace", **options).stdout


@pytest.fixture
def daemon(root):
    with cgroups.daemon(EVENT) as started:
        yield started


@pytest.fixture
def build(workload, tmp_path):
    """build("alpha", *flags) is a copy of named.c's program that spins in alpha."""
    def copy(function, *flags, to="program"):
        return pathlib.Path(shutil.copy(workload("named.c", f"-DHOT={function}", *flags),
                                        tmp_path / to))
    return copy


@contextlib.contextmanager
def paused(daemon):
    """What happens in the block is over before the daemon looks."""
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def run_briefly(*command, **options):
    with running(*command, "0.05", **options) as process:
        assert process.wait() == 0
    return process


def rows(daemon, **query):
    """Waits for enough samples."""
    return rig.wait_for(lambda: (got := daemon.profile(limit=0, **query))["samples"] >= ENOUGH
                        and got["rows"], f"samples of {query}")


def hottest(daemon, process, **query):
    return rows(daemon, pid=process.pid, **{"object": "program", **query})[0]["symbol"]


def symbols(daemon, **query):
    return {row["symbol"] for row in daemon.profile(limit=0, **query)["rows"]}


def wait_for_symbol(daemon, pattern, **query):
    rig.wait_for(lambda: any(re.fullmatch(pattern, symbol) for symbol in symbols(daemon, **query)),
                 pattern)


def is_nameless(symbol):
    return re.fullmatch(r"program\+0x[0-9a-f]+", symbol)


def build_id(path):
    return re.search(r"Build ID: (\w+)", sh("readelf", "-n", path))[1]


def file_offset(program, function):
    return int(re.search(rf"<{function}> \(File Offset: (\w+)\)",
                         sh("objdump", "-F", f"--disassemble={function}", program))[1], 16)


def cpu_ticks(process):
    return int(pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11])


def wait_until_spinning(process):
    rig.wait_for(lambda: cpu_ticks(process) >= 3, "the program to run")


def resident_bytes(daemon):
    status = pathlib.Path(f"/proc/{daemon.process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


both_claims = pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])


@both_claims
def test_a_program_that_is_already_gone(daemon, build, flag):
    program = build("alpha", flag)
    with paused(daemon):
        process = run_briefly(program)
    assert hottest(daemon, process) == "alpha"


@both_claims
def test_a_program_that_is_deleted_while_it_runs(daemon, build, flag):
    program = build("alpha", flag)
    with contextlib.ExitStack() as stack:
        with paused(daemon):
            process = stack.enter_context(running(program))
            wait_until_spinning(process)
            program.unlink()
        assert hottest(daemon, process) == "alpha"


@both_claims
def test_a_program_that_is_replaced_while_it_runs(daemon, build, flag):
    program, other = build("alpha", flag), build("beta", flag, to="other")
    with contextlib.ExitStack() as stack:
        with paused(daemon):
            old = stack.enter_context(running(program))
            wait_until_spinning(old)
            other.rename(program)
        new = stack.enter_context(running(program))
        assert (hottest(daemon, old), hottest(daemon, new)) == ("alpha", "beta")


@both_claims
def test_a_file_that_is_written_over_in_place(daemon, build, flag):
    first = run_briefly(build("alpha", flag))
    assert hottest(daemon, first) == "alpha"
    with paused(daemon):
        unseen = run_briefly(build("beta", flag))
        last = run_briefly(build("delta", flag))
    assert hottest(daemon, last) == "delta"
    assert is_nameless(hottest(daemon, unseen))
    assert hottest(daemon, first) == "alpha"


@both_claims
def test_a_container_with_its_own_file_at_that_path(daemon, build, tmp_path, flag):
    (tmp_path / "inside").mkdir()
    (tmp_path / "bin").mkdir()
    program = build("outside", flag, to="bin/program")
    build("inside", flag, to="inside/program")
    build("brief", flag, to="inside/brief")
    script = f"mount --bind {tmp_path}/inside {tmp_path}/bin && exec {program}"
    with running(program) as host, running("unshare", "-m", "sh", "-c", script) as guest:
        assert (hottest(daemon, host), hottest(daemon, guest)) == ("outside", "inside")
        with paused(daemon):
            brief = run_briefly("nsenter", "-m", "-t", guest.pid, tmp_path / "bin/brief")
        assert hottest(daemon, brief, object="brief") == "brief"


@both_claims
def test_a_brief_program_in_a_container_that_was_never_sampled(root, build, tmp_path, flag):
    for name in "lower", "upper", "work", "merged":
        (tmp_path / name).mkdir()
    build("alpha", flag, to="lower/program")
    script = ("mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged && "
              "echo && exec sleep infinity")
    with cgroups.made(cgroups.OWN), cgroups.made(cgroups.OWN / "container") as container, \
            running("unshare", "-m", "sh", "-c", script, inside=container, cwd=tmp_path,
                    stdout=subprocess.PIPE) as init:
        assert init.stdout.readline()
        with cgroups.daemon(EVENT) as daemon:
            with paused(daemon):
                process = run_briefly("nsenter", "-m", "-t", init.pid, tmp_path / "merged/program",
                                      inside=container)
            assert hottest(daemon, process) == "alpha"


def opener_waits_for_fuse(daemon):
    places = sh("ps", "-L", "-o", "comm=,wchan:40=", "--ppid", daemon.process.pid)
    return re.search("fuse|request_wait_answer", places)


def test_a_file_system_that_hangs(daemon, build, tmp_path):
    for name in "real", "fuse":
        (tmp_path / name).mkdir()
    build("alpha", to="real/program")
    # Attributes are never cached, so every look at the file has to ask bindfs.
    with running("unshare", "-m", "bindfs", "-f", "-o", "attr_timeout=0", tmp_path / "real",
                 tmp_path / "fuse") as server, contextlib.ExitStack() as stack:
        rig.wait_for(pathlib.Path(f"/proc/{server.pid}/root/{tmp_path}/fuse/program").exists)
        with paused(daemon):
            stuck = stack.enter_context(running("nsenter", "-m", "-t", server.pid,
                                                tmp_path / "fuse/program"))
            wait_until_spinning(stuck)
            server.send_signal(signal.SIGSTOP)
            stack.callback(server.kill)
        rig.wait_for(lambda: opener_waits_for_fuse(daemon))
        assert hottest(daemon, run_briefly(build("beta"))) == "beta"
        assert daemon.stop() == 0


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_linkers_and_their_plt_entries(daemon, build, workload, linker):
    flag = f"-fuse-ld={linker}"
    program = build("alpha", flag)
    address = int(re.search(r"(\w+) t alpha", sh("nm", program))[1], 16)
    assert (address == file_offset(program, "alpha")) == (linker == "bfd")
    with running(program) as process:
        assert hottest(daemon, process) == "alpha"
    for flags in [(), ("-fcf-protection", "-Wl,-z,now", "-no-pie")]:
        got = rig.perftap_json("report", "-e", "page-faults/period=1,levels=user/", "--",
                               workload("plt_faults.c", flag, "-fno-builtin", *flags))
        assert {row["symbol"]: row["samples"] for row in got["rows"]}["labs@plt"] >= 20


def test_the_vdso(daemon, workload):
    with running(workload("stubs.c", "-fno-builtin")) as process:
        wait_for_symbol(daemon, "(__vdso_)?time", pid=process.pid, object="[vdso]")


def test_a_program_rewritten_by_bolt(root, workload, tmp_path):
    original = workload("split.c", "-Wl,--emit-relocs", "-fno-reorder-blocks-and-partition")
    program = tmp_path / "program"
    # Only heavy's first instruction looks hot, so its loop goes to a cold part.
    (tmp_path / "fdata").write_text("no_lbr\n1 heavy/1 0 1000\n1 left/1 0 1000\n")
    sh(LLVM / "llvm-bolt", original, "-o", program, f"--data={tmp_path}/fdata",
       "--split-functions", "--split-strategy=all", "--reorder-blocks=ext-tsp")
    assert sh("readelf", "-lW", program).count("R E") == 2
    with cgroups.daemon(STACKS) as daemon, running(program) as process:
        wait_for_symbol(daemon, r"heavy\.cold.*", pid=process.pid)
        wait_for_symbol(daemon, "light.*", pid=process.pid)
        stacks = [row["stack"] for row in rows(daemon, pid=process.pid, view="stacks")]
    for leaf, caller in [("heavy", "left"), ("light", "right")]:
        ours = [stack for stack in stacks if stack[-1].startswith(leaf)]
        assert ours and all(stack[0] == "_start" and stack[-2].startswith(caller)
                            for stack in ours), ours


def split_off_debug_file(program, debug):
    sh("objcopy", "--only-keep-debug", program, debug)
    sh("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


@both_claims
def test_debuglink(daemon, build, tmp_path, flag):
    (tmp_path / ".debug").mkdir()
    program = build("alpha", flag)
    split_off_debug_file(program, tmp_path / ".debug/program.debug")
    assert hottest(daemon, run_briefly(program)) == "alpha"


@both_claims
def test_a_debug_file_of_another_build_is_ignored(daemon, build, tmp_path, flag):
    program = build("alpha", flag)
    offset = file_offset(program, "alpha")
    split_off_debug_file(program, tmp_path / "program.debug")
    sh("objcopy", "--only-keep-debug", build("beta", flag, to="other"), tmp_path / "program.debug")
    assert hottest(daemon, run_briefly(program)) == f"program+{offset:#x}"


def test_a_debug_file_by_build_id(daemon, build, tmp_path):
    program = build("alpha")
    name = build_id(program)
    (tmp_path / f"debug/.build-id/{name[:2]}").mkdir(parents=True)
    sh("objcopy", "--only-keep-debug", program,
       tmp_path / f"debug/.build-id/{name[:2]}/{name[2:]}.debug")
    sh("strip", program)
    script = f"mount --bind {tmp_path}/debug /usr/lib/debug && exec {program}"
    with running("unshare", "-m", "sh", "-c", script) as process:
        assert hottest(daemon, process) == "alpha"


def test_gnu_debugdata(daemon, build, tmp_path):
    program = build("alpha")
    sh("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    sh("xz", tmp_path / "mini")
    sh("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    assert hottest(daemon, run_briefly(program)) == "alpha"


@pytest.mark.parametrize("symbol, want", [
    (b"_ZN4shop4CartIiE3addEi", "shop::Cart<int>::add"),
    (b"_ZN4shop4cart3add17h0123456789abcdefE", "shop::cart::add"),
    (b"a;b\"<i>\\\xff\n'", "a;b\"<i>\\\ufffd\n'"),
])
def test_odd_names_in_every_format(daemon, build, symbol, want):
    program = build("alpha")
    sh("objcopy", "--redefine-sym", os.fsdecode(b"alpha=" + symbol), program)
    process = run_briefly(program)
    assert hottest(daemon, process) == want

    def get(format):
        return daemon.get("/v1/profile", pid=process.pid, object="program", format=format)

    assert want in {json.loads(line).get("symbol") for line in get("rows").splitlines()}
    assert want.replace("\n", "\ufffd").encode() in gzip.decompress(get("pprof"))
    for line in get("folded").decode().splitlines():
        assert re.fullmatch(r"program;[^;]+ \d+", line)


def test_a_program_that_carries_the_build_id_of_libc(root, build, workload, tmp_path):
    victim = workload("stubs.c", "-fno-builtin")
    libc = re.search(r"libc\.so\.6 => (\S+)", sh("ldd", victim))[1]
    forger = build("forged", "-static", f"-Wl,--build-id=0x{build_id(libc)}")
    os.chown(forger, 65534, 65534)
    script = f"mount --bind {forger} {libc} && exec {libc}"  # It takes the path too.
    with cgroups.daemon(STACKS) as daemon:
        with running("unshare", "-m", "sh", "-c", script) as process:
            wait_for_symbol(daemon, "forged", pid=process.pid)
        with running(victim) as process:
            wait_for_symbol(daemon, "labs", pid=process.pid)
            stacks = [row["stack"] for row in rows(daemon, pid=process.pid, view="stacks")]
    assert ["_start", "__libc_start_main", "__libc_start_call_main", "main", "labs"] in stacks


@contextlib.contextmanager
def jit(workload, *prefix):
    with running(*prefix, workload("jit.c"), stdin=subprocess.PIPE, bufsize=0) as process:
        process.map = pathlib.Path(f"/tmp/perf-{process.pid}.map")
        try:
            yield process
        finally:
            process.map.unlink(missing_ok=True)


def bytes_read(daemon):
    return int(pathlib.Path(f"/proc/{daemon.process.pid}/io").read_text().split()[1])


@pytest.mark.resident
def test_a_jit_map_of_hundreds_of_megabytes(root, workload):
    size = 200 << 20
    with cgroups.daemon(EVENT, env={"ASAN_OPTIONS": "quarantine_size_mb=1"}) as daemon, \
            jit(workload) as process:
        process.stdin.write(b"first\n")
        wait_for_symbol(daemon, "first", pid=process.pid)
        before = resident_bytes(daemon)
        with paused(daemon), open(process.map, "ab") as lines:
            lines.writelines(b"%x 10 %0980d\n" % (16 * i, i) for i in range(size // 990))
        process.stdin.write(b"second\n")
        wait_for_symbol(daemon, "second", pid=process.pid)
        read = bytes_read(daemon)
        process.stdin.write(b"third\n")
        wait_for_symbol(daemon, "third", pid=process.pid)
        assert {"first", "second"} <= symbols(daemon, pid=process.pid)
        assert read > 0.9 * size and bytes_read(daemon) - read < size / 10
        assert resident_bytes(daemon) - before < size / 3


def test_a_jit_map_that_is_written_anew(daemon, workload):
    """As Java's is, at each jcmd Compiler.perfmap."""
    with jit(workload) as process:
        process.stdin.write(b"old\n")
        wait_for_symbol(daemon, "old", pid=process.pid)
        with paused(daemon):
            process.map.write_text(process.map.read_text().replace("old", "new and longer"))
        wait_for_symbol(daemon, "new and longer", pid=process.pid)


def test_a_jit_in_its_own_namespaces(daemon, workload, tmp_path):
    script = 'exec 9<"$0" && mount -t tmpfs none /tmp && exec "$@" /dev/fd/9'
    with running("unshare", "-mpf", "sh", "-c", script, workload("jit.c"), *AS_NOBODY,
                 stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"in a container\n")
        wait_for_symbol(daemon, "in a container")


def test_a_jit_map_that_a_stranger_owns_is_ignored(daemon, workload):
    with jit(workload) as process:
        with paused(daemon):
            rig.wait_for(process.map.exists)
            os.chown(process.map, 65534, 65534)
            process.stdin.write(b"planted\n")
        rows(daemon, pid=process.pid, object="[anon]")
        assert "planted" not in symbols(daemon, pid=process.pid)
        os.chown(process.map, 0, 0)
        wait_for_symbol(daemon, "planted", pid=process.pid)


def test_branches_in_jit_code_keep_the_names_of_their_time():
    code = 0x7f0000000000
    branches = [(code + 0x18, code + 0x40, 0), (code + 8, code + 0x10, 0)]

    def ends(view="branches", first="from", second="to"):
        return {(row[first]["symbol"], row[first]["offset"], row[second]["symbol"])
                for row in daemon.profile(view=view)["rows"]}

    def is_sampled(name):
        kernel.deliver(*kernel.events(), fake.Sample(code, process.pid, branches=branches))
        return (name, "0x8", name) in ends()

    with fake.Kernel("skylake", cpus=[0]) as kernel, rig.running("sleep", "infinity") as process, \
            kernel.daemon("--window", "100ms", "-e", "cycles/branch-type=any/") as daemon, \
            open(f"/tmp/perf-{process.pid}.map", "w") as lines, contextlib.ExitStack() as stack:
        stack.callback(os.unlink, lines.name)
        kernel.sideband(0, fake.abi.MMAP2, fake.abi.MISC_USER, struct.pack(
            "IIQQ40x", process.pid, process.pid, code, 4096) + fake.abi.padded("//anon"))
        for name, size in ("early", 0x20), ("late", 0x80):
            print(f"{code + 4:x} {size:x} {name}", file=lines, flush=True)
            rig.wait_for(lambda: is_sampled(name), name)
        assert ends() >= {("early", "0x8", "early"), ("early", "0x18", None),
                          ("late", "0x8", "late"), ("late", "0x18", "late")}
        assert ends("blocks", "start", "end") >= {("early", "0x10", "early"),
                                                  ("late", "0x10", "late")}


def test_the_kernel_and_a_bpf_program(root, workload):
    name = r"bpf_prog_\w+_count_down(_\[k\])?"
    with cgroups.daemon(KERNEL) as daemon:
        with running("cat", "/dev/urandom", stdout=subprocess.DEVNULL) as process:
            wait_for_symbol(daemon, r".*(chacha|random).*", pid=process.pid)
        with running(workload("bpf_spin.c")) as process:
            wait_for_symbol(daemon, name, pid=process.pid)
            with cgroups.daemon(KERNEL) as later:  # It finds the program in kallsyms.
                wait_for_symbol(later, name, pid=process.pid)


@pytest.mark.resident
def test_an_executable_of_a_gigabyte(root, build, tmp_path):
    # The code lies behind the bulk, which is a hole in the file.
    program = build("alpha", "-no-pie")
    with open(program, "r+b") as file:
        image = bytearray(file.read())
        headers, count = int.from_bytes(image[32:40], "little"), image[56]
        sections, n_sections = int.from_bytes(image[40:48], "little"), image[60]
        places = [40, *range(headers + 8, headers + 56 * count, 56),
                  *range(sections + 64 + 24, sections + 64 * n_sections, 64)]
        for at in places:
            image[at:at + 8] = (int.from_bytes(image[at:at + 8], "little") + (1 << 30)).to_bytes(
                8, "little")
        image[32:40] = (headers + (1 << 30)).to_bytes(8, "little")
        file.seek(0)
        file.write(image[:64])
        file.seek(1 << 30)
        file.write(image)
    with cgroups.daemon(STACKS, env={"ASAN_OPTIONS": "quarantine_size_mb=1"}) as daemon:
        daemon.settle()
        before = resident_bytes(daemon)
        with running(program) as process:
            stack = rows(daemon, pid=process.pid, object="program", view="stacks")[0]["stack"]
        assert (stack[0], stack[-1]) == ("_start", "alpha")
        assert resident_bytes(daemon) - before < 32 << 20
        assert daemon.status()["lost"] == 0


def test_damaged_files_never_stop_the_daemon(root, workload, tmp_path):
    seed = int(os.environ.get("PERFTAP_SEED", random.getrandbits(32)))
    print(f"PERFTAP_SEED={seed}")
    chance = random.Random(seed)
    mapper = workload("mapper.c")
    whole, offset = mapper.read_bytes(), file_offset(mapper, "count_down")
    identity = whole.index(bytes.fromhex(build_id(mapper)))
    copies = [tmp_path / f"copy{i}" for i in range(24)]
    for i, copy in enumerate(copies):
        image = bytearray(whole)
        image[identity] ^= i + 1  # Or they would share their tables.
        if i % 4 == 1:
            del image[chance.randrange(offset + 64, len(image)):]
        for _ in range(0 if i < 2 else 16 * i):
            image[chance.randrange(len(image))] = chance.choice([0, 255, chance.getrandbits(8)])
        image[offset:offset + 64] = whole[offset:offset + 64]
        copy.write_bytes(image)
    with cgroups.daemon(STACKS) as daemon, running(mapper, offset, *copies) as process:
        rig.wait_for(lambda: {str(copy) for copy in copies} <= {
            row["object"] for row in daemon.profile(pid=process.pid, limit=0)["rows"]})
        assert "count_down" in symbols(daemon, pid=process.pid, object="copy0")
        assert "count_down" in symbols(daemon, pid=process.pid, inline=1)


@pytest.fixture
def faulty(root, tmp_path):
    """A daemon whose next indexer stops, once the file `trap` exists. It leaves its pid there."""
    for name in "perftapd", "perftap-opener":
        shutil.copy(rig.BUILD / name, tmp_path)
    (tmp_path / "perftap-indexer").write_text(
        f"#!/bin/sh\nif mv {tmp_path}/trap {tmp_path}/sprung 2>/dev/null; then\n"
        f"echo $$ >{tmp_path}/sprung; kill -STOP $$; fi\nexec {rig.BUILD}/perftap-indexer\n")
    (tmp_path / "perftap-indexer").chmod(0o755)
    return tmp_path


def test_an_indexer_that_hangs_and_is_killed(faulty, build):
    # A uprobe's samples come from these two programs alone, so the trap catches the first.
    stuck, fine = build("alpha", to="stuck"), build("beta", to="fine")
    (faulty / "config").write_text(f"[event stuck]\nsource = uprobe:{stuck}:alpha\n"
                                   f"[event fine]\nsource = uprobe:{fine}:beta\n")
    (faulty / "trap").touch()
    with rig.Daemon("--window", "100ms", "-c", faulty / "config",
                    program=faulty / "perftapd") as daemon, rig.running(stuck):
        indexer = int(rig.wait_for(lambda: (faulty / "sprung").exists()
                                   and (faulty / "sprung").read_text()))
        with rig.running(fine):
            wait_for_symbol(daemon, "beta", event="fine")
        assert daemon.status()["held"]
        os.kill(indexer, signal.SIGKILL)
        wait_for_symbol(daemon, r"stuck\+0x.*", event="stuck")
        assert f"no names for {stuck}: the indexer crashed or was killed" in daemon.log


def line_of(text):
    lines = (rig.WORKLOADS / "named.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("compiler, separate", [("gcc", False), ("clang", False), ("gcc", True)])
def test_inlined_functions(daemon, workload, tmp_path, compiler, separate):
    program = shutil.copy(workload("named.c", "-DHOT=alpha", compiler=compiler),
                          tmp_path / "program")
    if separate:
        split_off_debug_file(program, tmp_path / "program.debug")
    process = run_briefly(program)
    assert hottest(daemon, process) == "alpha"
    assert hottest(daemon, process, inline=1) == "square_often"
    row = rows(daemon, pid=process.pid, object="program", view="stacks", inline=1)[0]
    assert row["stack"] == ["alpha", "square_often"]
    assert row["files"] == [str(rig.WORKLOADS / "named.c")] * 2
    assert row["lines"][0] == line_of("= square_often")
    assert row["lines"][1] in (line_of("for (long"), line_of("value * value"))


def record(tmp_path, *command, options=()):
    """perf's cache is a folder of the test's own."""
    sh("perf", "--buildid-dir", tmp_path / "cache", "record", "-q", "--no-bpf-event", "-e",
       "cpu-clock", *options, "-o", tmp_path / "perf.data", *command)


def report(tmp_path, *args, cache="none"):
    got = rig.perftap_json("report", "-i", tmp_path / "perf.data", *args,
                           env={**os.environ, "PERF_BUILDID_DIR": str(tmp_path / cache)})
    return [row["symbol"] for row in got["rows"]]


def test_where_the_binaries_of_a_recording_come_from(root, build, tmp_path):
    program = build("alpha")
    record(tmp_path, program, "0.05")
    assert report(tmp_path)[0] == "alpha"

    (tmp_path / "kept").mkdir()
    program.rename(tmp_path / "kept/renamed")
    build("beta")
    assert is_nameless(report(tmp_path)[0])
    assert is_nameless(report(tmp_path, "--symbols", program)[0])
    assert report(tmp_path, cache="cache")[0] == "alpha"
    assert report(tmp_path, "--symbols", tmp_path / "kept")[0] == "alpha"
    assert report(tmp_path, "--symbols", tmp_path / "kept/renamed")[0] == "alpha"
    wrong = rig.run("perftap", "report", "-i", tmp_path / "perf.data", "--symbols",
                    tmp_path / "nothing", status=2)
    assert "nothing: No such file" in wrong.stderr


def test_a_recording_is_named_only_from_its_own_kernel(root, tmp_path):
    record(tmp_path, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=20", "status=none")
    for cache in "none", "cache":
        assert re.search("chacha|random", " ".join(report(tmp_path, cache=cache)))

    data = tmp_path / "perf.data"
    running = bytes.fromhex(sh("perf", "buildid-list", "-k").strip())
    data.write_bytes(data.read_bytes().replace(running, running[::-1]))
    names = report(tmp_path, "--object", "[kernel]", cache="cache")
    assert names and all(name.startswith("[kernel]") for name in names), names

    (tmp_path / "vmlinux.s").write_text(".globl _text\n_text: .type everything, @function\n"
                                        "everything: nop\n.size everything, 1 << 30\n")
    sh("gcc", "-nostdlib", "-static", f"-Wl,-e_text,--build-id=0x{running[::-1].hex()}",
       "-o", tmp_path / "vmlinux", tmp_path / "vmlinux.s")
    assert report(tmp_path, "--symbols", tmp_path / "vmlinux")[0].startswith("everything")


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "i686-linux-gnu"])
def test_a_library_of_another_architecture(tmp_path, target):
    (tmp_path / "lib.c").write_text("int far(int); int near(int n) { return far(n) * far(n + 1); }")
    sh("clang", f"--target={target}", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld",
       "-Wl,--build-id", "-o", tmp_path / "lib.so", tmp_path / "lib.c")
    rig.run("tests/tools/synth", "--samples=10", "--elf", tmp_path / "lib.so",
            tmp_path / "perf.data")
    assert report(tmp_path) == ["near"]
