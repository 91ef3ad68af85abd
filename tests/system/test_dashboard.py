"""The dashboard, in Chromium. Its figures are checked against the daemon's own."""

import collections
import datetime
import gzip
import json
import os
import subprocess
import types
import urllib.parse

import pytest

import rig
from rig import branches
from rig.web import Bridge, browser

THREAD = "<img src=x>"
FUNCTION = "<img><script>alert(1)</script>"


@pytest.fixture(scope="module")
def tab():
    with browser() as page:
        yield page


@pytest.fixture
def page(tab):
    yield tab
    tab.call("Page.navigate", url="about:blank")
    problems, tab.problems = tab.problems, []
    assert not problems


@pytest.fixture(scope="module")
def host(workload, tmp_path_factory):
    """A unit in which "first" ran, and then THREAD: the same but for the name of heavy."""
    if os.geteuid() != 0:
        pytest.skip("sampling a cgroup needs root")
    folder = tmp_path_factory.mktemp("dashboard")
    split = workload("split.c", "-fno-omit-frame-pointer")
    subprocess.run(["objcopy", split, folder / "first"], check=True)
    subprocess.run(["objcopy", f"--redefine-sym=heavy={FUNCTION}",
                    "--remove-section=.note.gnu.build-id", "--strip-debug", split, folder / THREAD],
                   check=True)

    with branches.unit() as (name, cgroup):
        config = folder / "perftap.conf"
        config.write_text("[daemon]\nwindow = 100ms\n[event cpu]\nsource = cpu-clock\nfreq = 997\n"
                          f"call-graph = fp\nlevels = user\ncgroup = /{name}.slice\n"
                          "[event absent]\nsource = uprobe:/nowhere:main\noptional = yes\n")
        with rig.Daemon("-c", config) as daemon, Bridge("-s", daemon.socket) as bridge:
            def run(program, seconds):
                subprocess.run([folder / program, str(seconds)], check=True,
                               preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))
                daemon.settle()
                return milliseconds(daemon.profile(view="totals")["to"])

            start = milliseconds(daemon.profile(view="totals")["to"])
            middle, end = run("first", 0.5), run(THREAD, 0.5)
            yield types.SimpleNamespace(
                daemon=daemon, bridge=bridge, run=run, start=start, middle=middle, end=end,
                url=lambda **keys: f"{bridge.url}&span={start}-{end}&"
                                   + urllib.parse.urlencode(keys, doseq=True),
                profile=lambda **keys: daemon.profile(**{"from_": start, "to": end, **keys}))


def milliseconds(time):
    return round(datetime.datetime.fromisoformat(time).timestamp() * 1000)


def number(text):
    return float(text.split()[0].replace(",", "").replace("−", "-").rstrip("%"))


def samples_shown(page):
    return int(number(page.text("#summary b:nth-of-type(2)")))


def row_of(profile, symbol):
    return next(row for row in profile["rows"] if row["symbol"] == symbol)


def find_frame(page, name, across):
    """Goes down a column of the flame graph, and returns the frame's depth and facts."""
    for depth in range(12):
        title, facts = page.hover(page.frame(depth, across))
        if title == name:
            return depth, facts
    pytest.fail(f"no frame {name} at {across}")


def test_zoom_by_mouse_and_keys_is_kept_in_the_url(page, host):
    page.open(host.url(process="first"))
    assert "token" not in page.state()
    profile = host.profile(process="first")
    depth, facts = find_frame(page, "left", 0.4)
    assert number(facts["Samples"]) == row_of(profile, "left")["total_samples"]
    assert page.hover(page.frame(depth, 0.93))[0] == "right"

    page.click(page.frame(depth, 0.4))
    assert page.state()["zoom"][-2:] == ["main", "left"]
    assert page.hover(page.frame(depth, 0.93))[0] == "left"
    page.open(page.value("location.href"))
    assert page.hover(page.frame(depth, 0.93))[0] == "left"

    page.press("Escape")
    assert page.hover(page.frame(depth, 0.93))[0] == "right"
    page.value("document.getElementById('flame').focus()")
    page.press(*["ArrowDown"] * depth, "ArrowRight")
    assert page.text("#frame").startswith("right: ")
    page.press("Enter")
    assert page.hover(page.frame(depth, 0.1))[0] == "right"
    page.value("history.back()")
    rig.wait_for(lambda: page.hover(page.frame(depth, 0.4))[0] == "left")


