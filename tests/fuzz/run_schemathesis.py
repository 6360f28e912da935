"""Runs Schemathesis against a server of its own. Its arguments go to `schemathesis run`."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import OPWIRE, serving

CONFIG = Path(__file__).with_name("schemathesis.toml")
KEY = "correct-horse-battery"
AUTHORIZATION = f"Bearer {KEY}"


@contextmanager
def target():
    """With little memory, the most work that a request may ask for is soon done."""
    with serving("--api-key", KEY, env={"OPWIRE_MAX_MEMORY_BYTES": "16MiB"}) as server:
        server.http.headers["Authorization"] = AUTHORIZATION
        server.http.timeout = 60
        yield server
        assert server.http.get("/health/ready").status_code == 200
        assert "Traceback" not in server.log.read_text(), server.log.read_text()


def schemathesis(server, *flags):
    words = [OPWIRE.with_name("schemathesis"), "--config-file", CONFIG, "run", *flags]
    words += ["--header", f"Authorization: {AUTHORIZATION}", f"{server.url}/openapi.json"]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(words, cwd=folder).returncode


if __name__ == "__main__":
    with target() as running:
        status = schemathesis(running, *sys.argv[1:])
    sys.exit(status)
