"""What users install: the last commit, built from a fresh clone and from its tarball."""

import json
import os
import pathlib
import re
import shutil
import tempfile
import textwrap

import pytest

import rig
from rig import container, debian, serving

pytestmark = pytest.mark.packaging

CONFIG = "/etc/perftap/perftap.conf"
JOBS = f"-j{os.cpu_count()}"


@pytest.fixture(scope="module")
def folder():
    if os.geteuid() != 0 or not (rig.ROOT / ".git").exists():
        pytest.skip("testing the packages needs root and a git checkout")
    with tempfile.TemporaryDirectory(prefix="perftap-") as name:
        yield pathlib.Path(name)


@pytest.fixture(scope="module")
def packages(folder):
    """One optimised build gives the packages, an installed tree and the tarball, and is removed."""
    built = debian.build_packages(folder)
    make = ["make", "-C", folder / "perftap/build/debian"]
    prefix = folder / "from-clone"
    debian.shell(*make, "install", f"prefix={prefix}", f"sysconfdir={prefix}/etc")
    debian.shell(*make, "dist", env={**os.environ, "XZ_OPT": "-1"})
    shutil.move(next(make[-1].glob("perftap-*.tar.xz")), folder / "source.tar.xz")
    shutil.rmtree(folder / "perftap")
    return built


def check_installed(prefix, workload, *args):
    with rig.Daemon(*args, program=prefix / "bin/perftapd") as daemon, \
            rig.running(workload("split.c", "-fno-omit-frame-pointer")):
        rig.wait_for(lambda: b"main;left;heavy" in rig.run(
            prefix / "bin/perftap", "-s", daemon.socket, "report", "--format", "folded",
            status=None).stdout)


def test_installed_from_a_clone_it_runs_without_it(folder, packages, workload):
    check_installed(folder / "from-clone", workload, "-e", serving.TIMER, "--window", "100ms")