def test_search_inversion_and_the_table(page, host):
    page.open(host.url(process="first"))
    profile = host.profile(process="first")
    heavy = row_of(profile, "heavy")

    page.press("/", *"heav", "Enter")
    assert number(page.text("#matches")) == pytest.approx(
        100 * heavy["total_weight"] / profile["weight"], abs=0.06)
    page.press("i")
    title, facts = page.hover(page.frame(1, 0.4))
    assert (title, number(facts["Samples"])) == ("heavy", heavy["samples"])
    assert page.hover(page.frame(2, 0.4))[0] == "left"

    page.press("2")
    assert [row["Function"] for row in page.table()] == ["heavy"]
    page.press("Escape")
    assert [(row["Function"], number(row["Samples"])) for row in page.table()] == [
        (row["symbol"], row["samples"]) for row in profile["rows"]]


def test_dragging_selects_a_range_and_a_baseline(page, host):
    def at(ms):  # The plot leaves 52 pixels on its left and 14 on its right.
        left, right = page.point("#timeline", 0), page.point("#timeline", 1)
        share = (ms - host.start) / (host.end - host.start)
        return {**left, "x": left["x"] + 52 + share * (right["x"] - left["x"] - 66)}

    page.open(host.url(view="functions"))
    assert samples_shown(page) == host.profile()["samples"]
    page.drag(at(host.middle + 30), at(host.end - 30))
    start, end = map(int, page.state()["range"][0].split("-"))
    assert (start, end) == pytest.approx((host.middle, host.end), abs=(host.end - host.start) / 100)
    later = host.profile(from_=start, to=end)
    assert samples_shown(page) == later["samples"] < host.profile()["samples"]

    page.drag(at(host.start + 30), at(host.middle - 130), shift=True)
    start, end = map(int, page.state()["base"][0].split("-"))
    earlier = host.profile(from_=start, to=end)
    grew, *_, shrank = page.table()
    assert (grew["Function"], shrank["Function"]) == (later["rows"][0]["symbol"], "heavy")
    assert number(shrank["Change, points"]) == pytest.approx(
        -100 * row_of(earlier, "heavy")["weight"] / earlier["weight"], abs=0.06)


def test_a_long_table_of_changes_keeps_what_shrank_most(page, tmp_path):
    rig.run("tests/tools/synth", "--samples", 3000, "--distinct", 3000, "--depth", 2,
            tmp_path / "s")
    with Bridge("-i", tmp_path / "s") as bridge:
        bridge.finish()
        changes = collections.Counter()
        for sign, times in (-1, "from=0&to=5"), (1, "from=5&to=10"):
            half = json.loads(bridge.get(f"/v1/profile?limit=0&{times}"))
            for row in half["rows"]:
                changes[row["symbol"]] += sign * row["weight"] / half["weight"]
        assert sum(change > 0 for change in changes.values()) > 200

        page.open(f"{bridge.url}&view=functions&base=0-5000&range=5000-10000")
        grew, *_, shrank = page.table()
        assert [changes[grew["Function"]], changes[shrank["Function"]]] == pytest.approx(
            [max(changes.values()), min(changes.values())])


def test_the_flame_graph_colours_what_grew_red(page, host):
    def redness(across):
        red, _, blue, _ = page.value(
            "((c) => [...c.getContext('2d').getImageData("
            f"c.width * {across}, {page.ROW} + 2, 1, 1).data])(document.querySelector('#flame "
            "canvas'))")
        return red - blue

    page.open(host.url(range=f"{host.start}-{host.middle}", invert=1))
    page.press("d")
    assert page.state()["base"][0].startswith(f"{host.middle}-")
    page.open(host.url(base=f"{host.middle}-{host.end}", invert=1))
    depth, facts = find_frame(page, "heavy", 0.55)
    assert facts["Baseline"] == "0.0%" and number(facts["Change"]) == number(facts["Share"])
    assert redness(0.55) > 50 and redness(0.2) < -50


