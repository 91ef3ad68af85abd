"""The examples in docs/."""

import os
import re
import subprocess

import rig


def text(page):
    return (rig.ROOT / "docs" / page).read_text()


def blocks(page, language="sh", having=""):
    found = [block for block in re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)
             if having in block]
    assert found, f"{page} has no such example"
    return found


def run(script, folder, **env):
    """Runs it with our programs, as a reader who is already root, and returns its output."""
    done = subprocess.run(
        ["sh", "-ec", 'sudo() { "$@"; }\n' + script], cwd=folder, text=True, capture_output=True,
        stdin=subprocess.DEVNULL, timeout=rig.PATIENCE,
        env={"HOME": folder, "PATH": f"{rig.BUILD}:{os.environ['PATH']}", **env})
    rig.check_sanitizers(done.stderr)
    assert done.returncode == 0, done.stderr
    return done.stdout
