"""The requests that both clients send and the replies that they read, with no I/O."""

import base64
import ipaddress
import math
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self
from urllib.parse import quote, urlencode

import httpx
import numpy as np
import orjson

from opwire.clients.transport import Reply, Request
from opwire.core.errors import (
    InvalidArgumentError,
    UnavailableError,
    excerpt,
    from_problem,
    mismatch,
)
from opwire.core.names import checked_key
from opwire.core.progress import progress
from opwire.wire import binary

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_TIMEOUT = 300.0
READ_BYTES = 1 << 18
_HANDSHAKE_SECONDS = 5
_PROBLEM = "application/problem+json"
_LOOPBACK_NAMES = "localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback"


class NoCookies(httpx.Cookies):
    """Skips cookie parsing, which costs a tenth of a small call. The server sets none."""

    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class Message(NamedTuple):
    """A request that is ready for either transport."""

    method: str
    path: str
    workspace: str
    headers: dict[str, str]
    body: binary.Body | None

    @classmethod
    def of(cls, request: Request, key: str | None, spent_keys: list[str]) -> Self:
        method, template = request.route.value
        path = _path(template, request.name) + (
            f"?{urlencode(request.query)}" if request.query else ""
        )
        headers = {"Opwire-Lease": request.lease}
        if key is not None:
            headers["Idempotency-Key"] = key
        if request.free or spent_keys:
            headers["Opwire-Free"] = ",".join([*request.free, *spent_keys])
        body = None if request.document is None else binary.Packer().finish(request.document)
        return cls(method, path, request.workspace, headers, body)


class Requests:
    """Builds the HTTP requests for one server."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        self._base = _checked_url(url)
        self._url = lru_cache(maxsize=256)(partial(_url, self._base))
        self.address = self._base.netloc.decode()
        self.is_https, self.is_loopback = (
            self._base.scheme == "https",
            _is_loopback(self._base.host),
        )
        self._headers = [
            (b"Host", self._base.netloc),
            (b"Content-Type", binary.MEDIA_TYPE.encode()),
            (b"Accept", binary.MEDIA_TYPE.encode()),
        ]
        if api_key is not None:
            self._headers.append((b"Authorization", f"Bearer {checked_key(api_key)}".encode()))
        self.timeout = seconds = None if timeout == math.inf else timeout
        if seconds is not None:
            self._headers.append((b"Opwire-Timeout", b"%g" % seconds))
        self._extensions = {"timeout": httpx.Timeout(seconds).as_dict()}
        self.opening_seconds = min((seconds or math.inf) / 4, _HANDSHAKE_SECONDS)
        """How long a stream may take to open before the call goes by HTTP."""

    def over_http(self, message: Message) -> httpx.Request:
        headers = [*self._headers, (b"Opwire-Workspace", message.workspace.encode())]
        headers += [(name.encode(), value.encode()) for name, value in message.headers.items()]
        stream = None
        if body := message.body:
            headers.append((b"Content-Length", b"%d" % body.size))
            stream = httpx.ByteStream(bytes(body)) if body.is_small else _Pieces(body)
        url = self._url(message.path)
        return httpx.Request(
            message.method, url, headers=headers, stream=stream, extensions=self._extensions
        )

    def handshake(self, workspace: str) -> httpx.Request:
        """The request that opens a stream. Its headers hold for each message."""
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade["Sec-WebSocket-Key"] = base64.b64encode(os.urandom(16)).decode()
        request = self.over_http(Message("GET", "/v1/stream", workspace, upgrade, None))
        request.extensions["timeout"] = self._extensions["timeout"] | {"read": self.opening_seconds}
        return request


class Response:
    """Collects a response's body in one buffer. The output arrays are views of it."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self._headers = status, headers
        self._buffer = np.empty(int(headers.get("content-length", 0)), np.uint8).data
        self._filled = 0

    @classmethod
    def of_http(cls, response: httpx.Response) -> Self:
        made = cls(response.status_code, response.headers)
        if len(made._buffer) > READ_BYTES and (stream := response.extensions.get("network_stream")):
            stream.read = partial(_read_more, stream)
        return made

    @property
    def retry_after(self) -> float | None:
        seconds = self._headers.get("retry-after", "")
        return float(seconds) if seconds.isascii() and seconds.isdigit() else None

    @property
    def is_inconclusive(self) -> bool:
        """Whether this is an error after which the request may have run: a proxy's, or a 500."""
        if self.status < httpx.codes.INTERNAL_SERVER_ERROR or self.retry_after is not None:
            return False
        is_ours = self._headers.get("content-type") == _PROBLEM
        return not is_ours or self.status == httpx.codes.INTERNAL_SERVER_ERROR

    @contextmanager
    def downloading(self) -> Iterator[Callable[[bytes], None]]:
        """Yields a form of `add` that shows a large body's progress."""

        def add(chunk: bytes) -> None:
            self.add(chunk)
            advance(len(chunk))

        with progress("Downloading", len(self._buffer)) as advance:
            yield add

    def add(self, chunk: bytes) -> None:
        end = self._filled + len(chunk)
        if end > len(self._buffer):  # A proxy chunked the reply.
            grown = np.empty(2 * end, np.uint8).data
            grown[: self._filled] = self._buffer[: self._filled]
            self._buffer = grown
        self._buffer[self._filled : end] = chunk
        self._filled = end

    def reply(self) -> Reply:
        body, headers = self._buffer[: self._filled], self._headers
        status, media_type = self.status, headers.get("content-type")
        epoch = headers.get("opwire-epoch", "")
        if status == httpx.codes.OK and media_type == binary.MEDIA_TYPE:
            text, buffers = binary.unpack(body)
            return Reply(orjson.loads(text), buffers, epoch)
        if status == httpx.codes.OK and media_type == "application/json":
            return Reply(orjson.loads(body), None, epoch)
        if status == httpx.codes.NO_CONTENT:
            return Reply(None, None, epoch)
        if media_type == _PROBLEM:
            raise from_problem(orjson.loads(body))
        raise UnavailableError(
            f"expected a reply from opwire, got status {status} and {excerpt(bytes(body[:200]))}"
        )


