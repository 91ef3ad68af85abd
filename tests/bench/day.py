"""24 hours of a busy 64-CPU host on a simulated clock, in the default memory."""

import json
import subprocess

import rig

from . import measure


def run():
    elf = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    day = json.loads(subprocess.check_output([rig.BUILD / "tests/tools/day", elf, "64", "24"]))
    print(f"{day['samples']:,} of {day['fed']:,} samples counted; "
          f"{1 - day['evicted'] / day['samples']:.1%} keep their leaf (aim: 90%)")
    print(f"history and tables peaked at {day['peak_bytes'] / measure.MB:.1f} MB of their "
          f"{day['budget_bytes'] / measure.MB:.1f}; the longest second took "
          f"{day['longest_second_ms']} ms")
    print(f"the spike of 10 hours ago is {'' if day['top'] == day['spike'] else 'NOT '}on top")
    for keys, ms in day["query_ms"].items():
        print(f"the whole day, {keys}: {ms:.0f} ms (aim: 200)")
