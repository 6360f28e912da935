"""An answer as a response, in the form that the caller asked for."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from functools import lru_cache
from http import HTTPStatus
from typing import Any, NamedTuple

import orjson
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from opwire import OpwireError
from opwire.wire import binary, json_text
from opwire.wire.json_writer import JsonWriter
from opwire.wire.tensors import Node
from opwire_service.answers import Output
from opwire_service.transports.http.bodies import SMALL_BYTES
from opwire_service.transports.http.problems import problem

_REFUSED = re.compile(r";\s*q=0(\.0*)?\s*(;|$)")


class ReplyFormat(NamedTuple):
    respond: Callable[[Any], Response]
    bytes_per_element: int
    """The most memory that encoding takes for each output element."""


def is_quick_to_encode(answer: Any, form: ReplyFormat) -> bool:
    """Whether the answer is small. The check stops early, so it is quick for a large one too."""
    pending, size = [answer], 0
    while pending and size <= SMALL_BYTES:
        kind = type(part := pending.pop())
        if kind is Output:
            # The binary form only copies bytes, and those of a large tensor not at all.
            size += min(part.array.nbytes // 64, 1024) if form is BINARY else part.array.nbytes
        elif (kind is dict or kind is list) and (size := size + 100 * len(part)) <= SMALL_BYTES:
            pending += part.values() if kind is dict else part
    return size <= SMALL_BYTES


def json_response(document: Any) -> Response:
    return Response(json_text.dump(document), media_type="application/json")


def _as_json(answer: Any) -> Response:
    if answer is None:
        return Response(status_code=HTTPStatus.NO_CONTENT)
    writer = JsonWriter()

    def convert(part: Output | OpwireError) -> Node:
        if isinstance(part, OpwireError):
            return problem(part)
        return (writer.write_base64 if part.encoding == "base64" else writer.write)(part.array)

    return body_response(writer.finish(answer, convert), "application/json")


def _as_binary(answer: Any) -> Response:
    packer, has_data = binary.Packer(), False

    def convert(part: Output | OpwireError) -> Node:
        nonlocal has_data
        if isinstance(part, OpwireError):
            return problem(part)
        has_data = True
        return packer.write(part.array)

    text = orjson.dumps(answer, default=convert)
    if not has_data:
        return body_response(binary.Body([text]), "application/json")
    return body_response(packer.with_text(text), binary.MEDIA_TYPE)


def body_response(body: binary.Body, media_type: str) -> Response:
    """Stream a large body, so that its memory stays reserved until the caller has read it."""
    if body.is_small:
        return Response(bytes(body), media_type=media_type)

    async def pieces() -> AsyncIterator[memoryview]:
        for piece in body.pieces():
            yield piece
            await asyncio.sleep(0)  # A fast reader would otherwise starve other requests.

    headers = {"Content-Length": str(body.size)}
    return _StreamedResponse(pieces(), headers=headers, media_type=media_type)


class _StreamedResponse(StreamingResponse):
    """Skips Starlette's cancel on disconnect, which leaves the body in a reference cycle.

    The stream still ends at once, since uvicorn drops whatever is sent to a lost connection.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)


JSON = ReplyFormat(_as_json, 64)  # The text, and a copy of the tensor in row-major order.
BINARY = ReplyFormat(_as_binary, 0)


@lru_cache(maxsize=64)
def format_for(accept: str) -> ReplyFormat:
    """The format for an Accept header. The binary form must be named explicitly."""
    for choice in accept.lower().split(","):
        if choice.partition(";")[0].strip() == binary.MEDIA_TYPE and not _REFUSED.search(choice):
            return BINARY
    return JSON
