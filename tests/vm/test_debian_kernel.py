"""The package on a stock Debian kernel, which allows perf events only to CAP_SYS_ADMIN, with eight
CPUs. qemu emulates the machine, so this takes minutes."""

import base64
import os
import pathlib
import platform
import shutil
import socket
import tempfile

import pytest

import rig
from rig import debian

# Runs each line from the second serial port, and answers with a line.
AGENT = """#!/bin/sh
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
systemctl is-system-running --wait
while read -r line; do
    sh -c "$(echo "$line" | base64 -d)" </dev/null >/run/agent.out 2>&1
    echo "$? $(base64 -w0 /run/agent.out)"
done
"""


class Guest(debian.Machine):
    def __init__(self, port):
        self.port = port
        assert port.readline().strip() in (b"running", b"degraded")

    def execute(self, command):
        self.port.write(base64.b64encode(command.encode()) + b"\n")
        self.port.flush()
        status, _, output = self.port.readline().partition(b" ")
        return int(status), base64.b64decode(output).decode(errors="replace")


def make_disk(folder):
    """Returns the kernel and the disk image."""
    root = debian.make_root(folder / "root", debian.build_packages(folder),
                            ["linux-image-cloud-amd64", "udev"])
    (root / "srv/agent").write_text(AGENT)
    (root / "etc/systemd/system/agent.service").write_text("[Service]\nExecStart=sh /srv/agent\n")
    debian.shell("systemctl", "--root", root, "add-wants", "multi-user.target", "agent.service")
    debian.shell("mkfs.ext4", "-q", "-d", root, folder / "disk", "2G")
    return shutil.copy(next(root.glob("boot/vmlinuz-*")), folder), folder / "disk"


@pytest.fixture(scope="module")
def guest():
    if os.geteuid() != 0 or platform.machine() != "x86_64":
        pytest.skip("building the guest needs root on x86-64")
    with tempfile.TemporaryDirectory(prefix="perftap-") as name, \
            socket.socket(socket.AF_UNIX) as listener:
        folder = pathlib.Path(name)
        kernel, disk = make_disk(folder)
        listener.bind(str(folder / "port"))
        listener.listen()
        listener.settimeout(rig.PATIENCE)
        with rig.running(
                "qemu-system-x86_64", "-accel", "tcg,thread=single", "-M", "q35", "-cpu", "max",
                "-smp", 8, "-m", 2048, "-nodefaults", "-display", "none", "-no-reboot",
                "-kernel", kernel, "-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet",
                "-drive", f"file={disk},format=raw,if=none,id=disk",
                "-device", "nvme,drive=disk,serial=perftap",
                "-serial", "file:/dev/stdout", "-serial", f"unix:{folder}/port"), \
                listener.accept()[0] as port:
            port.settimeout(5 * rig.PATIENCE)
            guest = Guest(port.makefile("rwb"))
            guest.install()
            yield guest


def test_it_profiles_out_of_the_box(guest):
    assert guest.sh("cat /proc/sys/kernel/perf_event_paranoid") == "3\n"
    guest.await_busy_stacks()
    guest.await_kernel_names()
    guest.check_capabilities()


def test_a_cpu_is_sampled_again_when_it_returns(guest):
    def await_cpus(count):
        rig.wait_for(lambda: guest.perftap("status")["cpus"] == count, f"{count} CPUs")

    await_cpus(8)
    guest.sh("echo 0 >/sys/devices/system/cpu/cpu5/online")
    await_cpus(7)
    guest.sh("echo 1 >/sys/devices/system/cpu/cpu5/online")
    await_cpus(8)
    guest.sh("systemd-run --unit pinned -p CPUAffinity=5 /home/tenant/split")
    rig.wait_for(lambda: guest.perftap("report --unit pinned --match heavy")["samples"])
    guest.sh("systemctl stop pinned")
    assert guest.show("NRestarts") == "0"


def test_a_tracepoint_counts_exactly(guest):
    def syncs():
        return next((event["samples"] for event in guest.perftap("status")["events"]
                     if event["name"] == "syncs"), None)

    guest.write("/etc/perftap/perftap.conf", "[event syncs]\nsource = syscalls:sys_enter_sync\n")
    guest.sh("systemctl reload perftap")
    rig.wait_for(lambda: syncs() is not None)
    guest.sh("sync; sync; sync")
    rig.wait_for(lambda: syncs() == 3)
