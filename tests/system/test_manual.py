"""The manual's examples run, and it says what the daemon does. test_consumers.py runs the rest."""

import json
import os
import re

import pytest

import rig
from rig import manual, serving


@pytest.fixture(scope="module")
def daemon(workload):
    if os.geteuid() != 0:
        pytest.skip("sampling the whole machine needs root")
    with serving.quick_daemon() as daemon:
        serving.wander(workload, 0.1)
        serving.await_seals(daemon)
        yield daemon


def test_the_tour(daemon, tmp_path):
    said = manual.run("".join(manual.blocks("tour.md")), tmp_path, PERFTAP_SOCKET=daemon.socket)
    for title in "SELF", "STACK", "STATE", "PROCESS", "CHANGE":
        assert title in said
    assert (tmp_path / "stacks.txt").read_text().startswith("sort;")


def test_the_requests_of_the_api(daemon, tmp_path):
    said = manual.run("".join(manual.blocks("api.md")), tmp_path, PERFTAP_SOCKET=daemon.socket)
    profile, *lines = map(json.loads, said.splitlines())
    assert ["unit" in row for row in profile["rows"]] == [True] * 3
    assert [line["view"] for line in lines] == ["stacks"] * 2


def shape(value):
    if isinstance(value, dict):
        return {key: shape(member) for key, member in value.items() if key != "warnings"}
    return shape(value[0]) if isinstance(value, list) else None


def test_the_replies_of_the_api_have_the_members_shown(daemon):
    status, profile = map(json.loads, manual.blocks("api.md", "json"))
    assert shape(status) == shape(daemon.status())
    assert shape(profile) == shape(daemon.profile(view="stacks"))


def test_the_api_lists_every_route_key_and_metric(daemon):
    def choices(route, status, **query):
        sentence = json.loads(daemon.get(route, status, **query))["error"]
        return re.split("; use (?:one of )?", sentence)[1].split(", ")

    words = choices("/none", 404)
    for route in "/v1/profile", "/v1/stream", "/v1/timeline":
        words += choices(route, 400, none=1)
    words += choices("/v1/profile", 400, view="none") + choices("/v1/profile", 400, format="none")
    words += re.findall(r"# TYPE perftap_(\w+)", daemon.get("/metrics").decode())
    assert [word for word in words
            if not re.search(f"`{word}[`?=]", manual.text("api.md"))] == []


def test_the_operators_commands(daemon, tmp_path):
    commands = re.findall(r"\| `((?:sudo )?perftapd? [^`]*)`", manual.text("operations.md"))
    said = manual.run("\n".join(commands), tmp_path, PERFTAP_SOCKET=daemon.socket)
    assert "Memory: " in said and "event cpu: ok" in said


def test_the_limits_on_filters_and_events_are_as_stated(daemon):
    def stated(limit):
        return int(re.search(rf"\| {limit} \| (\d+) \|", manual.text("operations.md"))[1])

    most = stated("Values of one filter")
    daemon.get("/v1/profile", pid=range(most))
    daemon.get("/v1/profile", 400, pid=range(most + 1))

    events = [f"--event=page-faults/name=e{n}/" for n in range(stated("Events") + 1)]
    rig.run("perftapd", "--check-config", *events[1:])
    assert "too many" in rig.run("perftapd", "--check-config", *events, status=2).stderr