def test_installed_from_the_tarball_it_runs_without_it(folder, packages, workload):
    source, stage, prefix = folder / "source", folder / "stage", folder / "from-tarball"
    source.mkdir()
    debian.shell("tar", "-xf", folder / "source.tar.xz", "--strip-components=1", cwd=source)
    assert not list(source.rglob("*.o"))
    debian.shell("./configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=source)
    debian.shell("make", JOBS, "install", f"DESTDIR={stage}", cwd=source)
    shutil.rmtree(source)

    assert not prefix.exists()
    (stage / prefix.relative_to("/")).rename(prefix)
    assert all(path.is_dir() for path in stage.rglob("*"))
    unit = (prefix / "lib/systemd/system/perftap.service").read_text()
    assert f"\nExecStart={prefix}/bin/perftapd\n" in unit

    config = prefix / "etc/perftap/perftap.conf"
    config.write_text(config.read_text() + "\n[event mine]\nsource = cpu-clock\ncall-graph = fp\n")
    assert b"mine" in rig.run(prefix / "bin/perftapd", "--check").stdout
    check_installed(prefix, workload, "--window", "100ms")


def test_lintian_finds_no_error(packages):
    assert "perftap" in packages
    debian.shell("lintian", "--fail-on", "error", *packages.values())


@pytest.fixture(scope="module")
def machine(folder, packages):
    """The tests below share it, and each leaves the service running with its default config."""
    with container.boot(debian.make_root(folder / "root", packages)) as machine:
        # systemd mounts it on a real machine, but not in a container.
        machine.sh("mount -t tracefs none /sys/kernel/tracing")
        machine.install()
        machine.sh(f"cp {CONFIG} /srv/default.conf")
        yield machine


@pytest.fixture
def service(machine):
    """Clears the count of starts, of which systemd allows only five in ten seconds."""
    machine.sh("systemctl reset-failed perftap")
    return machine


def test_installing_starts_profiling(service):
    assert (service.show("ActiveState"), service.show("UnitFileState")) == ("active", "enabled")
    assert re.search(r"\d+ samples", service.show("StatusText"))
    service.await_busy_stacks()
    service.await_kernel_names()


def test_only_the_opener_holds_capabilities(service):
    service.check_capabilities()


def test_the_unit_is_locked_down(service):
    service.sh("systemd-analyze security --offline=true --threshold=25 perftap.service")


def test_a_stranger_is_told_of_the_group(service):
    assert re.search(r"group \W?perftap", service.sh(f"{debian.STRANGER} perftap status", status=1))


def test_reload(service):
    def events():
        return {event["name"] for event in service.perftap("status")["events"]
                if event["state"] == "running"}

    service.await_busy_stacks()
    pid, since = service.show("MainPID"), service.perftap("report")["from"]
    service.write(CONFIG, "[event cpu]\nsource = cpu-clock\nfreq = 49\ncall-graph = auto\n"
                          "[event execs]\nsource = sched:sched_process_exec\n")
    service.sh("systemctl reload perftap")
    rig.wait_for(lambda: events() == {"cpu", "execs"})
    rig.wait_for(lambda: service.perftap("report --event execs")["samples"])
    assert service.perftap("report --event cpu")["from"] == since

    service.write(CONFIG, "[event cpu]\nsource = cpu-clock\nspeed = 9\n")
    service.sh("systemctl reload perftap", status=1)
    errors = rig.wait_for(lambda: service.sh("journalctl -q -t perftapd -p err -o json"))
    entry = json.loads(errors.splitlines()[-1])
    assert f"{CONFIG}:3" in entry["MESSAGE"] and entry["CODE_FUNC"]
    assert events() == {"cpu", "execs"} and service.show("MainPID") == pid

    service.sh(f"cp /srv/default.conf {CONFIG} && systemctl reload perftap")
    rig.wait_for(lambda: "execs" not in events())


def test_tail_outlives_a_restart_and_shows_the_gap(service):
    def lines():
        return service.sh("cat /srv/tail.out").splitlines()

    service.sh("systemd-run --unit tail --uid member -p StandardOutput=file:/srv/tail.out "
               "perftap tail --view totals --format json")
    rig.wait_for(lambda: service.execute("test -s /srv/tail.out")[0] == 0)
    service.sh("systemctl restart perftap")
    rig.wait_for(lambda: any(re.search(r'"reason": ?"restart"', line) for line in lines()))
    service.sh("systemctl stop tail")


def test_a_client_starts_a_stopped_daemon(service):
    service.sh("systemctl stop perftap.service")
    assert service.show("Result") == "success" and service.sh("pgrep -u perftap", status=1) == ""
    assert service.perftap("status")["source"]["state"] == "running"


def await_another_daemon(service, signal):
    pid = service.show("MainPID")
    service.sh(f"kill -{signal} {pid}")
    rig.wait_for(lambda: service.show("MainPID") not in (pid, "0")
                 and service.show("ActiveState") == "active")
    service.await_busy_stacks()
    assert service.sh("pgrep -c -x perftap-opener").strip() == "1"


def test_a_killed_daemon_comes_back(service):
    await_another_daemon(service, "KILL")


def test_the_watchdog_catches_a_stopped_daemon(service):
    assert service.show("WatchdogUSec") == "1min"
    service.write("/run/systemd/system/perftap.service.d/hurry.conf", "[Service]\nWatchdogSec=3\n")
    service.sh("systemctl daemon-reload && systemctl restart perftap")
    await_another_daemon(service, "STOP")
    assert "Watchdog timeout" in service.journal()
    service.sh("rm -r /run/systemd/system/perftap.service.d && systemctl daemon-reload && "
               "systemctl restart perftap")


def test_the_manual_s_commands(service):
    assert "samples" in service.sh("systemctl status perftap")
    service.sh("journalctl -u perftap -p warning")
    service.sh("systemctl stop perftap.socket")
    assert service.show("ActiveState") == "inactive"
    service.sh("systemctl start perftap")


def test_it_works_without_the_broadest_capability(service):
    manual = (rig.ROOT / "docs/security.md").read_text()
    lines = re.search(r"^    \[Service\]\n(    .*\n)+", manual, re.M)[0]
    service.write("/run/systemd/system/perftap.service.d/less.conf", textwrap.dedent(lines))
    service.sh("systemctl daemon-reload && systemctl restart perftap")
    assert "sys_admin" not in service.show("CapabilityBoundingSet")
    service.await_busy_stacks()
    service.sh("rm -r /run/systemd/system/perftap.service.d && systemctl daemon-reload && "
               "systemctl restart perftap")


def test_the_example_unit_serves_the_dashboard(service):
    def get(path):
        service.write("/srv/request", f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return service.execute(
            "bash -c 'exec 3<>/dev/tcp/127.0.0.1/7468 && cat /srv/request >&3 && cat <&3'")[1]

    token = os.urandom(16).hex()
    service.write("/etc/systemd/system/perftap-web.service",
                  (rig.ROOT / "conf/examples/perftap-web.service").read_text())
    service.sh(f"umask 077; echo {token} >/etc/perftap/web-token && systemctl start perftap-web")
    rig.wait_for(lambda: '"running"' in get(f"/v1/status?token={token}"))
    assert '"running"' not in get("/v1/status")
    service.sh("systemctl stop perftap-web && "
               "rm /etc/systemd/system/perftap-web.service /etc/perftap/web-token")


def test_purge_leaves_only_the_user(service, packages):
    service.sh("dpkg --purge " + " ".join(packages))
    service.sh("pgrep -u perftap", status=1)
    assert service.sh("find /etc /run /usr /var/lib -name '*perftap*'") == ""
