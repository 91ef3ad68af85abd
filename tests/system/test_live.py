"""The live source and the opener, against the real kernel."""

import contextlib
import json
import os
import pathlib
import random
import re
import resource
import select
import shutil
import signal
import subprocess
import tempfile

import pytest

import rig
from rig.stress import frozen

pytestmark = pytest.mark.usefixtures("root")

TRACEPOINT = "syscalls:sys_enter_sched_rr_get_interval"
FRAMES = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
ON_CPU_0 = ["taskset", "-c", "0"]
KIB = 1024


def write_config(path, daemon=None, **events):
    sections = {"daemon": {"window": "100ms", **(daemon or {})}}
    sections.update((f"event {name}", keys) for name, keys in events.items())
    path.write_text("".join(
        f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
        for name, keys in sections.items()))
    return path


@pytest.fixture
def start(tmp_path):
    """start(daemon keys, NAME=event keys, ...) is a daemon with that config."""
    def make(daemon=None, prefix=(), **events):
        return rig.Daemon("-c", write_config(tmp_path / "conf", daemon, **events),
                          prefix=[*rig.WITH_TRACEFS, *prefix])
    return make


class Hits:
    """Fires a tracepoint, a uprobe and a breakpoint a known number of times."""

    def __init__(self, program, cgroup):
        self.program, self.prefix = program, inside(cgroup)
        self.address = hex(0x100000000 + 4096 * random.randrange(1 << 20))
        self.tracepoint = {"source": TRACEPOINT, "cgroup": f"/{cgroup.name}"}  # Others fire it too.
        self.uprobe = {"source": f"uprobe:{program}:probed"}
        self.breakpoint = {"source": f"mem:{self.address}:w"}

    def fire(self, count, prefix=()):
        subprocess.run([*self.prefix, *prefix, self.program, self.address], check=True,
                       input=f"{count}\n".encode(), stdout=subprocess.DEVNULL)


@pytest.fixture
def hits(workload, cgroup):
    return Hits(workload("hits.c", *FRAMES), cgroup)


@pytest.fixture
def cgroup():
    root = pathlib.Path("/sys/fs/cgroup")
    root = root if (root / "cgroup.controllers").exists() else root / "unified"
    path = pathlib.Path(tempfile.mkdtemp(prefix="perftap-test-", dir=root))
    yield path
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


def inside(cgroup):
    return ["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', cgroup]


def proc_status(pid):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def threads_of(pid):
    return [f"{pid}/task/{tid}" for tid in os.listdir(f"/proc/{pid}/task")]


def opener_of(daemon):
    pid = daemon.process.pid
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(child) for child in children if proc_status(child)["Name"] == "perftap-opener")


def event_descriptors(daemon):
    found = set()
    for link in pathlib.Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link) == "anon_inode:[perf_event]":
                found.add(link.name)
    return found


def ring_sizes(daemon):
    maps = pathlib.Path(f"/proc/{daemon.process.pid}/maps").read_text()
    return [int(end, 16) - int(start, 16) - os.sysconf("SC_PAGESIZE")
            for start, end in re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M)]


@contextlib.contextmanager
def left_behind(daemon):
    with frozen(daemon.process.pid):
        yield
    daemon.settle()  # The windows that it missed seal at once, and must not pass for new ones.


def little_locked_memory():
    """Beside this limit, a user may lock 516 KiB a CPU."""
    return ["setpriv", "--bounding-set=-ipc_lock",
            "prlimit", f"--memlock={os.cpu_count() * 300 * KIB}"]


def counts(daemon):
    """The samples and drops of each event that is not stopped."""
    return {event["name"]: (event["samples"], event["lost"]) for event in daemon.settle()["events"]
            if event["state"] != "stopped"}


def reload(daemon, says="reloaded the config"):
    before = daemon.log.count(says)
    daemon.process.send_signal(signal.SIGHUP)
    rig.wait_for(lambda: daemon.log.count(says) > before, says)


