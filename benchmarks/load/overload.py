"""Four times the server's capacity, and its liveness probe beside heavy work."""

import asyncio
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np

from benchmarks.load import raw
from benchmarks.load.checks import Checks, load_average
from benchmarks.load.raw import Reply, message
from benchmarks.load.server import KEYS, Shared, bearer, shared
from benchmarks.report import mib, ms
from benchmarks.servers import HOST

SECONDS, FACTOR, PROBE_SECONDS = 6, 4, 0.1
_RUN = "POST /v1/run"


def overload() -> bool:
    with shared() as server:
        return asyncio.run(_flood(server.port)) & _probe(server)


async def _flood(port: int) -> bool:
    work, started = message(raw.kernel(700), _RUN), time.monotonic()
    served = await _clients(port, work, 6)
    capacity = sum(reply.status == 200 for reply in served) / (time.monotonic() - started)
    # The queue has to fill, however slow the machine is.
    count = int(max(FACTOR * capacity * SECONDS, 600))
    seconds = count / FACTOR / capacity

    async def offer(delay: float) -> Reply:
        await asyncio.sleep(delay)
        return await raw.send(port, work)

    flood, tiny, kept, threaded = await asyncio.gather(
        asyncio.gather(*map(offer, np.linspace(0, seconds, count))),
        raw.repeat(port, message(raw.op("neg", [1, 2]), tenant=1), seconds, 0.02),
        asyncio.to_thread(_on_one_connection, port, seconds),
        raw.repeat(port, message(raw.kernel(128), _RUN, tenant=1), seconds, 0.02),
    )
    title = f"Overload: {FACTOR * capacity:.0f} requests a second, for a capacity of {capacity:.0f}"
    checks = Checks(title, "Calls", "Statuses", "Median ms", "99th ms", "Load")
    is_shed = any(r.is_busy for r in flood) and all(r.status == 200 or r.is_busy for r in flood)
    checks.add(is_shed, "the flood", raw.statuses(flood), *_figures(flood))
    for name, replies in (
        ("tiny", tiny),
        ("tiny, on one connection", kept),
        ("on a worker", threaded),
    ):
        cells = f"another tenant's, {name}", raw.statuses(replies), *_figures(replies)
        checks.add(all(reply.status == 200 for reply in replies), *cells)
    return checks.all_met


def _on_one_connection(port: int, seconds: float) -> list[Reply]:
    replies, end, connection = [], time.monotonic() + seconds, HTTPConnection(HOST, port, 60)
    with closing(connection):
        while (started := time.monotonic()) < end:
            connection.request("POST", "/v1/execute", raw.op("neg", [1, 2]), bearer(KEYS[1]))
            response = connection.getresponse()
            replies.append(Reply(response.status, response.read(), time.monotonic() - started))
            time.sleep(0.02)
    return replies


def _probe(server: Shared) -> bool:
    columns = "During", "Its statuses", "Probes", "Median ms", "99th ms", "Load", "Longest ms"
    checks = Checks(f"/health/live (target: {ms(PROBE_SECONDS)} ms at the 99th)", *columns)
    text = server.limits()["max_json_bytes"]
    # The work comes from another process, so that sending it does not hold the probes up.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for name, build, args, route, clients, has_target in (
            ("long kernels", raw.kernel, [4000], _RUN, 3, True),
            ("256 MiB uploads", raw.upload, [256 << 20], "POST /v1/execute", 2, True),
            ("256 MiB downloads", raw.download, [256 << 20], "POST /v1/execute", 2, True),
            (f"{mib(text)} MiB of flat JSON", raw.json_of, [text], "POST /v1/execute", 1, False),
            ("the same, nested", raw.json_of, [text, _ROW], "POST /v1/execute", 1, False),
        ):
            pool.submit(_prepare, build, args, route).result()
            busy, probes = pool.submit(_work, server.port, clients), []
            while not busy.done():
                probes += asyncio.run(raw.repeat(server.port, _LIVE, 0.2, 0.01))
            is_met = all(reply.status == 200 for reply in probes + busy.result())
            is_met &= bool(np.percentile([r.seconds for r in probes], 99) <= PROBE_SECONDS)
            cells = name, raw.statuses(busy.result()), len(probes), *_figures(probes)
            checks.add(is_met if has_target else None, *cells, ms(max(r.seconds for r in probes)))
    return checks.all_met


_ROW = b"[" + b",".join([b"0.123456"] * 16) + b"],"
_LIVE = message(route="GET /health/live")
_prepared = [b""]  # In the sending process, where it is built before the probes start.


def _prepare(build: Callable[..., bytes], args: list[object], route: str) -> None:
    _prepared[0] = message(build(*args), route)


def _work(port: int, clients: int) -> list[Reply]:
    return asyncio.run(_clients(port, _prepared[0], clients))


async def _clients(port: int, request: bytes, count: int) -> list[Reply]:
    each = await asyncio.gather(*(raw.repeat(port, request, SECONDS) for _ in range(count)))
    return [reply for replies in each for reply in replies]


def _figures(replies: list[Reply]) -> tuple[str, ...]:
    return *map(ms, np.percentile([reply.seconds for reply in replies], [50, 99])), load_average()
