import platform
import subprocess

import rig


def test_the_demo_shows_named_stacks_and_branches_and_ends(root):
    # It shows only the top rows of a few seconds, which other work must not crowd out.
    done = subprocess.run(["nice", "-n", "-20", rig.ROOT / "tests/demo.sh", rig.BUILD],
                          capture_output=True, text=True, timeout=rig.PATIENCE)
    rig.check_sanitizers(done.stderr)
    assert done.returncode == 0, done.stderr
    stacks, _, branches = done.stdout.partition("--view branches")
    assert "serve_request" in stacks
    assert "sort_fields" in branches or platform.machine() != "x86_64"
