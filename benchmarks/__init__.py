"""opwire timed beside its peers. `python -m benchmarks --help` lists the suites."""

import os

# Otherwise OpenBLAS's threads spin after one contender's turn, on a core that the next one needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
