"""A request's body, read within the limits, in either form."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from starlette.requests import Request

from opwire import MalformedRequestError
from opwire.errors import excerpt
from opwire.wire import binary, json_text
from opwire_kernels import pool
from opwire_service.limits import Limits


class Body(NamedTuple):
    text: memoryview
    buffers: memoryview | None
    """The data section of the binary form."""

    def parse(self) -> Any:
        return json_text.parse(self.text)

    def digest(self) -> tuple[bytes, int]:
        """Hashing a data section too would take longer than most ops on it."""
        return hashlib.sha256(self.text).digest(), len(self.buffers or b"")


async def read_body(request: Request, limits: Limits) -> Body:
    """JSON unless it says that it is the binary form, since `curl -d` calls its data a form."""
    headers = request.headers
    if (coding := headers.get("content-encoding", "identity").lower()) != "identity":
        raise MalformedRequestError(f"Content-Encoding: expected none, got {excerpt(coding)}")
    is_binary = (
        headers.get("content-type", "").partition(";")[0].strip().lower() == binary.MEDIA_TYPE
    )
    is_tighter = not is_binary and limits.max_json_bytes < limits.max_body_bytes
    limit = "max_json_bytes" if is_tighter else "max_body_bytes"

    declared = int(headers.get("content-length", 0))
    limits.check(limit, declared, "the body has {} bytes")
    message = await (_fill(request, declared) if declared else _gather(request, limits, limit))
    if not is_binary:
        if message[: len(binary.MAGIC)] == binary.MAGIC:
            raise MalformedRequestError(f"the binary form needs Content-Type: {binary.MEDIA_TYPE}")
        return Body(message, None)
    text, buffers = binary.unpack(message)
    limits.check("max_json_bytes", len(text), "the body's JSON has {} bytes")
    return Body(text, buffers)


async def _fill(request: Request, size: int) -> memoryview:
    buffer: memoryview = pool.empty((size,), np.uint8).data
    filled = 0
    async for chunk in request.stream():
        buffer[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    return buffer[:filled]


async def _gather(request: Request, limits: Limits, limit: str) -> memoryview:
    body = bytearray()
    async for chunk in request.stream():
        limits.check(limit, len(body) + len(chunk), "the body has at least {} bytes")
        body += chunk
    return memoryview(body)
