"""Under a memory cap, each limit from both sides, and then callers that misbehave."""

import asyncio
from collections.abc import Callable

import numpy as np
import orjson

from benchmarks.load import raw
from benchmarks.load.cap import capped
from benchmarks.load.checks import Checks, load_average
from benchmarks.load.faults import faults
from benchmarks.load.raw import Reply, message
from benchmarks.load.server import KEYS, Shared, shared
from benchmarks.report import mib, ms

CAP, AT_ONCE, QUICK_SECONDS = 2 << 30, 4, 2
# The limit on rank would come before the first default, and the second takes long to reach.
LOWERED = {"max_json_nesting": 16, "max_workspaces": 50}


def _batch(entries: int) -> bytes:
    return orjson.dumps({"requests": [{"name": "neg", "tensors": [1]}] * entries})


def _chain(nodes: int) -> bytes:
    ops = [{"name": "neg", "tensors": [f"{n}"], "outputs": [f"{n + 1}"]} for n in range(nodes)]
    return orjson.dumps({"tensors": {"0": [1]}, "ops": ops, "fetch": [f"{nodes}"]})


def _nested(depth: int) -> bytes:
    return b'{"name":"neg","tensors":%b1%b}' % (b"[" * (depth - 1), b"]" * (depth - 1))


def _ones(size: int) -> bytes:
    return raw.packed(np.ones(size // 8))


# Each makes a tenant's request of a size. The number is how far from the limit to stay.
TRIES: dict[str, tuple[Callable[[int, int], bytes], int]] = {
    "max_body_bytes": (lambda n, t: message(raw.upload(n), tenant=t), 1024),
    "max_json_bytes": (lambda n, t: message(raw.json_of(n), tenant=t), 0),
    "max_json_nesting": (lambda n, t: message(_nested(n), tenant=t), 0),
    "max_memory_bytes": (lambda n, t: message(raw.download(n), tenant=t), 4 << 20),
    "max_batch_entries": (lambda n, t: message(_batch(n), "POST /v1/batch", t), 0),
    "max_graph_nodes": (lambda n, t: message(_chain(n), "POST /v1/run", t), 0),
    "max_name_length": (lambda n, t: message(_ones(8), f"PUT /v1/tensors/{'x' * n}", t), 0),
    "max_resident_bytes": (lambda n, t: message(_ones(n), "PUT /v1/tensors/w", t), 1 << 14),
}


def limits() -> bool:
    with capped(CAP) as launcher:
        with shared(launcher, **LOWERED) as server:
            is_met = asyncio.run(_edges(server))
        with shared(launcher, max_body_seconds=2) as server:
            return is_met & faults(server)


async def _edges(server: Shared) -> bool:
    stated = server.limits()
    columns = "Limit", "Value", "Just below", f"{AT_ONCE} at once", "Just past", "Its ms"
    checks = Checks(f"Limits under a cap of {mib(CAP)} MiB", *columns, "Peak MiB", "Load")
    total = sum(size for name, size in stated.items() if name.startswith("max_total_"))
    checks.add(total < CAP, "the three totals", f"{total:,}", *[""] * 6)
    for name, (build, margin) in TRIES.items():
        server.process.reset_peak()
        requests = [build(stated[name] - margin, n % len(KEYS)) for n in range(AT_ONCE)]
        below = await raw.send(server.port, requests[0])
        several = await asyncio.gather(*(raw.send(server.port, each) for each in requests))
        past = await raw.send(server.port, build(stated[name] + margin + 1, 0))
        if not server.process.is_running:
            raise server.process.failure(f"died at {name}")
        is_met = below.status == 200 and all(r.status == 200 or r.is_busy for r in several)
        is_met &= f"OPWIRE_{name.upper()}".encode() in past.start and past.seconds < QUICK_SECONDS
        cells = f"{stated[name]:,}", _told(below), raw.statuses(several), _told(past)
        peak = mib(server.process.peak())
        checks.add(is_met, name, *cells, ms(past.seconds), peak, load_average())

    # Each tenant's quota is filled first.
    server.process.reset_peak()
    replies = []
    for names in ["max_resident_bytes"], TRIES:
        tries = [(TRIES[name][0], stated[name] - TRIES[name][1]) for name in names]
        requests = [build(size, tenant) for build, size in tries for tenant in range(len(KEYS))]
        sends = [raw.send(server.port, each) for each in requests]
        replies += await asyncio.gather(*sends) if names is TRIES else [await s for s in sends]
    is_met = all(reply.status == 200 or reply.is_busy for reply in replies)
    cells = "all, by every tenant", "", "", raw.statuses(replies), "", ""
    checks.add(is_met, *cells, mib(server.process.peak()), load_average())
    checks.add(*await _workspaces(server.port, stated["max_workspaces"]), "", load_average())
    return checks.all_met


async def _workspaces(port: int, most: int) -> tuple[bool, *tuple[str, ...]]:
    put = message(_ones(8), "PUT /v1/tensors/w", 1)
    heads = [b"\r\nOpwire-Workspace: w%d\r\n" % number for number in range(most)]
    # The default workspace counts too, and has to give up its quota for the rest.
    await raw.send(port, put)
    *below, past = [await raw.send(port, put.replace(b"\r\n", head, 1)) for head in heads]
    is_met = all(reply.status == 200 for reply in below) and b"MAX_WORKSPACES" in past.start
    return (
        is_met,
        "max_workspaces",
        str(most),
        raw.statuses(below),
        "",
        _told(past),
        ms(past.seconds),
    )


def _told(reply: Reply) -> str:
    setting = reply.start.partition(b"(OPWIRE_")[2].partition(b")")[0].decode()
    return f"{reply.status} {setting}".strip()
