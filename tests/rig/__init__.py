"""What the system tests and benchmarks share: the programs, a daemon, and workloads."""

import contextlib
import datetime
import http.client
import json
import os
import pathlib
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PERFTAP_BUILD", ROOT / "build/debug")).resolve()
CORPUS = pathlib.Path(os.environ.get("PERFTAP_CORPUS", ROOT.parent / "shared/corpus"))
WORKLOADS = ROOT / "tests/workloads"
PATIENCE = 120  # Seconds. Only a failing test waits this long.

# ASan does not see a library read freed memory. Wiping that memory makes such a fault show.
os.environ.setdefault("ASAN_OPTIONS", "max_free_fill_size=4096:free_fill_byte=0")

# Runs a command in a mount namespace of its own, with tracefs mounted there.
WITH_TRACEFS = ["unshare", "-m", "sh", "-c",
                'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh"]


def wait_for(condition, what=None, patience=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.02)
    return value


def check_sanitizers(stderr):
    assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr


def run(program, *args, status=0, prefix=(), **options):
    """Runs one of our programs and checks its exit status. Output is bytes; errors are text."""
    done = subprocess.run([*prefix, BUILD / program, *map(str, args)], capture_output=True,
                          timeout=PATIENCE, **options)
    done.stderr = done.stderr.decode(errors="replace")
    check_sanitizers(done.stderr)
    assert status is None or done.returncode == status, done.stderr
    return done


def perftap_json(*args, **options):
    command, *rest = args
    return json.loads(run("perftap", command, "--format", "json", *rest, **options).stdout)


def compile_workload(source, output, *flags, compiler="gcc"):
    """Builds a file of tests/workloads."""
    subprocess.run([compiler, "-O2", "-g", "-D_GNU_SOURCE", "-o", output, WORKLOADS / source,
                    *flags], check=True)
    return output


@contextlib.contextmanager
def running(*command, **options):
    """A background process, which ends with the block, along with its children."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def favour(pid):
    """Puts a process of running() ahead of the machine's other work, as far as we may."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PGRP, pid, -20)
        pathlib.Path(f"/proc/{pid}/autogroup").write_text("-20")


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.path))


class Daemon:
    """perftapd on a private socket. Leaving the block checks that it stops cleanly."""

    def __init__(self, *args, prefix=(), program="perftapd", env=None):
        self.folder = tempfile.TemporaryDirectory(prefix="perftap-")
        self.socket = pathlib.Path(self.folder.name) / "sock"
        self.log_path = pathlib.Path(self.folder.name) / "log"
        with open(self.log_path, "w") as log:
            self.process = subprocess.Popen(
                [*prefix, BUILD / program, "--socket", self.socket, *map(str, args)],
                stdin=subprocess.DEVNULL, stderr=log, env=env and {**os.environ, **env})

    def __enter__(self):
        try:
            wait_for(self._answers, "the daemon to answer")
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, kind, *_):
        with self.folder:
            status = self.stop()
            if kind or "PYTEST_CURRENT_TEST" in os.environ:
                print(self.log)
            check_sanitizers(self.log)
            assert kind or status == 0, self.log

    def _answers(self):
        assert self.process.poll() is None, self.log
        with contextlib.suppress(OSError):
            return self.status()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def request(self, route, headers=None, **query):
        """Returns the response, unread. A key such as from_ stands for from; a list repeats it."""
        pairs = {key.rstrip("_"): value for key, value in query.items()}
        if pairs:
            route += "?" + urllib.parse.urlencode(pairs, doseq=True)
        connection = UnixConnection(self.socket)
        connection.request("GET", route, headers={"Connection": "close", **(headers or {})})
        return connection.getresponse()

    def get(self, route, status=200, **query):
        with self.request(route, **query) as response:
            body = response.read()
            assert response.status == status, body
            return body

    def status(self):
        return json.loads(self.get("/v1/status"))

    def event(self, name):
        return next(event for event in self.status()["events"] if event["name"] == name)

    def profile(self, **query):
        return json.loads(self.get("/v1/profile", **query))

    def stream(self, **query):
        """Subscribes now, and returns an iterator over the lines."""
        response = self.request("/v1/stream", **query)
        assert response.status == 200, response.read()
        return map(json.loads, response)

    def settle(self):
        """Waits until all that has happened so far is in sealed windows, and returns the status."""
        called = datetime.datetime.now(datetime.UTC)  # One that is behind seals old windows first.
        wait_for(lambda: datetime.datetime.fromisoformat(self.profile(
            view="totals", last="1s")["to"]) > called, "the daemon to catch up")
        start = wait_for(lambda: not (now := self.status())["held"] and now, "the tables")["seq"]
        return wait_for(lambda: (now := self.status())["seq"] >= start + 2 and not now["held"]
                        and now, "windows to seal")

    def finish(self):
        """Waits for the end of a replay, and returns the status."""
        return wait_for(lambda: (now := self.status())["source"]["state"] == "finished" and now)