def test_four_kinds_of_event_share_a_ring_and_account_for_every_hit(start, hits, cgroup):
    exact = ("tracepoint", "uprobe", "breakpoint")
    with start({"ring-size": "256K"},
               timer={"source": "cpu-clock", "period": 99000, "call-graph": "fp",
                      "cgroup": f"/{cgroup.name}"},
               tracepoint=hits.tracepoint,
               uprobe={**hits.uprobe, "call-graph": "dwarf", "stack-size": 512},
               breakpoint={**hits.breakpoint, "call-graph": "fp"}) as daemon:
        assert len({tuple(event["sample_type"]) for event in daemon.status()["events"]}) == 4
        assert ring_sizes(daemon) == [256 * KIB] * os.cpu_count()

        hits.fire(3000)
        first = counts(daemon)
        assert [sum(first[name]) for name in exact] == [3000] * 3
        assert all(samples for samples, _ in first.values())
        rows = daemon.profile(event="uprobe")["rows"]
        assert [row["symbol"] for row in rows if row["samples"]] == ["probed"]

        with left_behind(daemon):
            hits.fire(5000)
        second = counts(daemon)
        assert [sum(second[name]) for name in exact] == [8000] * 3
        assert all(second[name][1] > first[name][1] for name in exact)
        assert daemon.status()["malformed"] == 0


def test_a_split_of_75_to_25_is_found_under_the_right_callers(start, workload, cgroup):
    # It runs before the daemon does, so its mappings come from the scan.
    with rig.running(*inside(cgroup), workload("split.c", *FRAMES)) as split, \
            start(cpu={"source": "cpu-clock", "freq": 3989, "call-graph": "fp",
                       "cgroup": f"/{cgroup.name}"}) as daemon:
        rig.wait_for(lambda: daemon.profile(view="totals", pid=split.pid)["samples"] > 4000)
        profile = daemon.profile(view="stacks", pid=split.pid, limit=0)

    def share(*frames):
        return sum(row["weight"] for row in profile["rows"]
                   if ";".join(frames) in ";".join(row["stack"])) / profile["weight"]

    assert share("main", "left", "heavy") == pytest.approx(0.75, abs=0.03)
    assert share("main", "right", "light") == pytest.approx(0.25, abs=0.03)
    assert share("left", "light") == share("right", "heavy") == 0


def test_mappings_that_were_dropped_are_recovered(start, hits):
    with start({"ring-size": "64K"}, uprobe=hits.uprobe) as daemon, contextlib.ExitStack() as stack:
        def fire(count):
            late.stdin.write(f"{count}\n".encode())
            assert int(late.stdout.readline()) == count

        with left_behind(daemon):
            hits.fire(3000, ON_CPU_0)
            late = stack.enter_context(rig.running(
                *ON_CPU_0, hits.program, hits.address, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, bufsize=0))
            fire(0)
        status = daemon.settle()
        samples, lost = counts(daemon)["uprobe"]
        assert samples + lost == 3000
        assert status["lost"] > lost, "the records of the late program were dropped too"

        def named():
            fire(1)
            rows = daemon.profile(pid=late.pid, comm="hits")["rows"]
            return any(row["symbol"] == "probed" for row in rows)

        rig.wait_for(named)


def test_a_scan_that_is_stuck_does_not_hold_up_the_reader(start, hits):
    with start({"ring-size": "64K"}, tracepoint=hits.tracepoint) as daemon:
        with frozen(opener_of(daemon)):
            with frozen(daemon.process.pid):
                hits.fire(5000, ON_CPU_0)  # Its EXIT is dropped, which calls for a scan.
            rig.wait_for(lambda: (now := daemon.status())["lost"] > now["events"][0]["lost"])
            seq = daemon.status()["seq"]
            rig.wait_for(lambda: daemon.status()["seq"] > seq + 3)
        assert sum(counts(daemon)["tracepoint"]) == 5000


def test_a_scan_with_no_descriptor_to_spare_is_not_the_end(start, hits):
    with start({"ring-size": "64K"}, tracepoint=hits.tracepoint) as daemon:
        pid = daemon.process.pid
        with frozen(pid):
            hits.fire(5000, ON_CPU_0)
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            free = min(set(range(1000)) - set(map(int, os.listdir(f"/proc/{pid}/fd"))))
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(free, 8), limits[1]))
        rig.wait_for(lambda: "until /proc can be scanned" in daemon.log)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert sum(counts(daemon)["tracepoint"]) == 5000


