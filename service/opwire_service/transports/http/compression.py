"""gzip and deflate, for the Open Inference Protocol's clients."""

import zlib
from collections.abc import Iterator
from typing import Any

from starlette.requests import Request

from opwire import MalformedRequestError
from opwire.core.errors import excerpt
from opwire.wire import binary
from opwire_service.config.limits import Limits
from opwire_service.transports.http.bodies import Reserve

CODINGS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
"""zlib's `wbits` for each."""
_READ_BYTES, _STEP_BYTES = 1 << 16, 1 << 18


def coding_in(request: Request, header: str) -> str | None:
    if (coding := request.headers.get(header, "identity").lower()) == "identity":
        return None
    if coding not in CODINGS:
        raise MalformedRequestError(f"{header}: expected gzip or deflate, got {excerpt(coding)}")
    return coding


async def inflate(
    request: Request, data: memoryview, coding: str, limit: str, reserve: Reserve
) -> memoryview:
    """Inflate a step at a time, and stop at the first step that passes the named limit."""
    service = request.app.state.service
    limits: Limits = service.limits

    def work() -> memoryview:
        body = bytearray()
        for piece in _inflated(data, coding):
            limits.check(limit, len(body) + len(piece), "inflated, the body has at least {} bytes")
            reserve(len(piece))
            body += piece
        return memoryview(body)

    inflated: memoryview = await service.dispatcher.offload(work, request.state.context)
    return inflated


def _inflated(data: memoryview, coding: str) -> Iterator[bytes]:
    stream = zlib.decompressobj(CODINGS[coding])
    try:
        for start in range(0, len(data), _READ_BYTES):
            rest: Any = data[start : start + _READ_BYTES]
            while True:
                yield (piece := stream.decompress(rest, _STEP_BYTES))
                if stream.unused_data:
                    raise zlib.error("there is more after its end")
                if not (rest := stream.unconsumed_tail) and len(piece) < _STEP_BYTES:
                    break
        if not stream.eof:
            raise zlib.error("it is cut short")
    except zlib.error as error:
        raise MalformedRequestError(f"the body is not valid {coding}: {error}") from None


def deflate(body: binary.Body, coding: str) -> binary.Body:
    stream = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=CODINGS[coding])
    return binary.Body([*map(stream.compress, body.pieces()), stream.flush()])
