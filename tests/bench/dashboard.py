"""The dashboard at 50,000 distinct stacks, in Chromium without a GPU."""

import json
import statistics

from bench import measure
from rig.web import Bridge, browser

STACKS = 50000
ROUNDS = 10

WATCH = """
    window.seen = { flame: [], load: [], longtask: [] };
    window.note = (entries) => entries.forEach((entry) =>
        seen[entry.entryType === "measure" ? entry.name : "longtask"].push(entry.duration));
    window.observer = new PerformanceObserver((list) => note(list.getEntries()));
    observer.observe({ entryTypes: ["measure", "longtask"] });
"""


def take_seen(page):
    return page.value("note(observer.takeRecords()),"
                      "[seen, seen = { flame: [], load: [], longtask: [] }][0]")


def report(page, what):
    seen = take_seen(page)
    draws, stalls = seen["flame"], seen["longtask"]
    print(f"{what:<8} {len(draws):4} drawings: median {statistics.median(draws):.1f} ms, worst "
          f"{max(draws):.1f} ms; {len(stalls)} stalls over 50 ms"
          + (f", worst {max(stalls):.0f} ms" if stalls else "")
          + (f"; ready in {max(seen['load']):.0f} ms" if what in ("open", "invert", "compare")
             else ""))


def run():
    with measure.scratch() as folder:
        data = measure.synth(folder / "perf.data", samples=12 * STACKS, distinct=STACKS,
                             seconds=120)
        with Bridge("-i", data) as bridge, browser(1920, 1080) as page:
            bridge.finish()
            body = bridge.get("/v1/profile?format=tree")
            tree = json.loads(body)
            print(f"{len(tree['rows']):,} stacks, {len(tree['nodes']):,} frames, "
                  f"{len(body) / measure.MB:.1f} MB a reply (aim: drawings under 16 ms)")

            page.call("Page.enable")
            page.call("Page.addScriptToEvaluateOnNewDocument", source=WATCH)
            page.open(bridge.url)
            report(page, "open")
            for i in range(5 * ROUNDS):
                page.hover(page.frame(3, (i + 0.5) / (5 * ROUNDS)))
            report(page, "hover")
            for i in range(ROUNDS):
                page.click(page.frame(6, (i + 0.5) / ROUNDS))
                assert page.state()["zoom"]
                page.press("Escape")
            report(page, "zoom")
            for key in ["/", *tree["names"][-1], "Escape"]:
                page.press(key)
            report(page, "search")
            page.press("i")
            report(page, "invert")
            page.press("i")
            take_seen(page)
            page.press("d")
            report(page, "compare")
            assert not page.problems, page.problems
