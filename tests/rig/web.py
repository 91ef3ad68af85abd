"""perftap web, and a headless Chromium to look at it with."""

import base64
import contextlib
import http.client
import json
import os
import select
import shutil
import subprocess
import tempfile
import urllib.parse

import rig


class Bridge:
    """perftap web on a free port. Leaving the block checks that it stops cleanly."""

    def __init__(self, *args, token=None, **options):
        self.errors = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            [rig.BUILD / "perftap", "web", "--listen", "0", *map(str, args)],
            stdout=subprocess.PIPE, stderr=self.errors, text=True, **options)
        self.token = token

    def __enter__(self):
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log
        parts = urllib.parse.urlsplit(self.url)
        self.address, self.port = parts.netloc, parts.port
        self.token = self.token or parts.fragment.removeprefix("token=")
        return self

    def __exit__(self, kind, *_):
        was_running = self.process.returncode is None
        with self.errors, self.process:
            self.process.terminate()
            try:
                status = self.process.wait(rig.PATIENCE)
            finally:
                self.process.kill()
            rig.check_sanitizers(self.log)
            assert kind or not was_running or status == 0, self.log

    @property
    def log(self):
        self.errors.seek(0)
        return self.errors.read()

    def request(self, target, method="GET", **headers):
        """Returns the response, unread. A header that is None is left out."""
        connection = http.client.HTTPConnection(self.address, timeout=rig.PATIENCE)
        connection.putrequest(method, target, skip_host=True)
        headers = {"Host": self.address, "Authorization": f"Bearer {self.token}", **headers}
        for name, value in headers.items():
            if value is not None:
                connection.putheader(name.replace("_", "-"), value)
        connection.endheaders()
        return connection.getresponse()

    def get(self, target, status=200, **headers):
        with self.request(target, **headers) as response:
            body = response.read()
            assert response.status == status, body
            return body

    def finish(self):
        """Waits for the end of a replay, and returns the status."""
        return rig.wait_for(lambda: (now := json.loads(self.get("/v1/status")))
                            and now["source"]["state"] == "finished" and now)


CHROMIUM_FLAGS = [
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-dev-shm-usage", "--disable-extensions", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def browser(width=1400, height=860):
    """Yields a Page."""
    program = shutil.which("chromium")
    assert program, "chromium is not installed"
    flags = CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
    # Chromium takes commands on descriptor 3 and answers on 4.
    with tempfile.TemporaryDirectory(prefix="perftap-", ignore_cleanup_errors=True) as home, \
            rig.running("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program,
                        *flags, f"--user-data-dir={home}", env={**os.environ, "TMPDIR": home},
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                        bufsize=0) as process:
        yield Page(process, width, height)


class Page:
    """One tab, driven through the DevTools protocol with real input events."""

    ROW = 19  # Of the flame graph, in pixels.

    def __init__(self, process, width, height):
        self.process, self.received, self.last_id, self.session = process, b"", 0, {}
        self.problems = []  # Exceptions, and breaches of the content security policy.
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.resize(width, height)

    def _next_message(self):
        while b"\0" not in self.received:
            assert select.select([self.process.stdout], [], [], rig.PATIENCE)[0], "Chromium hangs"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.received += more
        message, _, self.received = self.received.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._next_message()).get("id") != self.last_id:
            if (message.get("method") == "Runtime.exceptionThrown" or
                    message.get("params", {}).get("entry", {}).get("source") == "security"):
                self.problems.append(message)
        assert "error" not in message, message
        return message["result"]

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, awaitPromise=True,
                          returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def open(self, url):
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=url)
        self.settle()

    def settle(self):
        """Waits until what was asked for is loaded and drawn."""
        rig.wait_for(lambda: self.value("""(async () => {
            const idle = () => !!document.querySelector('main') &&
                               !document.querySelector('[aria-busy=true]');
            const before = idle();
            await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
            return before && idle();
        })()"""), "the page to settle")

    def text(self, selector):
        """What a reader sees there, which is nothing if it is hidden."""
        return self.value(f"((e) => e.checkVisibility() ? e.innerText : '')"
                          f"(document.querySelector({json.dumps(selector)}))")

    def table(self):
        head, *rows = self.value("[...document.querySelectorAll('#rows tr')].map("
                                 "(row) => [...row.cells].map((cell) => cell.textContent))")
        return [dict(zip(head, row)) for row in rows]

    def state(self):
        return urllib.parse.parse_qs(self.value("location.hash")[1:])

    def point(self, selector, across=0.5, down=None):
        """A place in an element: a share of its width, and pixels from its top."""
        box = self.value(f"document.querySelector({json.dumps(selector)})"
                         ".getBoundingClientRect().toJSON()")
        return {"x": box["x"] + across * box["width"],
                "y": box["y"] + (box["height"] / 2 if down is None else down)}

    def frame(self, depth, across):
        return self.point("#flame-canvas", across, (depth + 0.5) * self.ROW)

    def hover(self, point):
        """Returns the tooltip's title and its facts."""
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)
        self.settle()
        title, *facts = self.text("#tooltip").split("\n")
        return title, dict(zip(facts[::2], facts[1::2]))

    def drag(self, start, end, shift=False):
        for kind, point in [("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)]:
            self.call("Input.dispatchMouseEvent", type=kind, **point, button="left", clickCount=1,
                      modifiers=8 if shift else 0)
        self.settle()

    def click(self, where):
        point = self.point(where) if isinstance(where, str) else where
        self.drag(point, point)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
