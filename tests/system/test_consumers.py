"""Prometheus, pprof and ClickHouse read perftap, as conf/examples and dashboards.md say."""

import collections
import contextlib
import datetime
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest

import rig
from rig import branches, manual, serving
from rig.web import Bridge

EXAMPLES = rig.ROOT / "conf/examples"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch(port, path, data=None, **query):
    url = f"http://127.0.0.1:{port}{path}?{urllib.parse.urlencode(query)}".rstrip("?")
    try:
        with DIRECT.open(url, data, rig.PATIENCE) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        raise OSError(error.read().decode()) from None


@contextlib.contextmanager
def server(folder, port, ready_path, *command):
    def ready():
        assert process.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(OSError):
            return fetch(port, ready_path)

    with open(folder / "log", "w") as log, \
            rig.running(*command, cwd=folder, stdout=log, stderr=log) as process:
        rig.wait_for(ready, command[0])
        yield


@pytest.fixture(scope="module")
def live():
    if os.geteuid() != 0:
        pytest.skip("sampling the whole machine needs root")
    with serving.quick_daemon() as daemon, Bridge("-s", daemon.socket) as bridge:
        yield daemon, bridge


def test_prometheus_scrapes_the_cpu_time_of_a_unit(live, workload, tmp_path):
    daemon, bridge = live
    with branches.unit() as (name, cgroup):
        subprocess.run([workload("split.c", "-fno-omit-frame-pointer"), "0.3"], check=True,
                       preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))
        daemon.settle()
    seconds = daemon.profile(view="totals", unit=name)["weight"] / 1e9
    assert seconds > 0.1
    subprocess.run(["promtool", "check", "metrics"], input=bridge.get("/metrics"), check=True)

    (tmp_path / "token").write_text(bridge.token + "\n")
    (tmp_path / "prometheus.yml").write_text(
        (EXAMPLES / "prometheus.yml").read_text().replace("localhost:7468", bridge.address)
        .replace("/etc/prometheus/perftap-token", "token").replace("15s", "1s"))
    port = free_port()
    with server(tmp_path, port, "/-/ready", "prometheus", "--config.file=prometheus.yml",
                "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"):
        def answer(query):
            return rig.wait_for(lambda: json.loads(fetch(
                port, "/api/v1/query", query=query))["data"]["result"], query)

        series, = answer(f'perftap_cpu_seconds_total{{unit="{name}.service"}}')
        assert answer(*manual.blocks("dashboards.md", "promql"))[0]["metric"]["event"] == "cpu"
    assert float(series["value"][1]) == pytest.approx(seconds, abs=1e-3)


def test_pprof_fetches_what_our_json_says(live, workload, tmp_path):
    daemon, bridge = live

    def pprof(route, **query):
        """The total, and the samples by function."""
        url = f"http://{bridge.address}{route}?" + urllib.parse.urlencode(
            {**query, "pid": target.pid, "token": bridge.token})
        said = subprocess.run(
            ["go", "tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0", url],
            env={"PATH": os.environ["PATH"], "HOME": tmp_path}, check=True, text=True,
            stdout=subprocess.PIPE, timeout=rig.PATIENCE).stdout
        rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)$", said, re.M)
        return (int(re.search(r"of (\d+) total", said)[1]),
                {name: (int(own), int(total)) for own, total, name in rows})

    with rig.running(workload("split.c", "-fno-omit-frame-pointer")) as target:
        total, scraped = pprof("/debug/pprof/profile", seconds=1)
        examples, = manual.blocks("dashboards.md", having="pprof")
        assert manual.run(examples.replace("localhost:7468", bridge.address), tmp_path,
                          TOKEN=bridge.token).count("Type: cpu\n") == 2
    daemon.settle()
    ours = daemon.profile(pid=target.pid, limit=0)
    assert 0 < total <= ours["samples"] and max(scraped, key=scraped.get) == "heavy"

    total, fetched = pprof("/v1/profile", format="pprof")
    assert total == ours["samples"]
    for row in ours["rows"]:
        if row["object"] and row["object"].endswith("/split"):
            assert fetched.pop(row["symbol"]) == (row["samples"], row["total_samples"])
    assert not {"heavy", "light", "main"} & set(fetched)


