"""Every query key, alone and combined, on profiles and on streams, against made-up recordings."""

import collections
import gzip
import itertools
import json

import pytest

import rig
from rig import branches as branch_rig

SAMPLES = 3000
PIDS = [1000, 1001, 1002]


@pytest.fixture(scope="module")
def program(workload):
    return workload("demo.c")


def replay(tmp_path_factory, program, *options):
    data = tmp_path_factory.mktemp("queries") / "perf.data"
    rig.run("tests/tools/synth", "--samples", SAMPLES, "--distinct", 40, "--depth", 6,
            "--processes", 3,
            "--seconds", 10, "--elf", program, *options, data)
    with rig.Daemon("--replay", data) as daemon:
        daemon.finish()
        yield daemon


@pytest.fixture(scope="module")
def stacks(tmp_path_factory, program):
    yield from replay(tmp_path_factory, program)


@pytest.fixture(scope="module")
def branches(tmp_path_factory, program):
    yield from replay(tmp_path_factory, program, "--branches")


def lines(body):
    return [json.loads(line) for line in body.splitlines()]


def add_up(rows, key, value="samples"):
    sums = collections.Counter()
    for row in rows:
        sums[key(row)] += row[value]
    return sums


def test_functions_follow_from_stacks(stacks):
    rows = stacks.profile(view="stacks", limit=0)["rows"]
    functions = stacks.profile(limit=0)["rows"]
    assert +add_up(functions, lambda row: row["symbol"]) == add_up(rows,
                                                                   lambda row: row["stack"][-1])
    for function in functions:
        assert function["total_samples"] == sum(row["samples"] for row in rows
                                                if function["symbol"] in row["stack"])


@pytest.mark.parametrize("view, sort, key", [
    ("functions", "weight", "weight"), ("functions", "total", "total_weight"),
    ("stacks", "count", "samples"), ("branches", "count", "count"),
    ("branches", "mispredicted", "mispredicted"), ("branches", "cycles", "cycles"),
    ("blocks", "cycles", "cycles"),
])
def test_a_limit_keeps_the_first_rows_and_other_has_the_rest(stacks, branches, view, sort, key):
    daemon, amount = (stacks, "samples") if view in ("functions", "stacks") else (branches, "count")
    whole = daemon.profile(view=view, sort=sort, by="pid", limit=0)
    values = [row[key] for row in whole["rows"]]
    assert len(values) > 5 and values == sorted(values, reverse=True)
    for limit in 1, 2, 5:
        part = daemon.profile(view=view, sort=sort, by="pid", limit=limit)
        assert part["rows"] == whole["rows"][:limit]
        assert sum(row[amount] for row in part["rows"]) + part["other"][amount] == whole[amount]


def test_filters_are_or_within_a_key_and_and_between_keys(stacks, program):
    rows = stacks.profile(view="stacks", by="pid,comm,object", limit=0)["rows"]
    filters = {
        "pid": (PIDS[:2], lambda row: row["pid"] in PIDS[:2]),
        "tid": (PIDS[1:], lambda row: row["pid"] in PIDS[1:]),
        "comm": (rows[0]["comm"], lambda row: row["comm"] == rows[0]["comm"]),
        "match": (["sort_", "sign_"],
                  lambda row: any("sort_" in name or "sign_" in name for name in row["stack"])),
        "object": ([rows[0]["build_id"].upper(), "libnothing.so"], lambda row: True),
    }
    for keys in itertools.chain(*(itertools.combinations(filters, n) for n in (1, 2, 5))):
        query = {key: filters[key][0] for key in keys}
        want = sum(row["samples"] for row in rows if all(filters[key][1](row) for key in keys))
        assert stacks.profile(view="totals", **query)["samples"] == want, keys
        assert sum(line["samples"] for line in stacks.stream(after=0, **query)) == want, keys
    for name in program, program.name:
        assert stacks.profile(object=name)["samples"] == SAMPLES


@pytest.mark.parametrize("key", ["cgroup", "unit", "container", "pod_uid"])
def test_what_a_recording_does_not_know_is_null_and_matches_nothing(stacks, key):
    assert [row[key] for row in stacks.profile(view="totals", by=key)["rows"]] == [None]
    reply = stacks.profile(**{key: "a"})
    assert (reply["samples"], [each["code"] for each in reply["warnings"]]) == (0, ["no_match"])


def test_ranges_and_the_timeline_agree(stacks):
    timeline = json.loads(stacks.get("/v1/timeline", step="2s", by="pid"))["rows"]
    assert sum(row["samples"] for row in timeline) == SAMPLES
    times = sorted({row["time"] for row in timeline})
    assert len(times) >= 5
    for start, end in zip(times, times[1:]):
        reply = stacks.profile(from_=start, to=end, view="totals", by="pid")
        assert add_up(reply["rows"], lambda row: row["pid"]) == add_up(
            [row for row in timeline if row["time"] == start], lambda row: row["pid"])
    assert stacks.profile(last="3s")["windows"] == 3
    assert stacks.profile(last="3s") == stacks.profile(from_="-3s", to="now")
    assert next(stacks.stream(last="3s"))["rows"] == stacks.profile(last="3s")["rows"]

    top = lines(stacks.get("/v1/timeline", step="1h", by="pid", limit=1, format="rows"))
    assert [row["other"] for row in top] == [False, True]
    assert sum(row["samples"] for row in top) == SAMPLES


