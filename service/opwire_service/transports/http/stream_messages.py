"""The messages of /v1/stream. Each is in the binary form, with an HTTP body as its data section."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

import orjson
from starlette.types import Scope

from opwire import MalformedRequestError
from opwire.core.errors import excerpt
from opwire.wire import binary

PATH = "/v1/stream"
MAX_HEAD_BYTES, MAX_MESSAGE_BYTES = 1 << 16, 1 << 19

_MAX_ID = 2**53
_KEYS = frozenset({"id", "method", "path", "headers"})
_METHODS = "GET", "POST", "PUT", "DELETE"
_TARGET, _HEADER_VALUE = re.compile(r"/v1/[!-~]*"), re.compile(r"[ -~]*")
_OWN_HEADERS = "accept content-type idempotency-key opwire-free opwire-lease opwire-timeout"
_HEADERS = {name: name.encode() for name in f"{_OWN_HEADERS} opwire-workspace".split()}
"""Those that a message may set. Who is calling is settled by the handshake."""
_INHERITED = {b"authorization", b"host", b"origin", b"accept", b"content-type"}
_INHERITED |= {b"opwire-lease", b"opwire-timeout", b"opwire-workspace"}


class Message(NamedTuple):
    id: int
    head: dict[str, Any]
    body: memoryview
    size: int
    is_cancelled: bool = False

    @property
    def is_cancellation(self) -> bool:
        return self.head.get("cancel") is True and len(self.head) == 2


def read_message(data: bytes | bytearray) -> Message:
    """Raises if the message has no id by which to answer it."""
    text, body = binary.unpack(memoryview(data))
    if len(text) > MAX_HEAD_BYTES:
        raise MalformedRequestError(f"the head is past the limit of {MAX_HEAD_BYTES} bytes")
    try:
        head = orjson.loads(text)
    except orjson.JSONDecodeError:
        head = None
    if type(head) is not dict or type(head.get("id")) is not int or not 0 <= head["id"] < _MAX_ID:
        raise MalformedRequestError("expected a head in JSON, with an id from 0 to 2^53 - 1")
    return Message(head["id"], head, body, len(data))


def inherited_headers(handshake: Scope) -> dict[bytes, bytes]:
    """Of a repeated header the first counts, as it did for the handshake."""
    return {name: value for name, value in reversed(handshake["headers"]) if name in _INHERITED}


def request_of(message: Message, inherited: dict[bytes, bytes]) -> Scope:
    """The parts of an ASGI scope that a message sets."""
    head, headers = message.head, inherited.copy()
    method, target, given = head.get("method"), head.get("path"), head.get("headers", {})
    if not _KEYS.issuperset(head):
        raise _malformed("the head", "the keys id, method, path and headers", [*head])
    if method not in _METHODS:
        raise _malformed("method", " or ".join(_METHODS), method)
    if type(target) is not str or not _TARGET.fullmatch(target):
        raise _malformed("path", "a percent-encoded path under /v1/", target)
    if type(given) is not dict:
        raise _malformed("headers", "an object", given)
    for name, value in given.items():
        if (known := _HEADERS.get(name.lower())) is None:
            raise _malformed("headers", f"any of {', '.join(_HEADERS)}", name)
        if type(value) is not str or not _HEADER_VALUE.fullmatch(value):
            raise _malformed(name, "printable ASCII", value)
        headers[known] = value.encode()
    headers[b"content-length"] = b"%d" % len(message.body)
    path, _, query = target.partition("?")
    return {
        "method": method,
        "path": unquote(path),
        "raw_path": path.encode(),
        "query_string": query.encode(),
        "headers": [*headers.items()],
        "body": message.body,
    }


def reply_head(number: int, status: int, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    named = {name.decode(): value.decode() for name, value in headers}
    return binary.head_of(orjson.dumps({"id": number, "status": status, "headers": named}))


def _malformed(field: str, expected: str, given: Any) -> MalformedRequestError:
    return MalformedRequestError(f"{field}: expected {expected}, got {excerpt(given)}")
