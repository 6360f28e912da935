"""Data from outside the project, in the folder that OPWIRE_REFERENCE_DATA names."""

import json
import os
from pathlib import Path

import pytest

FOLDER = os.environ.get("OPWIRE_REFERENCE_DATA")

needs_the_folder = pytest.mark.skipif(not FOLDER, reason="OPWIRE_REFERENCE_DATA is not set")


def load(name):
    lines = Path(FOLDER, name).read_text().splitlines() if FOLDER else []
    return list(map(json.loads, lines))