@pytest.fixture
def clickhouse(tmp_path):
    """Yields a function that runs a statement. A client that starts in tmp_path finds it too."""
    port, native_port = free_port(), free_port()
    (tmp_path / "clickhouse-client.xml").write_text(
        f"<config><host>127.0.0.1</host> <port>{native_port}</port></config>")
    (tmp_path / "config.xml").write_text(f"""<yandex>
        <listen_host>127.0.0.1</listen_host> <http_port>{port}</http_port>
        <tcp_port>{native_port}</tcp_port>
        <path>{tmp_path}/data/</path> <mark_cache_size>5368709120</mark_cache_size>
        <logger><level>warning</level><console>1</console></logger>
        <profiles><default><background_pool_size>1</background_pool_size></default></profiles>
        <quotas><default/></quotas>
        <users><default>
            <password/> <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile> <quota>default</quota>
        </default></users></yandex>""")
    program = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
    with server(tmp_path, port, "/ping", program, "--config-file=config.xml"):
        yield lambda sql: fetch(port, "/", sql.encode())


def load_each_hour(daemon, folder):
    """Runs the manual's loader with the clock just past each hour that the recording touches."""
    loader, = manual.blocks("dashboards.md", having="INSERT")
    clock = 'date() { command date -u -d "$NOW $3" "${4:-$2}"; }\n'
    profile = daemon.profile(view="totals")
    for hour in {profile["from"][:13], profile["to"][:13]}:
        now = datetime.datetime.fromisoformat(hour) + datetime.timedelta(minutes=65)
        manual.run(clock + loader, folder, NOW=f"{now} UTC", PERFTAP_SOCKET=daemon.socket)


def add_up_bolt(*profiles):
    sums = collections.Counter()
    for line in "".join(profiles).splitlines():
        kind, start, end, *counts = line.split(" ")
        for column, count in enumerate(counts):
            sums[kind, start, end, column] += int(count)
    return sums


def test_clickhouse_merges_two_hosts_into_one_bolt_profile(clickhouse, workload, tmp_path):
    if not (rig.BUILD / "perftap-softlbr").exists():
        pytest.skip("perftap-softlbr is not built")
    binary = workload("known_edges.c", "-Wl,--emit-relocs")
    shutil.copy(EXAMPLES / "clickhouse-schema.sql", tmp_path)
    manual.run(*manual.blocks("dashboards.md", having="schema"), tmp_path)

    weights, bolts = collections.Counter(), []
    for host in "ab":
        with rig.running(binary) as target:
            rig.run("perftap-softlbr", "-p", target.pid, "-o", tmp_path / host, "--duration", 1)
        with rig.Daemon("--replay", tmp_path / host) as daemon:
            daemon.finish()
            load_each_hour(daemon, tmp_path)
            for row in daemon.profile(limit=0)["rows"]:
                weights[row["symbol"]] += row["weight"]
            bolts.append(daemon.get("/v1/profile", format="bolt", object=binary).decode())

    merged = clickhouse("SELECT symbol, sum(weight) FROM perftap_functions GROUP BY symbol")
    assert {name: int(n) for name, n in map(str.split, merged.splitlines())} == dict(weights)

    build_id = re.search(r"Build ID: (\w+)", branches.tool("readelf", "-n", binary))[1]
    query = (EXAMPLES / "clickhouse-bolt.sql").read_text().replace("BUILD_ID", build_id)
    profile = clickhouse(query)
    assert all(bolts) and add_up_bolt(profile) == add_up_bolt(*bolts)
    records = [tuple(line.split()[:3]) for line in profile.splitlines()]
    assert len(set(records)) == len(records) and {kind for kind, *_ in records} >= {"B", "f"}

    (tmp_path / "profile").write_text(profile)
    said = branches.tool("perf2bolt", binary, "--pa", "-p", tmp_path / "profile", "-o",
                         tmp_path / "fdata")
    assert branches.mismatching_percent(said) == 0
    assert " often/1 " in (tmp_path / "fdata").read_text()
