"""Runs data-apis/array-api-tests from a folder, against a server of its own.

Usage: python -m tests.array.conformance FOLDER [pytest's arguments]
"""

import subprocess
import sys

from tests.support.server import INSTALLED, environment, serving

OPTIONS = "-q", "--max-examples", "5", "--derandomize", "-p", "no:cacheprovider"


def main(folder, *arguments):
    with serving("--state-dir", "none", program=INSTALLED) as server:
        env = environment(ARRAY_API_TESTS_MODULE="opwire.array", OPWIRE_URL=server.url)
        words = sys.executable, "-m", "pytest", *OPTIONS, *(arguments or ["array_api_tests"])
        return subprocess.call(words, cwd=folder, env=env)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
