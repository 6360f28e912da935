"""Servers on free loopback ports, ready when their `with` block starts and gone when it ends."""

import os
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import platformdirs
import psutil

from benchmarks.peers import MLSERVER
from benchmarks.processes import Process
from benchmarks.servers import HOST
from benchmarks.timing import Call, Turn, check, turn

STARTUP_SECONDS = 300  # A first start compiles the kernels.


@dataclass(frozen=True)
class Server:
    process: Process
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def turn(self, call: Call) -> float:
        seconds = turn(call)
        self.process.settle()
        return seconds

    def checked(self, call: Call, expected: Any) -> Turn:
        """Check one answer, and return what times a turn."""
        check(self.url, call(), expected)
        return partial(self.turn, call)

    def roles(self) -> dict[str, list[psutil.Process]]:
        """A local cluster's processes."""
        gateway = psutil.Process(self.process.pid)
        children = gateway.children()
        workers = [child for child in children if "worker" in child.cmdline()]
        scheduler = [child for child in children if child not in workers]
        return {"Gateway": [gateway], "Scheduler": scheduler, "Workers": workers}

    def is_ready(self, probe: str | None) -> bool:
        with suppress(ConnectionError, httpx.TransportError):
            socket.create_connection((HOST, self.port)).close()
            return probe is None or httpx.get(self.url + probe, trust_env=False).is_success
        return False


@contextmanager
def folder_on_disk() -> Iterator[Path]:
    """Beside a real server's state folder, since /tmp may be in memory."""
    parent = platformdirs.user_state_path(ensure_exists=True)
    with tempfile.TemporaryDirectory(prefix="opwire-benchmark-", dir=parent) as folder:
        yield Path(folder)


@contextmanager
def opwire(
    *flags: str, cores: Sequence[int] = (), env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    program = Path(sys.executable).with_name("opwire")
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    with folder_on_disk() as state:
        command = [*pinned, program, "serve", "--state-dir", state, *flags, "--device", "cpu"]
        with _serve([*command, "--host", HOST, "--port"], "/health/ready", env) as server:
            yield server


def bare() -> AbstractContextManager[Server]:
    return _serve([sys.executable, "-m", "benchmarks.servers.bare"])


def echo() -> AbstractContextManager[Server]:
    return _serve([sys.executable, "-m", "benchmarks.servers.echo"])


def mlserver() -> AbstractContextManager[Server]:
    return _serve([MLSERVER.python, "-m", "benchmarks.servers.mlserver"], "/v2/models/rsub/ready")


@contextmanager
def _serve(
    command: list[str | Path], probe: str | None = None, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Run a command that takes its port last."""
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    inherited = {name: value for name, value in os.environ.items() if name != "OPWIRE_API_KEY"}
    with Process([*command, port], env={**inherited, **(env or {})}) as process:
        server, deadline = Server(process, port), time.monotonic() + STARTUP_SECONDS
        while not server.is_ready(probe):
            if not process.is_running or time.monotonic() > deadline:
                raise process.failure("did not become ready")
            time.sleep(0.1)
        process.settle()
        yield server
