"""Outcomes as a response, in the form that the caller asked for."""

import re
from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Any

from starlette.responses import Response, StreamingResponse

from opwire import OpwireError
from opwire.clients.transport import Outcome
from opwire.wire import binary, json_text
from opwire.wire.tensors import write_base64, write_json
from opwire_service.descriptors import Encoding
from opwire_service.http.problems import problem

_REFUSED = re.compile(r";\s*q=0(\.0*)?\s*(;|$)")


def json_response(document: Any) -> Response:
    return Response(json_text.dump(document), media_type="application/json")


class JsonReply:
    bytes_per_element = 64
    """What writing an output costs at most: its text twice, or a Python float and the text."""

    def __init__(self, device: str) -> None:
        self._device = device

    def result(self, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
        if isinstance(outcome, OpwireError):
            return {"error": problem(outcome)}
        return {"outputs": self._outputs(outcome, encoding), "device": self._device}

    def finish(self, document: Any) -> Response:
        return json_response(document)

    def _outputs(self, arrays: list[Any], encoding: Encoding) -> list[Any]:
        return list(map(write_base64 if encoding == "base64" else write_json, arrays))


class BinaryReply(JsonReply):
    bytes_per_element = 0

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._packer = binary.Packer()

    def finish(self, document: Any) -> Response:
        body = self._packer.finish(document)
        if body.is_small:
            return Response(bytes(body), media_type=binary.MEDIA_TYPE)

        async def pieces() -> AsyncIterator[memoryview]:
            for piece in body.pieces():
                yield piece

        headers = {"Content-Length": str(body.size)}
        return StreamingResponse(pieces(), headers=headers, media_type=binary.MEDIA_TYPE)

    def _outputs(self, arrays: list[Any], encoding: Encoding) -> list[Any]:
        return list(map(self._packer.write, arrays))


@lru_cache(maxsize=64)
def form_for(accept: str) -> type[JsonReply]:
    """The binary form goes only to a caller who names it."""
    for choice in accept.lower().split(","):
        if choice.partition(";")[0].strip() == binary.MEDIA_TYPE and not _REFUSED.search(choice):
            return BinaryReply
    return JsonReply