class _Pieces(httpx.SyncByteStream, httpx.AsyncByteStream):
    """Sends memoryviews, since httpx copies the rest of a `bytes` body after each partial send."""

    def __init__(self, body: binary.Body) -> None:
        self._body = body

    def __iter__(self) -> Iterator[Any]:
        with progress("Uploading", self._body.size) as advance:
            for piece in self._body.pieces():
                yield piece
                advance(len(piece))

    async def __aiter__(self) -> AsyncIterator[Any]:
        for piece in self:
            yield piece


def _read_more(stream: Any, max_bytes: int, timeout: float | None = None) -> Any:
    """httpx asks for 64 KiB at a time, and so many reads would halve a download's speed."""
    return type(stream).read(stream, max(max_bytes, READ_BYTES), timeout)


def _url(base: httpx.URL, path: str) -> httpx.URL:
    root = base.raw_path.partition(b"?")[0].rstrip(b"/")
    return base.copy_with(raw_path=root + path.encode())


@lru_cache(maxsize=256)
def _path(template: str, name: str) -> str:
    # httpx would resolve a name of dots as a step in the path.
    return "/v1/" + template.format(quote(name, safe="").replace(".", "%2E"))


def _checked_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidArgumentError(f"url: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise mismatch(f"a URL such as {DEFAULT_URL}", url.rpartition("@")[2]).within("url")
    return parsed


def _is_loopback(host: str) -> bool:
    """Whether a host means this machine, in any of its spellings. No name is looked up."""
    name = host.rstrip(".")
    if name in _LOOPBACK_NAMES or name.endswith(".localhost"):
        return True
    try:  # The resolver knows forms that `ipaddress` refuses, such as 127.1.
        found = socket.getaddrinfo(name.encode(), None, flags=socket.AI_NUMERICHOST)
    except OSError:
        return False
    address = ipaddress.ip_address(found[0][4][0])
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
