"""Cgroups of a test's own. A daemon that samples only one is spared the machine's other work."""

import contextlib
import os
import pathlib

import rig

ROOT = pathlib.Path("/sys/fs/cgroup")
if not (ROOT / "cgroup.controllers").exists():
    ROOT /= "unified"
OWN = ROOT / f"perftap-test-{os.getpid()}.slice"


@contextlib.contextmanager
def made(path):
    path.mkdir()
    try:
        yield path
    finally:
        rig.wait_for(lambda: "populated 0" in (path / "cgroup.events").read_text())
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)


@contextlib.contextmanager
def daemon(keys, *args, **options):
    """One with a timer that has those keys, in OWN."""
    with contextlib.nullcontext() if OWN.exists() else made(OWN), rig.Daemon(
            "--window", "100ms", "-e", f"cpu-clock/{keys},cgroup={OWN.name}/", *args,
            **options) as started:
        yield started


def enter(pid=0, path=OWN):
    (path / "cgroup.procs").write_text(str(pid))


def running(*command, inside=OWN, **options):
    return rig.running(*command, preexec_fn=lambda: enter(path=inside), **options)
