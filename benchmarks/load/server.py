"""A real server with several tenants, and what its /metrics say."""

import os
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import Process
from benchmarks.servers import HOST
from benchmarks.servers.launch import STARTUP_SECONDS, Server, folder_on_disk

KEYS = tuple(f"key-of-tenant-{number}" for number in range(4))


@dataclass(frozen=True)
class Gauges:
    rss: int
    files: int
    live: int
    pooled: int
    resident: int
    queued: int
    running: int
    statuses: Counter[int]

    @property
    def unpooled(self) -> int:
        """The resident set, less the blocks that the server keeps for reuse on purpose."""
        return self.rss - self.pooled

    @property
    def is_idle(self) -> bool:
        return not (self.live or self.queued or self.running)


class Shared(Server):
    def get(self, path: str) -> httpx.Response:
        return httpx.get(self.url + path, headers=bearer(KEYS[-1]), timeout=60, trust_env=False)

    def limits(self) -> dict[str, int]:
        return self.get("/v1/info").raise_for_status().json()["limits"]

    def gauges(self) -> Gauges:
        values: Counter[str] = Counter()
        for family in text_string_to_metric_families(self.get("/metrics").raise_for_status().text):
            for name, labels, value, *_ in family.samples:
                values[labels.get("kind") or f"{name} {labels.get('status', '')}".strip()] += int(
                    value
                )
        counts = {name.partition("opwire_requests_total ")[2]: n for name, n in values.items()}
        return Gauges(
            values["process_resident_memory_bytes"],
            values["process_open_fds"],
            values["live"],
            values["pooled"],
            values["resident"],
            values["opwire_queue_depth"],
            values["opwire_running"],
            Counter({int(status): n for status, n in counts.items() if status}),
        )

    def drained(self, seconds: float = 15) -> Gauges:
        """The gauges once no request is left, or when the time is up."""
        deadline = time.monotonic() + seconds
        while not (gauges := self.gauges()).is_idle and time.monotonic() < deadline:
            time.sleep(0.1)
        return gauges


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


@contextmanager
def shared(launcher: Sequence[object] = (), **settings: Any) -> Iterator[Shared]:
    """`launcher` is a command that runs the server's."""
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    with tempfile.NamedTemporaryFile("w") as keys, folder_on_disk() as state:
        keys.writelines(f"tenant-{number}:{key}\n" for number, key in enumerate(KEYS))
        keys.flush()
        settings |= {"device": "cpu", "host": HOST, "port": port, "api_keys_file": keys.name}
        settings["state_dir"] = state
        settings["operators"] = f"tenant-{len(KEYS) - 1}"  # Whose key `Shared.get` sends.
        env = {name: value for name, value in os.environ.items() if not name.startswith("OPWIRE_")}
        env |= {f"OPWIRE_{name.upper()}": str(value) for name, value in settings.items()}
        program = Path(sys.executable).with_name("opwire")
        with Process([*launcher, program, "serve"], env=env) as process:
            server, deadline = Shared(process, port), time.monotonic() + STARTUP_SECONDS
            while not server.is_ready("/health/ready"):
                if not process.is_running or time.monotonic() > deadline:
                    raise process.failure("did not become ready")
                time.sleep(0.1)
            yield server
