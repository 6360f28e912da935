"""Runs the checks in `checks.py`, in a process whose CuPy has no driver behind it."""

import os
import sys

import pytest

from tests.cuda.dry_run import driver

driver.install()
options = ["-q", "--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
status = pytest.main([*options, "tests/cuda/dry_run/checks.py", *sys.argv[1:]])
sys.stdout.flush()
# Cached plans keep CuPy's objects until the interpreter shuts down. Freeing them then would call
# the driver's functions, which are written in Python and already gone.
os._exit(status)
