"""Boots a root under systemd-nspawn, whether or not this machine runs systemd."""

import contextlib
import os
import pathlib
import subprocess

import rig
from rig import debian

# nspawn wants to be alone in its cgroup, at the top of a unified hierarchy.
BOOT = """
mount -t cgroup2 none /sys/fs/cgroup && mount -t tmpfs none /run &&
exec systemd-nspawn --boot --directory "$1" --register=no --keep-unit --console=passive \\
    --private-network --link-journal=no --resolv-conf=off --timezone=off \\
    --capability=CAP_PERFMON,CAP_SYSLOG,CAP_CHECKPOINT_RESTORE \\
    --system-call-filter='perf_event_open open_by_handle_at'
"""


def own_cgroup():
    top = debian.shell("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").split()[0]
    return pathlib.Path(top + pathlib.Path("/proc/self/cgroup").read_text().split("0::")[1].strip())


class Container(debian.Machine):
    def __init__(self, init):
        self.init = init

    def execute(self, command):
        done = subprocess.run(
            ["nsenter", "--all", "--root", "--wd", "--target", self.init, "/bin/sh", "-c", command],
            env={"PATH": "/usr/sbin:/usr/bin"}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, timeout=rig.PATIENCE)
        return done.returncode, done.stdout


def remove(cgroup):
    (cgroup / "cgroup.kill").write_text("1")
    rig.wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)


@contextlib.contextmanager
def boot(root):
    cgroup = own_cgroup() / f"perftap-test-{os.getpid()}"
    with contextlib.ExitStack() as stack:
        cgroup.mkdir()
        stack.callback(remove, cgroup)
        nspawn = stack.enter_context(rig.running(
            "unshare", "--mount", "--cgroup", "--pid", "--fork", "--mount-proc", "sh", "-c", BOOT,
            "sh", root, env={**os.environ, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"},
            preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0")))

        def init():
            assert nspawn.poll() is None, "systemd-nspawn has failed"
            with contextlib.suppress(FileNotFoundError):
                return (cgroup / "payload/init.scope/cgroup.procs").read_text().split()[:1]

        container = Container(rig.wait_for(init, "systemd to start")[0])
        rig.wait_for(lambda: container.execute("systemctl is-system-running")[1].strip()
                     in ("running", "degraded"), "the boot to end")
        yield container
