"""python -m tests.benchmarks [NAME...] runs the named benchmarks, or all, and rewrites their tables in docs/."""

import sys
from importlib import import_module

ALL = [
    *("accuracy", "robustness", "methods", "dvem_grid", "mmlc", "discovery", "words", "timeline"),
    *("speed", "gpu", "interfaces", "stream", "live", "scale", "forced", "training", "chaos", "memory", "commands"),
]

if __name__ == "__main__":
    failures = []
    for name in sys.argv[1:] or ALL:
        try:
            import_module(f"tests.benchmarks.{name}").main()
        except AssertionError as error:  # a missed figure must not keep the others from being measured
            failures.append(f"{name}: {error}")
    sys.exit("\n".join(failures) or 0)
