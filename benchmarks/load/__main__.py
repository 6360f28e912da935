"""`python -m benchmarks.load [soak|overload|limits|training] [--minutes M]`"""

import argparse
import sys

from benchmarks.load.limits import limits
from benchmarks.load.overload import overload
from benchmarks.load.soak import soak
from benchmarks.load.training import training
from benchmarks.processes import leave_cleanly_on_signals

if __name__ == "__main__":
    parts = {
        "soak": lambda: soak(options.minutes),
        "overload": overload,
        "limits": limits,
        "training": training,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load")
    parser.add_argument("part", nargs="?", choices=parts, help="all of them by default")
    parser.add_argument("--minutes", type=float, default=10, help="the soak's length")
    options = parser.parse_args()
    leave_cleanly_on_signals()
    results = [run() for name, run in parts.items() if options.part in (None, name)]
    sys.exit(not all(results))
