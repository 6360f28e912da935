"""The real command, and a real server on a loopback port."""

import io
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import httpx

from tests.support.fork_server import Forked

ROOT = Path(__file__).resolve().parents[2]
OPWIRE = Path(sys.executable).with_name("opwire")
INSTALLED = (OPWIRE,)
"""The `program` that starts the installed command in a new interpreter, as a user does."""
ON_A_CLUSTER = bool(os.environ.get("ON_A_CLUSTER"))
"""Every server is then a gateway. With one worker, it runs as much at once as a plain server."""
NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""For clients of plain HTTP. To load the usual certificates takes longer than most tests do."""


def environment(**variables):
    """This process's variables, without the settings of whoever runs the tests."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OPWIRE_")}
    return kept | {"OPWIRE_DEVICE": "cpu"} | variables


def start(words, *, env, program=None, prelude="", **options):
    """Start `opwire` with these words, by a fork unless `program` gives a command line to run.

    `prelude` is Python code that a fork runs first.
    """
    # A fork would ignore these variables, which Python and Numba read as they load.
    changed = [name for name, value in env.items() if value != os.environ.get(name)]
    if program or any(name.startswith(("PYTHON", "NUMBA_")) for name in changed):
        assert not prelude
        return subprocess.Popen([*(program or INSTALLED), *map(str, words)], env=env, **options)
    return Forked(words, env=env, prelude=prelude, **options)


def command(*words, env=None, input="", **options):
    """Run `opwire` to its end, like `subprocess.run`."""
    with ExitStack() as stack:
        stdin, stdout, stderr = (
            stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)
        )
        stdin.write(input)
        stdin.seek(0)
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        process = start(words, env=environment(**env or {}), cwd=Path.cwd(), **streams, **options)
        stack.callback(process.kill)
        status = process.wait(300)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(words, status, stdout.read(), stderr.read())


def command_here(*words):
    """Like `command`, but in this process, which is far cheaper. For those that call a server."""
    from opwire_service.__main__ import main

    stdout, stderr, argv = io.StringIO(), io.StringIO(), ["opwire", *map(str, words)]
    with (
        patch.object(sys, "argv", argv),
        patch.object(sys, "excepthook"),  # Typer replaces it.
        patch.dict(os.environ, environment(), clear=True),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as ending:
            status = ending.code or 0
    if isinstance(status, str):
        status, _ = 1, stderr.write(status)
    return subprocess.CompletedProcess(words, status, stdout.getvalue(), stderr.getvalue())


@dataclass
class Server:
    process: subprocess.Popen | Forked
    log: Path
    port: int = 0
    http: httpx.Client = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def grpc_address(self):
        return "127.0.0.1:" + self.wait_for(r"gRPC is on .*:(\d+)")[1]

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
def running(*words, env=None, **options):
    """`opwire` in a temporary folder, with its output in a log. It is killed after the block."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "log").open("w") as log,
        Path(os.devnull).open() as nothing,
    ):
        env = environment(**env or {}, XDG_STATE_HOME=folder, DASK_TEMPORARY_DIRECTORY=folder)
        options = {"cwd": folder, "stdin": nothing, "stdout": log, "stderr": log} | options
        process = start(words, env=env, **options)
        try:
            yield Server(process, Path(log.name))
        finally:
            process.kill()
            process.wait()


@contextmanager
def serving(*flags, env=None, wait=True, **options):
    """`opwire serve` on a free port. With `wait`, the block begins once the server is ready."""
    with ExitStack() as stack:
        if ON_A_CLUSTER and "--cluster" not in flags:
            from tests.support.cluster import one_worker  # That module imports this one.

            flags += stack.enter_context(one_worker(env=env, **options))
        server = stack.enter_context(running("serve", "--port", "0", *flags, env=env, **options))
        server.port = int(server.wait_for(r"running on https?://.*:(\d+)")[1])
        if wait:
            server.wait_for("Ready on")
        with httpx.Client(base_url=server.url, timeout=300, verify=NO_AUTHORITIES) as server.http:
            yield server


def assert_problem(response, status, code, *words):
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code), (
        problem
    )
    assert problem["title"]
    for word in words:
        assert word in problem["detail"]
