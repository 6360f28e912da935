"""The real command, and a real server on a loopback port."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
OPWIRE = Path(sys.executable).with_name("opwire")
ON_A_CLUSTER = bool(os.environ.get("ON_A_CLUSTER"))
"""Every server is then a gateway. With one worker, it has as many places as a plain server."""


def environment(**variables):
    """This process's variables, without the settings of whoever runs the tests."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPWIRE_")}
    return kept | {"OPWIRE_DEVICE": "cpu"} | variables


def command(*words, env=None, **options):
    words = [OPWIRE, *map(str, words)]
    env = environment(**env or {})
    return subprocess.run(words, env=env, capture_output=True, text=True, timeout=300, **options)


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    port: int = 0
    http: httpx.Client = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def post(self, route, body, **options):
        """Python's own JSON library writes the body, unless it is text already."""
        content = body if isinstance(body, str | bytes) else json.dumps(body)
        return self.http.post(f"/v1/{route}", content=content, **options)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 300
        while not (found := re.search(pattern, self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)
        return found


@contextmanager
def serving(*flags, env=None, program=(OPWIRE,), wait=True):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        words = [*program, "serve", "--port", "0", *flags]
        env = environment(**({"OPWIRE_CLUSTER": "1"} if ON_A_CLUSTER else {}) | (env or {}))
        env["XDG_STATE_HOME"] = folder
        process = subprocess.Popen(words, env=env, cwd=folder, stdout=log, stderr=log)
        try:
            server = Server(process, Path(log.name))
            server.port = int(server.wait_for(r"running on https?://.*:(\d+)")[1])
            if wait:
                server.wait_for("Ready on")
            with httpx.Client(base_url=server.url, timeout=300) as server.http:
                yield server
        finally:
            process.kill()
            process.wait()


def assert_problem(response, status, code, *words):
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code), (
        problem
    )
    assert problem["title"]
    for word in words:
        assert word in problem["detail"]
