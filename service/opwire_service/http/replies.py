"""Outcomes as a response, in the form that the caller asked for."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Any, ClassVar

from starlette.responses import Response, StreamingResponse

from opwire import OpwireError
from opwire.clients.transport import Outcome
from opwire.wire import binary, json_text
from opwire.wire.tensors import Writer, write_base64, write_json
from opwire_service.descriptors import Encoding
from opwire_service.http.problems import problem

_REFUSED = re.compile(r";\s*q=0(\.0*)?\s*(;|$)")


def json_response(document: Any) -> Response:
    return Response(json_text.dump(document), media_type="application/json")


class Reply(ABC):
    bytes_per_element: ClassVar[int]
    """The most memory that writing an output takes."""

    def __init__(self, device: str) -> None:
        self._device = device

    def result(self, outcome: Outcome, encoding: Encoding) -> dict[str, Any]:
        if isinstance(outcome, OpwireError):
            return {"error": problem(outcome)}
        return {"outputs": list(map(self._writer(encoding), outcome)), "device": self._device}

    @abstractmethod
    def finish(self, document: Any) -> Response: ...

    @abstractmethod
    def _writer(self, encoding: Encoding) -> Writer: ...


class JsonReply(Reply):
    bytes_per_element = 64  # The text, and a Python float if the tensor has a NaN.

    def finish(self, document: Any) -> Response:
        return json_response(document)

    def _writer(self, encoding: Encoding) -> Writer:
        return write_base64 if encoding == "base64" else write_json


class BinaryReply(Reply):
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

    def _writer(self, encoding: Encoding) -> Writer:
        return self._packer.write


@lru_cache(maxsize=64)
def form_for(accept: str) -> type[Reply]:
    """The binary form goes only to a caller who names it."""
    for choice in accept.lower().split(","):
        if choice.partition(";")[0].strip() == binary.MEDIA_TYPE and not _REFUSED.search(choice):
            return BinaryReply
    return JsonReply
