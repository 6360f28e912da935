"""Callers that stop halfway. The server is to let go of all that they held."""

import socket
import time
from contextlib import ExitStack

from benchmarks.load import raw
from benchmarks.load.checks import Checks, load_average
from benchmarks.load.raw import message
from benchmarks.load.server import Gauges, Shared
from benchmarks.report import mib
from benchmarks.servers import HOST

CALLERS, MOST_GROWTH, PATIENCE_SECONDS = 16, 16 << 20, 15


def faults(server: Shared) -> bool:
    upload = message(raw.upload(4 << 20))
    columns = "Callers", "Live MiB during", "Live after", "Queued", "Files", "Set less pool, MiB"
    checks = Checks(f"Faults: a second round of {CALLERS} callers each", *columns, "Load")
    for name, data, stays in (
        ("truncated uploads", upload[:-1000], False),
        ("stalled in the head", upload[:40], True),
        ("stalled in the body", upload[:-1000], True),
        ("never read the reply", message(raw.download(12 << 20)), True),
        ("vanish mid-work", message(raw.kernel(2000), "POST /v1/run"), False),
    ):
        files = server.gauges().files
        _, before = _round(server, data, stays, files)  # It warms the allocator and the kernels.
        during, after = _round(server, data, stays, files)
        is_met = during.files > files >= after.files and after.is_idle
        is_met &= after.unpooled <= before.unpooled + MOST_GROWTH
        counts = f"{files} → {during.files} → {after.files}"
        sizes = f"{mib(before.unpooled)} → {mib(after.unpooled)}"
        cells = mib(during.live), after.live, after.queued, counts, sizes, load_average()
        checks.add(is_met, name, *cells)
    return checks.all_met


def _round(server: Shared, data: bytes, stays: bool, files: int) -> tuple[Gauges, Gauges]:
    """Callers that stay keep their sockets open, so that it is the server that has to let go."""
    with ExitStack() as sockets:
        for _ in range(CALLERS):
            sockets.enter_context(socket.create_connection((HOST, server.port), 30)).sendall(data)
        during = server.gauges()
        if not stays:
            sockets.close()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (after := server.drained()).files > files and time.monotonic() < deadline:
            time.sleep(0.2)
        return during, after
