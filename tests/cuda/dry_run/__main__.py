"""Runs the checks in `checks.py`, in a process whose CuPy has no driver behind it."""

import sys

import pytest

from tests.cuda.dry_run import driver

driver.install()
options = ["-q", "--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
sys.exit(pytest.main([*options, "tests/cuda/dry_run/checks.py", *sys.argv[1:]]))
