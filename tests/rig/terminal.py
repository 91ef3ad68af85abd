"""Programs on a terminal: a bare one that gives their bytes, and tmux, which gives their screen."""

import contextlib
import fcntl
import os
import pty
import re
import shlex
import struct
import subprocess
import tempfile
import termios

import rig


def environment(**more):
    inherited = {key: value for key, value in os.environ.items() if key not in ("NO_COLOR", "TMUX")}
    return {**inherited, "TERM": "xterm", "LC_ALL": "C.UTF-8", **more}


@contextlib.contextmanager
def on_terminal(*args, columns=80, stdin=subprocess.DEVNULL, **env):
    """Starts perftap, and yields the process and a function that reads more, or b"" at the end."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def read():
        with contextlib.suppress(OSError):
            return os.read(ours, 65536)
        return b""

    with rig.running(rig.BUILD / "perftap", *args, stdin=stdin, stdout=theirs, stderr=theirs,
                     env=environment(**env)) as process:
        os.close(theirs)
        yield process, read
    os.close(ours)


def shown(*args, status=0, **options):
    """All that perftap sends to a terminal."""
    with on_terminal(*args, **options) as (process, read):
        text = b"".join(iter(read, b"")).decode().replace("\r\n", "\n")
        assert process.wait() == status, text
    return text


def without_styles(text):
    """Also leaves out the line that shows progress."""
    return re.sub(r"\x1b\[[0-9;]*m|\r[^\r\n]*\x1b\[K", "", text)


class Tmux:
    """perftap in a tmux server of its own. When it ends, the screen says "exit STATUS"."""

    def __init__(self, *args, columns=100, lines=30):
        self.folder = tempfile.TemporaryDirectory(prefix="perftap-")
        command = shlex.join(map(str, [rig.BUILD / "perftap", *args]))
        self.tmux("-f", "/dev/null", "-u", "new-session", "-d", "-x", columns, "-y", lines,
                  "sh", "-c", f"trap : INT; {command}; echo exit $?; exec cat")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.folder:
            print(self.screen())
            self.tmux("kill-server")

    def tmux(self, *args):
        return subprocess.run(["tmux", "-S", f"{self.folder.name}/tmux", *map(str, args)],
                              env=environment(), check=True, stdout=subprocess.PIPE,
                              encoding="utf-8").stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def expect(self, *patterns, absent=None):
        """Waits for a screen that matches every pattern, and returns it."""
        def matching():
            screen = self.screen()
            return (all(re.search(pattern, screen, re.M) for pattern in patterns)
                    and not (absent and re.search(absent, screen, re.M)) and screen)

        return rig.wait_for(matching, patterns)
