"""Extends uvicorn's HTTP/1.1 protocol with limits on slow callers, and disconnect detection.

It also handles requests that offer a protocol upgrade, as Java's HttpClient does by default.
httptools would skip such a request's body, so the request is parsed again without the offer.
Only /v1/stream accepts one.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import httptools
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from opwire import MalformedRequestError
from opwire_service.transports.http.connections import MAX_IDLE_SECONDS, Connection
from opwire_service.transports.http.stream import Stream

MAX_HEAD_BYTES = 1 << 16
MAX_HEADERS = 256


class Offer(NamedTuple):
    """A request's Upgrade header."""

    protocol: str
    accept: Callable[[bytes, Scope], None]
    """Sends the handshake's reply, and hands the connection over to a `Stream`."""


class _Parser(httptools.HttpRequestParser):
    unread: bytes | None = None
    """What came after the head of a request that offered an upgrade."""

    def __init__(self, protocol: Any) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.

    @property
    def has_offer(self) -> bool:
        return self.should_upgrade() and self.get_method() != b"CONNECT"

    def feed_data(self, data: Any) -> None:
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if not self.has_offer:
                raise
            self.unread = data[upgrade.args[0] :]


class _HeadWithBody:
    """One request's view of the transport. It saves a reply a packet, and its caller a wake-up."""

    def __init__(self, transport: Any) -> None:
        self._transport, self._has_written, self._head = transport, False, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: Any) -> None:
        if self._head:
            self._transport.writelines([self._head, data])
            self._head = b""
        elif not self._has_written and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(data)
        self._has_written = True


class Http1(HttpToolsProtocol):
    parser: _Parser

    def __init__(self, connection: Connection, **options: Any) -> None:
        super().__init__(**options)
        self.parser = _Parser(self)
        self.connection = connection
        self._offer: Offer | None = None
        # When we began to wait for the caller to send a request, and to read a reply.
        self._sending_since: float | None = time.monotonic()
        self._receiving_since: float | None = None
        self._bytes_without_body = self._unread = self._idle_seconds = 0

    def drop_if_stalled(self, before: float) -> None:
        """Abort a transfer that is idle, or that started before `before`. Called every second."""
        unread = self.transport.get_write_buffer_size()
        clocks = self._sending_since, self._receiving_since if unread else None
        is_waiting = unread or (self._sending_since and not self.flow.read_paused)
        self._idle_seconds = self._idle_seconds + 1 if is_waiting and unread == self._unread else 0
        self._unread = unread
        is_late = any(since is not None and since < before for since in clocks)
        if is_late or self._idle_seconds > MAX_IDLE_SECONDS:
            self.transport.abort()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.connection.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.connection.mark_lost()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._receiving_since = self._receiving_since or time.monotonic()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._idle_seconds = 0

    def data_received(self, data: bytes) -> None:
        self._bytes_without_body += len(data)
        self._idle_seconds = 0
        super().data_received(data)
        while self.parser.unread is not None:
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            head = [b"%b %b HTTP/%b" % (method, self.url, version)]
            head += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            data = b"\r\n".join([*head, b"", self.parser.unread])
            offered = b",".join([value for name, value in self.headers if name == b"upgrade"])
            self.parser, self._offer = _Parser(self), Offer(offered.decode("latin-1"), self._switch)
            super().data_received(data)
        # httptools has no limit of its own on the size of headers.
        if self._bytes_without_body > MAX_HEAD_BYTES:
            self.send_400_response(f"The headers are past the limit of {MAX_HEAD_BYTES} bytes.")

    def _switch(self, reply: bytes, handshake: Any) -> None:
        cycle: Any = self.cycle
        if cycle.scope is not handshake or self.transport.get_write_buffer_size():
            raise MalformedRequestError(
                "expected a WebSocket's handshake to be the only open request"
            )
        cycle.disconnected = True  # uvicorn then sends nothing more.
        if not self.transport.is_closing():
            self.transport.write(reply)
            self.connections.discard(self)
            stream = Stream(self.app, handshake, self.server_state, self.timeout_keep_alive)
            self.transport.set_protocol(stream)
            stream.connection_made(self.transport)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["state"]["connection"] = self.connection
        self.scope["state"]["upgrade"], self._offer = self._offer, None
        self._sending_since = self._sending_since or time.monotonic()
        if not self.transport.get_write_buffer_size():
            self._receiving_since = None

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) == MAX_HEADERS:  # In memory, a short header takes 30 times its size.
            self.send_400_response(f"The headers are past the limit of {MAX_HEADERS} lines.")
            raise ValueError("too many headers")  # Stops the parser.
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if not self.parser.has_offer:
            super().on_headers_complete()
            if self.scope["method"] == "POST":  # Its 200 always has a body.
                self.cycle.transport = _HeadWithBody(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        # uvicorn appends each chunk to a bytearray, and copies it out again. Appending to empty
        # bytes instead avoids both copies when there is only one chunk.
        cycle: Any = self.cycle
        self._bytes_without_body = 0
        if not cycle.body:
            cycle.body = b""
        elif isinstance(cycle.body, bytes):
            cycle.body = bytearray(cycle.body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.has_offer:
            super().on_message_complete()
            self._sending_since, self._bytes_without_body = None, 0
            if not self.pipeline:  # A disconnect is noticed only while reading.
                self.flow.resume_reading()
