"""Each view and format, asked of a daemon that holds a small and a large profile."""

import time

import rig

from . import measure

PYTHON = "/usr/bin/python3"
STACK_QUERIES = ["view=functions", "view=stacks", "view=totals&by=pid,object", "match=Py",
                 "view=stacks&limit=0", "format=tree", "format=folded", "format=pprof",
                 "format=rows"]
BRANCH_QUERIES = ["view=branches", "view=blocks", "view=calls", "view=branches&format=rows",
                  *(f"object=python3.11&format={form}" for
                    form in ("bolt", "llvm-profgen", "create-gcov"))]


def timed(daemon, target):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        size = len(daemon.get(target))
        times.append(time.perf_counter() - start)
    return f"{1000 * min(times):8.1f} ms {size / 1000:9,.0f} KB"


def run():
    print(f"{'':52}{'1,000 distinct':>24}{'50,000 distinct':>24}")
    for queries, kind in (STACK_QUERIES, {}), (BRANCH_QUERIES, {"branches": True}):
        targets = [f"/v1/profile?{query}" for query in queries]
        if not kind:
            targets += ["/v1/timeline?step=1s&by=pid", "/v1/status", "/metrics"]
        columns = []
        for distinct in 1000, 50_000:
            with measure.scratch() as folder:
                data = measure.synth(folder / "data", samples=4 * distinct, distinct=distinct,
                                     elf=PYTHON, **kind)
                with rig.Daemon("--replay", data, "--memory", "1G") as daemon:
                    daemon.finish()
                    columns.append([timed(daemon, target) for target in targets])
        for target, small, large in zip(targets, *columns):
            print(f"{target:52}{small}{large}")