def test_every_format_of_stacks_says_the_same(stacks):
    rows = stacks.profile(view="stacks", by="comm", limit=0)["rows"]
    want = add_up(rows, lambda row: (row["comm"], *row["stack"]))

    for route, more in ("/v1/profile", {}), ("/v1/stream", {"after": 0}):
        folded = [line.rpartition(" ") for line in stacks.get(route, format="folded",
                                                              **more).decode().splitlines()]
        assert {tuple(names.split(";")): int(count) for names, _, count in folded} == want
        flat = lines(stacks.get(route, format="rows", view="stacks", by="comm", **more))
        assert add_up(flat, lambda row: (row["comm"], *row["stack"])) == want

    tree = stacks.profile(format="tree", by="comm")

    def path(node):
        parent, name = tree["nodes"][node]
        return (*(path(parent) if parent is not None else ()), tree["names"][name])

    assert add_up(tree["rows"], lambda row: (row["comm"], *path(row["node"]))) == want
    diff = rig.perftap_json("diff", "-s", stacks.socket, "--view", "stacks", "--by", "comm",
                            "--base-last", "1s", "--limit", 0)
    assert add_up(diff["rows"], lambda row: (row["comm"], *row["stack"])) == want
    weights = stacks.get("/v1/profile", format="folded", value="weight", limit=3).splitlines()
    assert sum(int(line.split()[-1]) for line in weights) == stacks.profile()["weight"]
    assert b"sort_fields" in gzip.decompress(stacks.get("/v1/profile", format="pprof"))


def test_rows_of_branches_are_flat_and_end_with_other(branches):
    reply = branches.profile(view="branches", limit=3)
    *rows, other = lines(branches.get("/v1/profile", view="branches", limit=3, format="rows"))
    assert [(row["from_address"], row["to_build_id"], row["count"]) for row in rows] == [
        (row["from"]["address"], row["to"]["build_id"], row["count"]) for row in reply["rows"]]
    assert (other["other"], other["from_address"],
            other["count"]) == (True, None, reply["other"]["count"])
    assert list(other) == list(rows[0]) and list(other)[:4] == ["time", "duration_ms", "host",
                                                                "event"]


def test_a_taken_share_is_of_the_blocks_that_reach_the_branch(branches):
    blocks = [(int(row["start"]["offset"], 16), int(row["end"]["offset"], 16), row["count"])
              for row in branches.profile(view="blocks", limit=0)["rows"]]
    rows = [row for row in branches.profile(view="branches", limit=0)["rows"]
            if row["taken_share"] is not None]
    assert rows
    for row in rows:
        at = int(row["from"]["offset"], 16)
        taken = sum(count for _, end, count in blocks if end == at)
        reached = sum(count for start, end, count in blocks if start <= at <= end)
        assert row["taken_share"] == pytest.approx(taken / reached, abs=1e-4)


def test_calls_join_the_functions_at_both_ends(workload, tmp_path):
    data = tmp_path / "perf.data"
    with branch_rig.started(workload("known_branches.c", "-pthread"), "skewed") as target:
        rig.run("perftap-softlbr", "-p", target.pid, "-o", data, "--duration", "1s",
                "--overhead", "50%")
    reply = rig.perftap_json("report", "-i", data, "--view", "calls")
    assert [(row["caller"], row["callee"]) for row in reply["rows"]] == [
        ("skewed", "often"), ("skewed", "seldom")]
    assert sum(row["count"] for row in reply["rows"]) == reply["count"]


def test_inline_adds_lines_to_every_view(stacks, branches):
    function = next(row for row in stacks.profile(inline=1)["rows"]
                    if row["symbol"] == "sort_fields")
    assert function["file"].endswith("demo.c") and function["line"] > 0
    stack = stacks.profile(view="stacks", inline=1, match="sort_fields")["rows"][0]
    at = stack["stack"].index("sort_fields")
    assert stack["files"][at].endswith("demo.c") and stack["lines"][at] > 0
    ends = [row["from"] for row in branches.profile(view="branches", inline=1)["rows"]]
    assert any(end["symbol"] == "sort_fields" and end["file"].endswith("demo.c") for end in ends)


@pytest.mark.parametrize("query, status, words", [
    ({"view": "branches"}, 404, "has no branch stacks"),
    ({"event": "nothing"}, 400, "use an index or one of"),
    ({"event": 1}, 400, "use an index or one of"),
    ({"colour": "red"}, 400, "event, view"),
])
def test_a_question_without_an_answer(stacks, query, status, words):
    for route in "/v1/profile", "/v1/stream":
        assert words in json.loads(stacks.get(route, status=status, **query))["error"]