def test_stopping_hands_over_everything(start, hits):
    with start({"window": "1m", "ring-size": "1M"}, tracepoint=hits.tracepoint) as daemon:
        lines = daemon.stream(view="totals")
        hits.fire(100)  # Too few to wake the reader.
        assert daemon.stop() == 0
        assert sum(line["samples"] for line in lines) == 100


def test_only_the_opener_holds_capabilities(start):
    with start(cpu={"source": "cpu-clock"}) as daemon:
        for thread in threads_of(daemon.process.pid):
            status = proc_status(thread)
            assert not any(int(status[key], 16)
                           for key in ("CapPrm", "CapEff", "CapInh", "CapAmb", "CapBnd"))
            assert status["NoNewPrivs"] == "1"
        assert int(proc_status(opener_of(daemon))["CapEff"], 16)


def test_the_death_of_the_opener_is_a_clear_error(start):
    daemon = start(cpu={"source": "cpu-clock"}).__enter__()
    with daemon.folder:
        os.kill(opener_of(daemon), signal.SIGKILL)
        assert daemon.process.wait(rig.PATIENCE) == 1
        assert "perftap-opener was killed by signal 9" in daemon.log
        rig.check_sanitizers(daemon.log)


def test_the_opener_dies_with_the_daemon_and_not_before(start):
    daemon = start(cpu={"source": "cpu-clock"}).__enter__()
    with daemon.folder:
        opener = opener_of(daemon)
        os.kill(opener, signal.SIGTERM)
        reload(daemon)

        with open(os.pidfd_open(opener), "rb") as end:
            os.kill(opener, signal.SIGSTOP)  # It cannot see its socket close.
            daemon.process.kill()
            daemon.process.wait()
            assert select.select([end], [], [], rig.PATIENCE)[0]


def test_rings_follow_the_rate_and_shrink_to_the_locked_memory(start, hits):
    with start(cpu={"source": "cpu-clock", "freq": 49, "call-graph": "auto"}) as daemon:
        assert set(ring_sizes(daemon)) == {512 * KIB}

    with start(prefix=little_locked_memory(), tracepoint=hits.tracepoint) as daemon:
        assert set(ring_sizes(daemon)) in ({256 * KIB}, {512 * KIB})
        assert daemon.log.count("locked memory is short") == 1
        assert "LimitMEMLOCK=" in daemon.log
        hits.fire(1000)
        assert counts(daemon)["tracepoint"] == (1000, 0)


def test_an_event_keeps_to_its_cgroup_and_its_cpus(start, hits, cgroup):
    if os.cpu_count() < 2:
        pytest.skip("needs two CPUs")
    (cgroup / "part").mkdir()
    with start(all=hits.uprobe, second={**hits.uprobe, "cpus": 1},
               inside={**hits.uprobe, "cgroup": f"/{cgroup.name}/part"}) as daemon:
        hits.fire(1, ON_CPU_0)
        hits.fire(20, ["taskset", "-c", "1"])
        hits.fire(300, [*inside(cgroup / "part"), *ON_CPU_0])
        assert counts(daemon) == {"all": (321, 0), "second": (20, 0), "inside": (300, 0)}

        # The cgroup is older than the daemon, so its path comes from the scan.
        rows = daemon.profile(event="all", view="totals", by="cgroup")["rows"]
        assert (rows[0]["cgroup"], rows[0]["samples"]) == (f"/{cgroup.name}/part", 300)


def test_an_event_follows_a_cgroup_that_is_made_anew(start, hits, cgroup):
    service = cgroup / "a.slice/a.service"
    event = {**hits.uprobe, "cgroup": f"/{cgroup.name}/a.slice/a.service"}

    def is_sampled():
        before = counts(daemon)["probe"][0]
        hits.fire(1)
        hits.fire(20, inside(service))
        return counts(daemon)["probe"] == (before + 20, 0)

    with start(cpu={"source": "cpu-clock"}, probe={**event, "optional": "yes"}) as daemon:
        assert "cannot open the cgroup" in daemon.event("probe")["reason"]
        others = event_descriptors(daemon)
        for _ in "start", "restart":
            service.mkdir(parents=True)
            rig.wait_for(is_sampled)
            service.rmdir()
            service.parent.rmdir()
        reload(daemon)
        assert daemon.settle()["events"][1]["state"] == "running"
        assert len(event_descriptors(daemon)) == len(others) + os.cpu_count()


