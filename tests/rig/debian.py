"""The Debian packages, a root to install them in, and what to expect of them there."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import time

import rig

MEMBER = "setpriv --reuid=member --regid=users --init-groups"
STRANGER = "setpriv --reuid=stranger --regid=users --init-groups"


def shell(*command, **options):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout[-10000:]
    return done.stdout


def build_packages(folder):
    """Builds the last commit in folder/perftap, a fresh clone. Returns the packages by name."""
    shell("git", "clone", "-q", rig.ROOT, folder / "perftap")
    shell("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=folder / "perftap",
          env={**os.environ, "DEB_BUILD_OPTIONS": "nocheck noautodbgsym"})
    return {path.name.partition("_")[0]: path for path in folder.glob("*.deb")}


def base_system(packages, extra):
    """An archive of this machine's release, from its own mirror, with what the packages need."""
    depends = ",".join(shell("dpkg-deb", "--field", path, "Depends") for path in packages.values())
    wanted = sorted({entry.split()[0] for entry in depends.split(",")} - set(packages)
                    | {"systemd", "systemd-sysv", "passwd", *extra})
    indexes = shell("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main",
                    "Origin: Debian", "Identifier: Packages", "Component: main")
    sources = list(dict.fromkeys(indexes.splitlines()))
    assert sources, "this machine has no Debian mirror; run apt-get update"

    key = hashlib.sha256(repr((wanted, sources, time.strftime("%G-%V"))).encode()).hexdigest()
    archive = rig.ROOT / "build/roots" / f"{key[:16]}.tar"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        partial = archive.with_suffix(".partial.tar")
        shell("mmdebstrap", "--variant=essential", "--include", ",".join(wanted),
              "--aptopt=Acquire::Check-Valid-Until false", sources[0].split()[2], partial, *sources)
        partial.rename(archive)
    return archive


def make_root(root, packages, extra=()):
    """Makes a bootable folder, with the packages in /srv and a busy service to be started."""
    root.mkdir()
    shell("tar", "-xf", base_system(packages, extra), "-C", root)
    for name, path in packages.items():
        shutil.copy(path, root / f"srv/{name}.deb")

    # In a home that only its owner may enter, and without frame pointers.
    (root / "home/tenant").mkdir(mode=0o700)
    rig.compile_workload("split.c", root / "home/tenant/split")
    (root / "etc/systemd/system/busy.service").write_text(
        "[Service]\nUser=tenant\nExecStart=/home/tenant/split\n")
    return root


class Machine:
    """A booted root. A subclass says how to run a command there."""

    def execute(self, command):
        """Returns the exit status, and all the output."""
        raise NotImplementedError

    def sh(self, command, status=0):
        code, output = self.execute(command)
        assert status is None or code == status, f"{command}: {output}\n{self.journal()}"
        return output

    def journal(self):
        return self.execute("journalctl --no-pager -n 50 -u perftap")[1]

    def write(self, path, text):
        self.sh(f"mkdir -p $(dirname {path}) && printf %s {shlex.quote(text)} >{path}")

    def show(self, key):
        return self.sh(f"systemctl show --value -p {key} perftap").strip()

    def perftap(self, arguments):
        """Asks as a member of the group."""
        return json.loads(self.sh(f"{MEMBER} perftap {arguments} --format json 2>/dev/null"))

    def install(self):
        self.sh("useradd -N tenant && chown -R tenant /home/tenant && systemctl start busy")
        self.sh("dpkg -i /srv/*.deb")
        self.sh("useradd -N -G perftap member && useradd -N stranger")

    def await_busy_stacks(self):
        """Waits until a member sees the busy service's whole stacks, under its unit."""
        def seen():
            rows = self.perftap("report --view stacks --by unit --limit 0")["rows"]
            return any(row["unit"] == "busy.service" and row["stack"][0] == "_start"
                       and row["stack"][-3:] == ["main", "left", "heavy"] for row in rows)

        rig.wait_for(seen, "the stacks of busy.service")

    def await_kernel_names(self):
        """In a unit that is younger than the daemon."""
        self.sh("systemd-run --unit zeroes dd if=/dev/zero of=/dev/null bs=1M")
        rig.wait_for(lambda: self.perftap("report --view totals --unit zeroes --match vfs_read")
                     ["samples"], "the kernel's functions to be named")
        self.sh("systemctl stop zeroes")

    def check_capabilities(self):
        """Only the opener has any. An indexer may end while we look."""
        text = self.sh("for pid in $(pgrep -u perftap); do cat /proc/$pid/status; done", None)
        held = re.findall(r"^Name:\s+(\S+).*?^CapPrm:\s+(\w+)", text, re.M | re.S)
        assert "perftapd" in dict(held)
        assert [name for name, bits in held if int(bits, 16)] == ["perftap-opener"]