def test_names_stay_text(page, host):
    page.open(host.url(by="comm"))
    assert THREAD in page.text("#legend")
    assert page.hover(page.frame(1, 0.2))[0] == THREAD
    page.click(f"#legend button[title='{THREAD}']")
    assert page.text("#filters") == f"comm={THREAD}"
    assert samples_shown(page) == host.profile(comm=THREAD)["samples"]
    page.press("2")
    assert (page.table()[0]["Function"], page.table()[0]["Object"]) == (FUNCTION, THREAD)
    assert page.value("document.images.length") == 1  # The logo.


def test_it_updates_live_until_it_is_paused(page, host):
    page.open(host.bridge.url)
    before = samples_shown(page)
    host.run("first", 0.1)
    after = host.daemon.status()["samples"]
    assert after > before
    rig.wait_for(lambda: samples_shown(page) == after, "the new samples")
    now = page.value("performance.now()")  # A pause keeps the timeline's range, which may lag.
    rig.wait_for(lambda: page.value("performance.getEntriesByName('load')[0].startTime") > now)

    page.press("p")
    assert page.text("#live") == "Paused"
    host.run("first", 0.1)
    page.press("2")
    assert samples_shown(page) == after
    page.press("p")
    assert samples_shown(page) == host.daemon.status()["samples"] > after


def test_what_cannot_be_shown_is_explained(page, host):
    page.open(host.url(event="absent"))
    assert host.daemon.event("absent")["reason"] in page.text("#empty")
    page.open(host.url(view="branches"))
    assert "has no branch stacks" in page.text("#empty")
    page.open(host.url(comm="nobody"))
    assert "filters match none" in page.text("#notices")


def test_downloads_are_of_what_is_on_screen(page, host, tmp_path):
    page.open(host.url(process="first"))
    page.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    for kind, suffix, unpack in [("folded", "folded", bytes), ("pprof", "pb.gz", gzip.decompress)]:
        page.click("#download summary")
        page.click(f"#formats button[value={kind}]")
        saved, = rig.wait_for(lambda: list(tmp_path.glob(f"perftap-cpu-*.{suffix}")))
        assert unpack(saved.read_bytes()) == unpack(host.daemon.get(
            "/v1/profile", format=kind, process="first", from_=host.start, to=host.end))


def test_branches_the_token_prompt_and_a_bridge_that_has_gone(page, tmp_path):
    rig.run("tests/tools/synth", "--branches", "--samples", 500, "--distinct", 40, tmp_path / "b")
    with Bridge("-i", tmp_path / "b") as bridge:
        bridge.finish()
        page.open(f"http://{bridge.address}/#view=branches")
        assert "needs its token" in page.text("#login") and not page.text("#summary")
        page.call("Input.insertText", text=f" {bridge.token}")
        page.press("Enter")
        page.click("#rows button[value='sort mispredicted']")

        rows = json.loads(bridge.get("/v1/profile?view=branches&sort=mispredicted"))["rows"]
        assert len(page.table()) == len(rows) > 30
        for shown, row in zip(page.table(), rows):
            assert [number(shown[title]) for title in ("Count", "Mispredicted", "Mean cycles")] == (
                pytest.approx([row["count"], 100 * row["mispredicted"] / row["count"],
                               row["cycles"] / row["count"]], abs=0.06))
    rig.wait_for(lambda: "does not answer" in page.text("#offline"))


@pytest.mark.parametrize("name, field, said", [
    ("lbr-lost.data", "lost", "lost in this range"),
    ("dwarf-stack-arm64.data", "truncated", "truncated"),
])
def test_loss_and_truncation_are_shown(page, corpus, name, field, said):
    with Bridge("-i", corpus / name) as bridge:
        bridge.finish()
        profile = json.loads(bridge.get("/v1/profile?view=stacks"))
        page.open(bridge.url)
        notice = next(line for line in page.text("#notices").splitlines() if said in line)
        assert number(notice) == pytest.approx(
            profile[field] * (1 if field == "lost" else 100 / profile["samples"]), abs=0.06)