def test_in_a_container_old_and_new_cgroups_have_its_own_paths(start, hits, cgroup):
    remount = 'umount -l "$0" && mount -t cgroup2 none "$0" && exec "$@"'
    container = [*inside(cgroup), "unshare", "-C", "sh", "-c", remount, cgroup.parent]
    (cgroup / "old").mkdir()
    with start(prefix=container, uprobe=hits.uprobe) as daemon:
        (cgroup / "system.slice/new.service").mkdir(parents=True)
        hits.fire(20, inside(cgroup / "old"))
        hits.fire(1, inside(cgroup / "system.slice/new.service"))
        daemon.settle()
        rows = daemon.profile(view="totals", by="cgroup,unit")["rows"]
        assert [(row["cgroup"], row["unit"], row["samples"]) for row in rows] == [
            ("/old", None, 20), ("/system.slice/new.service", "new.service", 1)]


def test_a_reload_touches_only_what_changed(start, hits, tmp_path):
    config, small = tmp_path / "conf", {"ring-size": "256K"}
    with start(small, stays=hits.uprobe, changes=hits.tracepoint, goes=hits.breakpoint) as daemon:
        hits.fire(100)
        before = event_descriptors(daemon)
        events = dict(comes=hits.breakpoint, changes={**hits.tracepoint, "call-graph": "fp"},
                      stays=hits.uprobe)
        write_config(config, small, **events)
        reload(daemon)
        hits.fire(10)
        assert [(event["name"], event["state"], event["samples"])
                for event in daemon.settle()["events"]] == [
            ("stays", "running", 110), ("changes", "running", 110), ("goes", "stopped", 100),
            ("comes", "running", 10)]
        assert "CALLCHAIN" in daemon.event("changes")["sample_type"]
        after = event_descriptors(daemon)
        assert len(after) == len(before)
        assert len(after & before) == 2 * os.cpu_count(), "sideband and one event stay open"

        write_config(config, {"ring-size": "1M"}, new=hits.tracepoint, bad={"source": "no:such"})
        reload(daemon, "keeping the old config")
        assert event_descriptors(daemon) == after
        assert len(daemon.status()["events"]) == 4

        # The rings are replaced under a running workload.
        write_config(config, {"ring-size": "512K"}, **events)
        with rig.running(*hits.prefix, hits.program, hits.address, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE) as busy:
            busy.stdin.write(b"20000\n")
            busy.stdin.flush()
            reload(daemon)
            busy.communicate()
        assert set(ring_sizes(daemon)) == {512 * KIB}
        assert {name: sum(pair) for name, pair in counts(daemon).items()} == {
            "stays": 20110, "changes": 20110, "comes": 20010}


def test_an_event_that_ends_as_the_rings_are_replaced_leaves_nothing_behind(start, hits, tmp_path):
    with start({"ring-size": "1M"}, goes=hits.tracepoint, stays=hits.uprobe) as daemon, \
            rig.running(*hits.prefix, *ON_CPU_0, hits.program, hits.address,
                        stdin=subprocess.PIPE, bufsize=0) as busy:
        busy.stdin.write(b"1000000000\n")
        rig.wait_for(lambda: daemon.event("goes")["samples"])
        write_config(tmp_path / "conf", {"ring-size": "2M"}, stays=hits.uprobe)
        reload(daemon)
        busy.kill()
        assert list(counts(daemon)) == ["stays"]
        assert daemon.status()["malformed"] == 0


def test_a_reload_moves_a_uprobe_to_the_file_that_has_replaced_its_own(start, hits, tmp_path):
    built, hits.program = hits.program, shutil.copy(hits.program, tmp_path)
    with start(probe={"source": f"uprobe:{hits.program}:probed"}) as daemon:
        hits.fire(1)
        os.rename(shutil.copy(built, tmp_path / "new"), hits.program)
        reload(daemon)
        hits.fire(20)
        assert counts(daemon) == {"probe": (21, 0)}


