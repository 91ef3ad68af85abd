"""./dev bench [NAME]...: measures perftap beside its peers. Run it as root on a quiet machine."""

import importlib
import sys

NAMES = ["live", "stacks", "replay", "views", "scale", "footprint", "flood", "fanout", "clients",
         "startup", "cpus", "day", "dashboard", "softlbr"]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(NAMES)}")
sys.stdout.reconfigure(line_buffering=True)
for name in sys.argv[1:] or NAMES:
    module = importlib.import_module(f"bench.{name}")
    print(f"\n== {name}: {module.__doc__.splitlines()[0]}")
    module.run()
