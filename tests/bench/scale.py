"""Time and memory at ten times the usual size."""

from . import measure

USUAL = {"samples": 100_000, "distinct": 2000}
CASES = [
    ("samples", {}, ["samples"]),
    ("stacks", {"distinct": 20_000}, ["samples", "distinct"]),
    ("edges", {"branches": True, "samples": 20_000, "distinct": 100_000}, ["samples", "distinct"]),
    ("processes", {"processes": 2000}, ["samples", "processes"]),
    ("mappings", {"mappings": 5000, "distinct": 50_000}, ["samples", "mappings"]),
]


def run():
    for name, options, grown in CASES:
        costs = []
        for factor in 1, 10:
            sized = {key: value * factor if key in grown else value
                     for key, value in {**USUAL, **options}.items()}
            with measure.scratch() as folder:
                costs.append(measure.report(measure.synth(folder / "data", **sized), "--view",
                                            "branches" if "branches" in sized else "stacks"))
        usual, large = costs
        print(f"10x the {name:10} CPU {1000 * usual.cpu_s:5.0f} to {1000 * large.cpu_s:5.0f} ms "
              f"({large.cpu_s / usual.cpu_s:4.1f}x), memory {usual.mb:4.0f} to {large.mb:4.0f} MB "
              f"({large.mb / usual.mb:.1f}x)")
