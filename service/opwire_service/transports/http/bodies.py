"""Reads a request's body, as JSON or in the binary form, within the limits."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import numpy as np
from starlette.requests import Request

from opwire import DeadlineExceededError, MalformedRequestError
from opwire.core.errors import excerpt
from opwire.wire import binary, json_text
from opwire.wire.json_reader import JsonReader
from opwire_kernels import pool
from opwire_service.config.limits import Limits

Reserve = Callable[[int], None]

SMALL_BYTES = 1 << 14
"""Parsing or encoding this little is quicker than handing it to a thread."""
_FREED_AT_ONCE = 1 << 20  # The objects from this much JSON take a few milliseconds to free.
_ALIGNMENT = 64


class Body(NamedTuple):
    text: memoryview
    buffers: memoryview | None
    """The data section of the binary form."""

    def parse(self, limits: Limits, reserve: Reserve, garbage: list[Any]) -> Any:
        return self.parse_json(limits, reserve, garbage)

    def parse_json(
        self, limits: Limits, reserve: Reserve, garbage: list[Any], *, null_is_nan: bool = False
    ) -> Any:
        """A long text's reader goes into `garbage`, to be freed in steps."""
        # orjson enforces only the default limit on nesting.
        if len(self.text) <= SMALL_BYTES and limits.max_json_nesting == json_text.MAX_NESTING:
            return json_text.parse(self.text)
        reader = JsonReader(limits, reserve, null_is_nan=null_is_nan)
        if len(self.text) > _FREED_AT_ONCE:
            garbage.append(reader)
        return reader.read(self.text)


async def read_body(request: Request, limits: Limits, reserve: Reserve) -> Body:
    """Any content type but the binary form's is read as JSON, since `curl -d` claims a form."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    is_binary = media_type == binary.MEDIA_TYPE
    if (coding := request.headers.get("content-encoding", "identity").lower()) != "identity":
        raise MalformedRequestError(f"Content-Encoding: expected none, got {excerpt(coding)}")
    limit = size_limit(limits, is_all_json=not is_binary)
    message = await read_message(request, limits, reserve, limit)
    if not is_binary:
        if message[: len(binary.MAGIC)] == binary.MAGIC:
            raise MalformedRequestError(f"the binary form needs Content-Type: {binary.MEDIA_TYPE}")
        return Body(message, None)
    text, buffers = binary.unpack(message)
    limits.check("max_json_bytes", len(text), "the body's JSON has {} bytes")
    return Body(text, buffers)


async def read_message(
    request: Request, limits: Limits, reserve: Reserve, limit: str, aligned_at: int = 0
) -> memoryview:
    """Read the raw body. With a Content-Length, byte `aligned_at` is aligned for arrays."""
    declared = int(request.headers.get("content-length", 0))
    limits.check(limit, declared, "the body has {} bytes")
    if (whole := request.scope.get("body")) is not None:  # It came in a stream's message.
        reserve(declared)
        return whole  # type: ignore[no-any-return]
    async with in_time(limits):
        if declared:
            return await _fill(request, declared, -aligned_at % _ALIGNMENT, reserve)
        return await _gather(request, limits, limit, reserve)


def size_limit(limits: Limits, *, is_all_json: bool) -> str:
    is_tighter = is_all_json and limits.max_json_bytes < limits.max_body_bytes
    return "max_json_bytes" if is_tighter else "max_body_bytes"


@asynccontextmanager
async def in_time(limits: Limits) -> AsyncIterator[None]:
    """Limits the time that a body may take to come."""
    try:
        async with asyncio.timeout(limits.max_body_seconds):
            yield
    except TimeoutError:
        late = f"the body took longer to come than {limits.cite('max_body_seconds')}"
        raise DeadlineExceededError(late) from None


async def _fill(request: Request, size: int, gap: int, reserve: Reserve) -> memoryview:
    reserve(size)
    buffer: memoryview = pool.empty((gap + size,), np.uint8).data[gap:]
    filled = 0
    async for chunk in request.stream():
        buffer[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    return buffer[:filled]


async def _gather(request: Request, limits: Limits, limit: str, reserve: Reserve) -> memoryview:
    body = bytearray()
    async for chunk in request.stream():
        limits.check(limit, len(body) + len(chunk), "the body has at least {} bytes")
        reserve(len(chunk))
        body += chunk
    return memoryview(body)
