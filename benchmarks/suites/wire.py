"""Round trips of rsub_scalar on loopback, each beside a floor or a peer in the same rounds."""

import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx
import numpy as np
import orjson

import opwire
from benchmarks.peers import MLSERVER, Peer
from benchmarks.report import Score, Table, mib, ms
from benchmarks.servers import HOST, echo, launch
from benchmarks.servers.launch import Server
from benchmarks.suites import Options
from benchmarks.timing import Turn, check, interleave
from benchmarks.workloads import Array, floats
from opwire.ops import ScalarReverseSubtraction

NUM = 2.5
TINY, JSON_FLOATS, LARGE = 16, 262_144, echo.MESSAGE_BYTES // 4
BATCH = 1000
MEMORY_ROW, MEMORY_LIMIT = "64 MiB, the server's memory", 1.25

# Each side of a row starts its server, checks one answer, and yields what times a turn.
Side = Callable[[], AbstractContextManager[Turn]]


@contextmanager
def sdk(size: int) -> Iterator[Turn]:
    x = floats(size)
    with launch.opwire() as server, opwire.Client(server.url) as client:
        yield server.checked(lambda: client.execute(ScalarReverseSubtraction(x, NUM)), NUM - x)


@contextmanager
def sdk_batch() -> Iterator[Turn]:
    work = [(x, index + 0.5) for index, x in enumerate(floats(BATCH * TINY).reshape(BATCH, TINY))]
    with launch.opwire() as server, opwire.Client(server.url) as client:

        def call() -> list[Array]:
            return client.execute_many([ScalarReverseSubtraction(x, num) for x, num in work])

        yield server.checked(call, tuple(num - x for x, num in work))


@contextmanager
def bare_route() -> Iterator[Turn]:
    body = {"num": NUM, "data": [float(index) for index in range(TINY)]}
    with launch.bare() as server, httpx.Client(trust_env=False) as http:
        url = httpx.URL(server.url)
        yield server.checked(lambda: http.post(url, json=body).json()["data"], body["data"])


@contextmanager
def tiny_json() -> Iterator[Turn]:
    data = [float(index) for index in range(TINY)]
    body = {"name": "rsub_scalar", "args": {"num": NUM}, "tensors": [data]}
    with launch.opwire() as server, httpx.Client(trust_env=False) as http:
        url = httpx.URL(f"{server.url}/v1/execute")

        def call() -> list[float]:
            return http.post(url, json=body).json()["outputs"][0]["data"]

        yield server.checked(call, [NUM - x for x in data])


@contextmanager
def raw_socket() -> Iterator[Turn]:
    x = floats(LARGE)
    reply = np.empty_like(x)
    with launch.echo() as server, socket.create_connection((HOST, server.port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def call() -> Array:
            connection.sendall(x.data)
            if not echo.receive(connection, reply.data.cast("B")):
                raise server.process.failure("hung up")
            return reply

        yield server.checked(call, x)


@contextmanager
def our_json() -> Iterator[Turn]:
    x = floats(JSON_FLOATS)
    tensor = {"dtype": "float32", "shape": x.shape, "data": x}
    request = {"name": "rsub_scalar", "args": {"num": NUM}, "tensors": [tensor]}
    with launch.opwire() as server:
        yield from _posting(server, "/v1/execute", request, NUM - x)


@contextmanager
def mlserver_json() -> Iterator[Turn]:
    x = floats(JSON_FLOATS)
    tensor = {"name": "x", "datatype": "FP32", "shape": x.shape, "data": x}
    request = {"parameters": {"num": NUM}, "inputs": [tensor]}
    with launch.mlserver() as server:
        yield from _posting(server, "/v2/models/rsub/infer", request, NUM - x)


@dataclass(frozen=True)
class Row:
    name: str
    ours: Side
    rival: str
    theirs: Side
    target: float
    peer: Peer | None = None  # A peer is there to be beaten, and a floor to be approached.


ROWS = (
    Row("16 floats, by the SDK", partial(sdk, TINY), "a bare route", bare_route, 0.5),
    Row("16 floats as JSON, by httpx", tiny_json, "a bare route", bare_route, 1.3),
    Row("64 MiB, by the SDK", partial(sdk, LARGE), "a raw socket", raw_socket, 1.3),
    Row("262,144 floats as JSON", our_json, MLSERVER.title, mlserver_json, 1, MLSERVER),
    Row("execute_many of 1,000 tiny ops", sdk_batch, "a bare route", bare_route, 50),
)


def wire(options: Options) -> list[Score]:
    table = Table("Wire", "Work", "opwire", "Beside", "Measure", "Ratio", "Target", "Met")
    scores = []
    for row in (row for row in ROWS if options.wants(row.name)):
        if row.peer and row.peer not in options.peers:
            table.add(row.name, "", f"{row.rival} is not in this run", "", "", "", "not measured")
            continue
        with row.ours() as our_turn, row.theirs() as their_turn:
            ours, theirs = interleave({0: our_turn, 1: their_turn}, options.rounds).values()
        measure, ratio = ("our speed", theirs / ours) if row.peer else ("our time", ours / theirs)
        score = Score(row.name, row.rival, ratio, row.target, is_cost=not row.peer)
        table.add(row.name, ms(ours), f"{ms(theirs)} ({row.rival})", measure, *score.cells())
        scores.append(score)
    if options.wants(MEMORY_ROW):
        extra, payload = _server_memory()
        score = Score(MEMORY_ROW, "input and output", extra / payload, MEMORY_LIMIT, is_cost=True)
        beside = f"{mib(payload)} MiB ({score.rival})"
        table.add(MEMORY_ROW, f"{mib(extra)} MiB", beside, "our extra peak", *score.cells())
    return scores


def _server_memory() -> tuple[int, int]:
    """What a warm server's first large request adds to its peak, and that request's own bytes."""
    x = floats(LARGE)
    with launch.opwire() as server, opwire.Client(server.url) as client:
        client.execute(ScalarReverseSubtraction(x[:TINY], NUM))
        idle = server.process.reset_peak()
        result = client.execute(ScalarReverseSubtraction(x, NUM))
        check(MEMORY_ROW, result, NUM - x)
        return server.process.peak() - idle, x.nbytes + result.nbytes


def _posting(server: Server, path: str, request: dict[str, Any], expected: Array) -> Iterator[Turn]:
    """Times encoded JSON going out and the reply's bytes coming in, but no client-side parsing."""
    body = orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY)
    headers = {"Content-Type": "application/json"}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as http:

        def call() -> bytes:
            return http.post(path, content=body).raise_for_status().content

        check(path, np.float32(orjson.loads(call())["outputs"][0]["data"]), expected)
        yield partial(server.turn, call)
