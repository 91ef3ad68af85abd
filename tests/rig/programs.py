"""Real programs under load, as distributions build them, and the judge of their stacks."""

import contextlib
import pathlib
import socket
import subprocess

import rig

# Where programs and threads begin. The C library's own names come from its debug package.
ROOTS = {"_start", "_dl_start_user", "clone", "__clone", "clone3", "__clone3", "__GI___clone3"}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

PYTHON = """
import json, re
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
while True:
    rows = json.loads(json.dumps([{"id": i, "name": f"row {i * 7919 % 1000}"} for i in range(500)]))
    rows.sort(key=lambda row: re.sub(r"\\d", lambda digit: digit[0] * 2, row["name"]))
    fib(16)
"""

JAVASCRIPT = """
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function shuffleRows() {
    const rows = Array.from({length: 2000}, (_, id) => ({id, name: `row ${id * 7919 % 1000}`}));
    return JSON.parse(JSON.stringify(rows)).sort((a, b) => a.name < b.name ? -1 : 1);
}
function serve() { fib(25); shuffleRows(); setImmediate(serve); }
serve();
"""

CPLUSPLUS = """
#include <map>
#include <regex>
#include <string>
int count(const std::string &text) {
    std::map<std::string, int> words;
    std::regex word("[a-z]+");
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        words[at->str()]++;
    return words.size();
}
"""

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; fastcgi_temp_path .; proxy_temp_path .;
    scgi_temp_path .; uwsgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


def accepts(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


@contextlib.contextmanager
def redis(folder):
    path = str(folder / "redis.sock")
    with rig.running("redis-server", "--port", 0, "--unixsocket", path, "--save", "",
                     cwd=folder, **QUIET) as server:
        rig.wait_for(lambda: accepts(socket.AF_UNIX, path), "redis")
        with rig.running("redis-benchmark", "-s", path, "-l", "-P", 16, "-r", 10000, "-n", 20000,
                         "-t", "set,get,incr,sadd,zadd,hset", **QUIET):
            yield server


@contextlib.contextmanager
def nginx(folder):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    (folder / "nginx.conf").write_text(NGINX.format(port=address[1]))
    (folder / "index.html").write_text("hello\n" * 100)
    with rig.running("/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr") as server:
        rig.wait_for(lambda: accepts(socket.AF_INET, address), "nginx")
        with rig.running("wrk", "-t1", "-c16", "-d1h", "http://%s:%d/" % address, **QUIET):
            yield server


def python(folder):
    return rig.running("/usr/bin/python3", "-c", PYTHON)


@contextlib.contextmanager
def node(folder):
    with rig.running("node", "--perf-basic-prof", "-e", JAVASCRIPT, cwd=folder) as process:
        try:
            yield process
        finally:
            pathlib.Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def cc1plus(folder):
    """Unlike the others it ends by itself, after some seconds."""
    subprocess.run(["g++", "-E", "-xc++", "-o", folder / "words.ii", "-"], input=CPLUSPLUS,
                   text=True, check=True)
    path = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    return rig.running(path, "-quiet", "-O2", "-fpreprocessed", "words.ii", cwd=folder)


# `with launch(folder) as process` runs each, in a folder of its own.
PROGRAMS = {"redis-server": redis, "nginx": nginx, "python3": python, "node": node,
            "cc1plus": cc1plus}


def whole_share(rows):
    """The share of samples whose root is a true one, of rows as the stacks view gives them."""
    whole = sum(row["samples"] for row in rows if row["stack"][0] in ROOTS)
    return whole / sum(row["samples"] for row in rows)
