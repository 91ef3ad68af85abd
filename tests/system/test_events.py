"""The config and the opening of events, on the real kernel, through perftapd --check."""

import os
import pathlib
import re
import subprocess

import pytest

import rig

CONFIGS = [rig.ROOT / "conf/perftap.conf", *sorted((rig.ROOT / "conf/examples").glob("*.conf"))]
WITHOUT_TRACEFS = ["unshare", "-m", "sh", "-c", "mount -t tmpfs none /sys/kernel/tracing && "
                   'mount -t tmpfs none /sys/kernel/debug && exec "$@"', "sh"]


def check(*specs, **options):
    done = rig.run("perftapd", "--check", "-c", os.devnull, *(f"-e{spec}" for spec in specs),
                   **options)
    return done.stdout.decode() + done.stderr


def fields(said, name):
    """The attr that --check printed for an event."""
    block = re.search(rf"^event {name}: .*\n((?:  .*\n)+)", said, re.M)[1]
    return dict(re.findall(r"  (\S+) +(.*)", block))


def test_each_event_has_only_the_fields_it_needs(root, workload):
    program = workload("known_edges.c")
    wanted = {
        "cpu-clock/name=a/": "",
        "cpu-clock/name=b,freq=50000,cpus=0/": "PERIOD",
        "task-clock/name=c,call-graph=fp/": "CALLCHAIN",
        "cpu-clock/name=d,call-graph=auto/": "CALLCHAIN REGS_USER STACK_USER",
        "alignment-faults/name=e,freq=10/": "PERIOD",
        "emulation-faults/name=f,period=10,cgroup=//": "",
        "syscalls:sys_enter_acct/name=g,period=100/": "",
        f"uprobe:{program}:leaf/name=h/": "",
        "mem:0x1001:w/name=i/": "",
        "sched:sched_stat_runtime/name=j/": "PERIOD",
    }
    said = check(*wanted, prefix=rig.WITH_TRACEFS)
    for spec, extra in wanted.items():
        got = fields(said, re.search(r"name=(\w)", spec)[1])["sample_type"].split("|")
        assert set(got) == {"IDENTIFIER", "IP", "TID", "TIME", "CGROUP", *extra.split()}, spec
    assert fields(said, "a")["exclude_idle"] == "1"
    assert "config1" not in fields(said, "h"), "it is an address in the opener"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_uprobe_goes_at_the_file_offset(root, workload, linker):
    program = workload("known_edges.c", "-no-pie", f"-fuse-ld={linker}")
    listing = subprocess.check_output(["objdump", "-F", "--disassemble=leaf", program], text=True)
    offset = re.search(r"<leaf> \(File Offset: (\w+)\)", listing)[1]
    assert fields(check(f"uprobe:{program}:leaf/name=a/"), "a")["config2"] == offset


@pytest.mark.parametrize("spec, prefix, status, words", [
    ("sched:sched_switch", WITHOUT_TRACEFS, 1, "tracefs is not mounted; run mount"),
    ("sched:no_such", rig.WITH_TRACEFS, 2, "no tracepoint sched:no_such"),
    ("sched:no_such/optional=yes/", rig.WITH_TRACEFS, 0, "no tracepoint sched:no_such"),
    ("uprobe:/no/such:main", (), 2, "cannot probe /no/such: No such file"),
    ("uprobe:/etc/passwd:main", (), 1, "not a 64-bit ELF file"),
    ("uprobe:/bin/sh:no_such", (), 2, "it has no function no_such"),
    ("NO_SUCH.EVENT", (), 2, "libpfm4 does not know NO_SUCH.EVENT"),
    ("cpu-clock/cgroup=/no/such/", (), 1, "cannot open the cgroup /sys/fs/cgroup"),
])
def test_what_the_machine_lacks_is_named(root, spec, prefix, status, words):
    said = check(spec, prefix=prefix, status=status)
    assert re.search(f"event {re.escape(spec.partition('/')[0])}.*{words}", said), said


def test_without_privileges_a_command_is_sampled_in_user_mode(root, workload):
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs perf_event_paranoid=2")
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    command = "--", workload("split.c"), 0.2
    rows = rig.perftap_json("report", *command, prefix=powerless)["rows"]
    assert "heavy" in [row["symbol"] for row in rows]
    assert "[kernel]" not in [row["object"] for row in rows]
    rig.run("perftap", "report", "-ecpu-clock/call-graph=fp/u", "--", "true", prefix=powerless)

    for spec in "cpu-clock/levels=user+kernel/", "context-switches":
        said = rig.run("perftap", "report", "-e", spec, *command, prefix=powerless, status=1).stderr
        assert "sampling the kernel needs root or CAP_PERFMON" in said


def test_libpfm_names_are_encoded(root):
    assert fields(check("perf::PERF_COUNT_SW_PAGE_FAULTS_MAJ/name=a/"), "a")["config"] == "0x6"


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_shipped_configs_are_right(root, path):
    done = rig.run("perftapd", "--check", "-c", path, prefix=rig.WITH_TRACEFS, status=None)
    assert done.returncode in (0, 1), done.stderr  # 1: this machine may lack the hardware.
    for name in re.findall(r"^\[event (.*)\]", path.read_text(), re.M):
        assert f"event {name}: " in done.stdout.decode()


def test_the_shipped_config_is_the_default(root):
    shipped, default = (rig.run("perftapd", "--check", "-c", path).stdout
                        for path in (CONFIGS[0], os.devnull))
    assert shipped == default


def test_a_mistake_exits_2_with_its_place(tmp_path):
    path = tmp_path / "perftap.conf"
    path.write_bytes(b"\xef\xbb\xbf[event a]\r\nsource = cpu-clock\r\ncall-graph = yes")
    said = rig.run("perftapd", "-c", path, "--socket", tmp_path / "sock", status=2).stderr
    assert f'{path}:3: call-graph cannot be "yes"; use no, fp, dwarf, auto' in said


def test_a_config_on_standard_input_is_not_taken_for_an_empty_one():
    done = rig.run("perftapd", "--check", "-c", "/dev/stdin", input=b"[event a]", status=2)
    assert "cannot read /dev/stdin" in done.stderr and "save it as a file" in done.stderr


def test_the_manual_has_every_key_and_source(tmp_path):
    manual = (rig.ROOT / "docs/man/perftap.conf.5").read_text().replace("\\-", "-")
    for text in ("[daemon]\nx=1", "[event a]\nx=1", "[event a]\nsource=x",
                 "[event a]\ncall-graph=x", "[event a]\nbranch-type=x"):
        (tmp_path / "conf").write_text(text)
        said = rig.run("perftapd", "--check", "-c", tmp_path / "conf", status=2).stderr
        offered = re.findall(r"(?:, | or )([a-z_-]+)(?=,| or |$)", said, re.M)
        assert len(offered) >= 3, said
        assert [word for word in offered if word not in manual] == []
