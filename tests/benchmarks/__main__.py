"""python -m tests.benchmarks [NAME...] runs the named benchmarks, or all, and rewrites their tables in docs/."""

import sys
from importlib import import_module

ALL = [
    *("accuracy", "robustness", "methods", "dvem_grid", "mmlc", "discovery"),
    *("speed", "interfaces", "stream", "live", "scale", "training", "chaos", "memory"),
]

for name in (sys.argv[1:] or ALL) if __name__ == "__main__" else []:
    import_module(f"tests.benchmarks.{name}").main()
