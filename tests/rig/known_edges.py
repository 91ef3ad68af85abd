"""The branches that workloads/known_edges.c takes."""

import collections

import pytest

# How often in one turn of its loop, by the functions at either end.
TURN = {("main", "often"): 3, ("often", "main"): 3, ("main", "seldom"): 1, ("seldom", "leaf"): 1,
        ("leaf", "seldom"): 1, ("seldom", "main"): 1, ("main", "main"): 1}


def check(rows):
    """Asserts that rows of the view `branches` are its edges, in their proportions."""
    counts = collections.Counter()
    for row in rows:
        counts[row["from"]["symbol"], row["to"]["symbol"]] += row["count"]
    total = sum(counts.values())
    shares = {edge: count / total for edge, count in counts.items() if count > total / 200}
    turn = sum(TURN.values())
    assert shares == pytest.approx({edge: n / turn for edge, n in TURN.items()}, abs=0.03)
