"""python -m tests.benchmarks [NAME...] runs the named benchmarks, or all, and builds each index once."""

import sys
from importlib import import_module

for name in sys.argv[1:] or ["accuracy", "speed"]:
    import_module(f"tests.benchmarks.{name}").main()
