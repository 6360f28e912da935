"""The HTTP requests that both clients send and the replies that they read, with no I/O."""

import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
import numpy as np
import orjson

from opwire.clients.transport import Outcome
from opwire.declare.op import Op
from opwire.errors import (
    ERRORS_BY_CODE,
    DeadlineExceededError,
    InvalidArgumentError,
    OpwireError,
    UnavailableError,
    excerpt,
    mismatch,
)
from opwire.tensors.spec import Array
from opwire.wire import binary
from opwire.wire.tensors import read_tensor

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_TIMEOUT = 300.0
# Shorter than the server's keep-alive, so that no request goes out on a connection as it closes.
POOL_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=30)
_READ_BYTES = 1 << 18


class NoCookies(httpx.Cookies):
    """opwire sets none, and looking for them costs a tenth of a small call."""

    def extract_cookies(self, response: httpx.Response) -> None:
        pass


class Requests:
    """Makes the requests for one server."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None) -> None:
        self._base = _checked_url(url)
        self._urls = {
            route: self._base.copy_with(path=f"{self._base.path.rstrip('/')}/v1/{route}")
            for route in ("execute", "batch", "info")
        }
        self._headers = [
            (b"Host", self._base.netloc),
            (b"Content-Type", binary.MEDIA_TYPE.encode()),
            (b"Accept", binary.MEDIA_TYPE.encode()),
        ]
        if api_key is not None:
            self._headers.append((b"Authorization", f"Bearer {checked_key(api_key)}".encode()))
        self._timeout = timeout
        self._extensions = {
            "timeout": httpx.Timeout(None if timeout == math.inf else timeout).as_dict()
        }

    def execute(self, op: Op) -> httpx.Request:
        packer = binary.Packer()
        return self._post("execute", packer.finish(op.descriptor(packer.write, lean=True)))

    def batch(self, ops: Sequence[Op]) -> httpx.Request:
        packer = binary.Packer()
        requests = [op.descriptor(packer.write, lean=True) for op in ops]
        return self._post("batch", packer.finish({"requests": requests}))

    def info(self) -> httpx.Request:
        url = self._urls["info"]
        return httpx.Request("GET", url, headers=self._headers, extensions=self._extensions)

    @contextmanager
    def typed_errors(self) -> Iterator[None]:
        server = self._base.netloc.decode()
        try:
            yield
        except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
            raise DeadlineExceededError(f"{server} was silent for {self._timeout} s") from error
        except httpx.RequestError as error:
            raise UnavailableError(f"no answer from {server}: {error!r}") from error

    def _post(self, route: str, body: binary.Body) -> httpx.Request:
        return httpx.Request(
            "POST",
            self._urls[route],
            headers=[*self._headers, (b"Content-Length", b"%d" % body.size)],
            stream=httpx.ByteStream(bytes(body)) if body.is_small else _Pieces(body),
            extensions=self._extensions,
        )


class Reply:
    """Gathers a response into one buffer, of which the outputs are then views."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._buffer = np.empty(int(response.headers.get("content-length", 0)), np.uint8).data
        self._filled = 0
        if len(self._buffer) > _READ_BYTES and (
            stream := response.extensions.get("network_stream")
        ):
            stream.read = partial(_read_more, stream)

    def add(self, chunk: bytes) -> None:
        end = self._filled + len(chunk)
        if end > len(self._buffer):  # A proxy chunked the reply.
            grown = np.empty(2 * end, np.uint8).data
            grown[: self._filled] = self._buffer[: self._filled]
            self._buffer = grown
        self._buffer[self._filled : end] = chunk
        self._filled = end

    def outputs(self) -> list[Array]:
        text, buffers = binary.unpack(self._body(binary.MEDIA_TYPE))
        return [read_tensor(node, buffers) for node in orjson.loads(text)["outputs"]]

    def outcomes(self) -> list[Outcome]:
        text, buffers = binary.unpack(self._body(binary.MEDIA_TYPE))
        return [
            _error(result["error"])
            if "error" in result
            else [read_tensor(node, buffers) for node in result["outputs"]]
            for result in orjson.loads(text)["results"]
        ]

    def document(self) -> dict[str, Any]:
        return dict(orjson.loads(self._body("application/json")))

    def _body(self, expected_type: str) -> memoryview:
        body = self._buffer[: self._filled]
        status, media_type = self._response.status_code, self._response.headers.get("content-type")
        if status == httpx.codes.OK and media_type == expected_type:
            return body
        if media_type == "application/problem+json":
            raise _error(orjson.loads(body))
        raise UnavailableError(
            f"expected a reply from opwire, got status {status} and {excerpt(bytes(body[:200]))}"
        )


class _Pieces(httpx.SyncByteStream, httpx.AsyncByteStream):
    """httpx recopies what is left of a `bytes` body after each partial send, but not of a view."""

    def __init__(self, body: binary.Body) -> None:
        self._body = body

    def __iter__(self) -> Iterator[Any]:
        return self._body.pieces()

    async def __aiter__(self) -> AsyncIterator[Any]:
        for piece in self._body.pieces():
            yield piece


def _read_more(stream: Any, max_bytes: int, timeout: float | None = None) -> Any:
    """httpx asks for 64 KiB at a time, and so many reads would halve a download's speed."""
    return type(stream).read(stream, max(max_bytes, _READ_BYTES), timeout)


def _error(problem: dict[str, Any]) -> OpwireError:
    return ERRORS_BY_CODE.get(problem.get("code", ""), OpwireError)(problem.get("detail", problem))


def _checked_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidArgumentError(f"url: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise mismatch(f"a URL such as {DEFAULT_URL}", url).within("url")
    return parsed


def checked_key(api_key: str) -> str:
    """The error never quotes it."""
    key = api_key.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InvalidArgumentError("expected an API key of printable ASCII characters")
    return key
