"""scikit-learn and SciPy, unchanged, on the arrays of a server."""

import os
import subprocess
import sys

from tests.support.server import ROOT, environment


def test_they_agree_with_their_runs_on_numpy(server):
    """SciPy reads SCIPY_ARRAY_API as it is imported, so this takes a process of its own."""
    reference = os.environ.get("OPWIRE_REFERENCE_DATA", "")
    words = sys.executable, "-m", "tests.array.library_jobs", server.url, reference
    subprocess.run(words, env=environment(SCIPY_ARRAY_API="1"), cwd=ROOT, check=True, timeout=300)
