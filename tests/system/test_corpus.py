"""Real recordings from Intel, AMD and Arm machines, against the counts that perf gives."""

import collections
import json
import os

import pytest

import rig

FACTS_PATH = rig.CORPUS / "expected.json"
FACTS = json.loads(FACTS_PATH.read_text()) if FACTS_PATH.exists() else {"missing": None}


@pytest.fixture(params=FACTS)
def recording(request, corpus):
    return corpus / request.param, FACTS[request.param]["expected"]


def report(path, event, view, *options):
    return rig.perftap_json("report", "-i", path, "--event", event, "--view", view, "--limit", 0,
                            *options)


def top(counts):
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0].encode()))
    return [list(item) for item in ranked[:5]]


def test_status(recording):
    path, expected = recording
    status = rig.perftap_json("status", "-i", path)

    assert status["source"]["kind"] == "replay" and status["source"]["state"] == "finished"
    for key in "samples", "lost", "lost_samples":
        assert status[key] == expected[key], key
    for event, want in zip(status["events"], expected["events"], strict=True):
        assert (event["samples"], event["weight"]) == (want["samples"], want["period_sum"])
        assert event["sample_type"] == want["sample_type"]
        assert event["name"] == want["name"] or not want["name_stored"]
        assert event["lost"] is None
    assert sum(event["branches"] or 0 for event in status["events"]) == expected["branch_entries"]

    for index, event in enumerate(status["events"]):
        if not event["branches"]:
            continue
        if "CALL_STACK" in expected["events"][index]["branch_sample_type"]:
            assert event["branches_skipped"] == event["branches"]
            continue
        edges = report(path, index, "branches")
        counted = sum(row["count"] for row in edges["rows"]) + edges["other"]["count"]
        assert counted + event["branches_skipped"] == event["branches"]


def test_top_comms_and_objects(recording):
    path, expected = recording
    comms, objects = collections.Counter(), collections.Counter()

    for index, event in enumerate(expected["events"]):
        if event["samples"]:
            for row in report(path, index, "totals", "--by", "comm,object")["rows"]:
                comms[row["comm"]] += row["samples"]
                objects[os.path.basename(row["object"])] += row["samples"]
    assert top(comms) == expected["top_comms"]
    assert top(objects) == expected["top_dsos"]