def test_sampling_goes_on_while_a_reload_waits_for_a_file_system(start, hits, tmp_path):
    mount = tmp_path / "mount"
    mount.mkdir()
    with rig.running("unshare", "-m", "bindfs", "-f", hits.program.parent, mount) as server, \
            start(stays=hits.tracepoint) as daemon:
        hung = pathlib.Path(f"/proc/{server.pid}/root/{mount}/hits")
        rig.wait_for(hung.exists)
        hits.fire(1)
        assert counts(daemon) == {"stays": (1, 0)}
        write_config(tmp_path / "conf", stays=hits.tracepoint,
                     comes={"source": f"uprobe:{hung}:probed"})
        with frozen(server.pid):
            with frozen(opener_of(daemon)):  # So that the wait lasts as long as the test takes.
                daemon.process.send_signal(signal.SIGHUP)
                hits.fire(100)
                assert counts(daemon) == {"stays": (101, 0)}
            rig.wait_for(lambda: "keeping the old config" in daemon.log)
            assert f"cannot probe {hung}: its file system has not answered" in daemon.log
        reload(daemon)
        assert counts(daemon) == {"stays": (101, 0), "comes": (0, 0)}


def test_a_uprobe_on_a_command_counts_its_children_and_no_stranger(hits):
    with rig.running(hits.program, hits.address, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as stranger:
        ends = stranger.stdin.fileno(), stranger.stdout.fileno()
        script = (f"echo 4000 >/dev/fd/{ends[0]}; read done </dev/fd/{ends[1]}; "
                  'echo 1 | "$0" "$1"; echo 20 | "$0" "$1"')
        profile = rig.perftap_json("report", "-e", hits.uprobe["source"], "--", "sh", "-ec", script,
                                   hits.program, hits.address, pass_fds=ends)
    assert [(row["symbol"], row["samples"]) for row in profile["rows"]] == [("probed", 21)]


@pytest.fixture(scope="module")
def public():
    """A folder with the programs, where any user can run them."""
    with tempfile.TemporaryDirectory(prefix="perftap-") as folder:
        os.chmod(folder, 0o1777)
        for program in ("perftap", "perftapd", "perftap-opener", "perftap-indexer"):
            shutil.copy(rig.BUILD / program, folder)
        yield pathlib.Path(folder)


@pytest.fixture
def paranoid():
    if pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("needs kernel.perf_event_paranoid=2")


def test_without_privileges_the_refusal_names_the_cure(public, paranoid):
    done = rig.run(public / "perftapd", "--socket", public / "sock", "-e", "cpu-clock",
                   prefix=NOBODY, status=1)
    assert "CAP_PERFMON" in done.stderr and "perf_event_paranoid" in done.stderr


def test_without_privileges_one_command_can_be_sampled(public, paranoid, workload):
    split = shutil.copy(workload("split.c", *FRAMES), public)
    done = rig.run(public / "perftap", "report", "--format", "json", "--by", "comm", "--",
                   "sh", "-c", f"{split} 0.3; true", prefix=NOBODY, cwd=public)
    first = json.loads(done.stdout)["rows"][0]
    assert (first["comm"], first["symbol"]) == ("split", "heavy")


def test_small_rings_are_mentioned_for_a_command_only_once_they_drop_samples(hits):
    def report(script):
        done = rig.run("perftap", "report", "--format", "json", "-e", TRACEPOINT, "--", "sh", "-c",
                       script, hits.program, hits.address,
                       prefix=[*rig.WITH_TRACEFS, *little_locked_memory()])
        profile = json.loads(done.stdout)
        return profile["samples"], profile["lost"], done.stderr.count("locked memory is short")

    assert report('echo 10 | "$0" "$1"') == (10, 0, 0)
    samples, lost, mentions = report(
        'kill -STOP $PPID; echo 200000 | taskset -c 0 "$0" "$1"; kill -CONT $PPID')
    assert samples < 200000 <= samples + lost and mentions == 1


@pytest.mark.parametrize("daemon, event, status, says", [
    ({"ring-size": "16K"}, {"call-graph": "dwarf"}, 2, "ring-size is too small"),
    ({}, {"cpus": 4000}, 1, "none of its CPUs is online"),
])
def test_refusals(tmp_path, daemon, event, status, says):
    config = write_config(tmp_path / "conf", daemon, cpu={"source": "cpu-clock", **event})
    done = rig.run("perftapd", "--socket", tmp_path / "sock", "-c", config,
                   status=status)
    assert says in done.stderr


def test_the_opener_is_not_for_people():
    assert "part of perftapd" in rig.run("perftap-opener", status=2).stderr
