"""summary.py RESULTS BUILD: adds up what ./dev test ran, and fails unless all of it passed."""

import collections
import pathlib
import re
import sys
import xml.etree.ElementTree as xml


def unit_outcomes(build):
    words = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
    for log in build.glob("tests/**/*.log"):
        text = log.read_text(errors="replace")
        for word, name in set(re.findall(r"^\[ +(OK|FAILED|SKIPPED) +\] (\w+)$", text, re.M)):
            yield words[word], f"{log.stem}.{name}"


def system_outcomes(report):
    for case in xml.parse(report).iter("testcase") if report.exists() else ():
        name = f"{case.get('classname')}.{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            yield "failed", name
        elif (skip := case.find("skipped")) is not None:
            yield "skipped", f"{name}: {skip.get('message')}"
        else:
            yield "passed", name


def main(results, build):
    parts = {"unit": list(unit_outcomes(build)),
             "system": list(system_outcomes(results / "system.xml"))}
    for status in sorted(results.glob("*.status")):
        outcomes = parts.setdefault(status.stem, [])
        failed = status.read_text().strip() != "0"
        # A step with no tests of its own counts as one, and so does a crash between tests.
        if not outcomes or (failed and not any(word == "failed" for word, _ in outcomes)):
            outcomes.append(("failed" if failed else "passed", status.stem))

    counts = collections.Counter()
    for word, name in (outcome for outcomes in parts.values() for outcome in outcomes):
        counts[word] += 1
        if word != "passed":
            print(f"{word}: {name}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(pathlib.Path, sys.argv[1:])))
