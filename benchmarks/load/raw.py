"""HTTP on bare sockets: cheap enough to outrun the server, and free to misbehave."""

import asyncio
import time
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import orjson

from benchmarks.load.server import KEYS
from benchmarks.servers import HOST
from opwire.wire import binary


class Reply(NamedTuple):
    status: int  # 0 if none came.
    start: bytes  # The head, and the first of the body.
    seconds: float

    @property
    def is_busy(self) -> bool:
        return self.status == 503 and b"retry-after:" in self.start


def message(body: bytes = b"", route: str = "POST /v1/execute", tenant: int = 0) -> bytes:
    media = binary.MEDIA_TYPE if body.startswith(binary.MAGIC) else "application/json"
    return (
        f"{route} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {KEYS[tenant]}\r\n"
        f"Content-Type: {media}\r\nAccept: {binary.MEDIA_TYPE}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    ).encode() + body


def op(name: str, *tensors: Any) -> bytes:
    return orjson.dumps({"name": name, "tensors": tensors})


def packed(document: Any) -> bytes:
    return bytes(binary.Packer().finish(document))


def upload(size: int) -> bytes:
    return packed({"name": "reduce_sum", "tensors": [np.ones(size // 8)]})


def download(size: int) -> bytes:
    return op(
        "add", *({"dtype": "float64", "shape": s, "data": [1] * max(s)} for s in _sides(size))
    )


def kernel(side: int) -> bytes:
    """A graph for /v1/run that is short to send and answer, with side squared betainc terms."""
    values = np.linspace(0.1, 0.9, side)
    beta = {"name": "betainc", "tensors": [50 * values[:, None], 20, values], "outputs": ["p"]}
    total = {"name": "reduce_sum", "tensors": ["p"], "outputs": ["total"]}
    return packed({"ops": [beta, total], "fetch": ["total"]})


def json_of(size: int, item: bytes = b"0.123456,") -> bytes:
    head, tail = b'{"name":"reduce_sum","tensors":[{"dtype":"float32","data":[', b"]}]}"
    items = item * ((size - len(head) - len(tail)) // len(item))
    return (head + items[:-1] + tail).ljust(size)


async def send(port: int, request: bytes) -> Reply:
    started, status, start = time.monotonic(), 0, b""
    try:
        reader, writer = await asyncio.open_connection(HOST, port)
    except OSError:
        return Reply(status, start, 0)
    try:
        async with asyncio.timeout(60):
            for at in range(0, len(request), 1 << 20):
                writer.write(request[at : at + (1 << 20)])
                await writer.drain()
            start = await reader.readuntil(b"\r\n\r\n")
            left = int(start.partition(b"content-length:")[2].partition(b"\r")[0] or 0)
            while left:
                chunk = await reader.readexactly(min(left, 1 << 16))
                start, left = start + chunk[: max(0, 2000 - len(start))], left - len(chunk)
            status = int(start.split()[1])
    except (OSError, EOFError):
        pass
    finally:
        writer.close()
    return Reply(status, start, time.monotonic() - started)


async def repeat(port: int, request: bytes, seconds: float, pause: float = 0) -> list[Reply]:
    replies, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        replies.append(await send(port, request))
        await asyncio.sleep(pause)
    return replies


def _sides(size: int) -> tuple[list[int], list[int]]:
    side = int((size // 8) ** 0.5)
    return [side, 1], [1, side]


def statuses(replies: list[Reply]) -> str:
    counts = Counter(reply.status for reply in replies)
    return ", ".join(f"{n:,} of {status or 'no reply'}" for status, n in sorted(counts.items()))
