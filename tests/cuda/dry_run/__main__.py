"""Runs `checks.py` and `launches.py`, in a process whose CuPy has no driver behind it."""

import sys

import pytest

from tests.cuda.dry_run import driver

driver.install()
options = ["-q", "--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
status = pytest.main(
    [*options, *[f"tests/cuda/dry_run/{name}.py" for name in ("checks", "launches")], *sys.argv[1:]]
)
sys.exit(status)
