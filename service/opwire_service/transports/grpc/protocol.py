"""One HTTP/2 connection, whose streams are gRPC calls. Each goes to an ASGI application.

grpcio's server accepts its own connections. With h2 on ours, a caller's account can be looked up,
connections share one limit, and a call is authenticated before it may send more than its headers
and one small window of data.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hpack import Encoder
from starlette.types import ASGIApp, Message, Scope
from uvicorn.server import ServerState

from opwire import UnavailableError
from opwire_service.transports.grpc.messages import MEDIA_TYPE
from opwire_service.transports.http.connections import MAX_IDLE_SECONDS, Connection

MAX_CALLS = 128
MAX_HEAD_BYTES, MAX_FRAME_BYTES = 1 << 14, 1 << 16

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEAD_BYTES = 9
_DATA, _HEADERS, _PUSH_PROMISE, _GOAWAY, _CONTINUATION = 0, 1, 5, 7, 9  # The types of frame.
_KNOWN_SETTINGS = frozenset(SettingCodes)
_CALL_WINDOW, _CONNECTION_WINDOW = 1 << 22, 1 << 30
# Parsing more at once would hold up other callers. Data is only copied, so it costs nothing more.
_BYTES_PER_TURN, _COST_OF_A_FRAME = 1 << 12, 64
_LINGER_SECONDS = 1
_SETTINGS = {
    SettingCodes.MAX_CONCURRENT_STREAMS: MAX_CALLS,
    SettingCodes.MAX_FRAME_SIZE: MAX_FRAME_BYTES,
    SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
}
_EVERY_REPLY = [(b"grpc-accept-encoding", b"identity,deflate,gzip")]


class _CallersSettings(Settings):
    """h2 would keep each of the 65,536 possible settings, and visit all of them at each change."""

    def __setitem__(self, key: int, value: int) -> None:
        if key in _KNOWN_SETTINGS:
            super().__setitem__(key, value)


class _Encoder(Encoder):
    """Its table never grows. h2 would let the caller choose how many past headers it holds."""

    @property
    def header_table_size(self) -> int:
        return self.header_table.maxsize

    @header_table_size.setter
    def header_table_size(self, value: int) -> None:
        if value < self.header_table.maxsize:
            self.header_table.maxsize, self.table_size_changes = value, [value]


class _Frames(H2Connection):
    MAX_CLOSED_STREAMS = 4 * MAX_CALLS  # By default it remembers megabytes of them.

    def __init__(self) -> None:
        super().__init__(H2Configuration(client_side=False, validate_outbound_headers=False))
        self.local_settings = Settings(client=False, initial_values=_SETTINGS)
        self.remote_settings, self.encoder = _CallersSettings(client=True), _Encoder()
        self.max_inbound_frame_size = MAX_FRAME_BYTES
        self.decoder.max_header_list_size = MAX_HEAD_BYTES
        self.initiate_connection()
        self.increment_flow_control_window(_CONNECTION_WINDOW)


class _Call:
    def __init__(self, number: int, scope: Scope) -> None:
        self.number, self.scope = number, scope
        self.unread: list[bytes] = []
        self.unacknowledged = 0
        self.is_whole = self.has_wide_window = self.is_closed = False
        self.changed = asyncio.Event()
        self.waiting_since: float | None = None
        self.replying_since: float | None = None

    async def wait(self) -> None:
        """Wait for the caller to send more, or to read more."""
        self.changed.clear()
        self.waiting_since = self.waiting_since or time.monotonic()
        await self.changed.wait()


class Http2(asyncio.Protocol):
    def __init__(
        self, app: ASGIApp, server: ServerState, idle_seconds: int, connection: Connection
    ) -> None:
        self._app, self._server, self._idle_seconds = app, server, idle_seconds
        self.connection, self._frames = connection, _Frames()
        self._calls: dict[int, _Call] = {}
        self._unparsed, self._head_bytes = bytearray(), 0
        self._has_preface = self._is_due = self._is_closing = False
        self._is_reading = self._is_writable = True
        self._active_at = time.monotonic()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self.connection.transport, self._loop = transport, asyncio.get_running_loop()
        self._server.connections.add(self)  # type: ignore[arg-type]
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self)
        self._is_closing = True
        self.connection.mark_lost()
        for call in self._calls.values():
            self._abandon(call)

    def shutdown(self) -> None:
        """Close once the calls in flight have their replies. uvicorn calls this as it exits."""
        self._idle_seconds = 0
        self._close_if_idle()

    def drop_if_stalled(self, before: float) -> None:
        """Like `Http1.drop_if_stalled`, but for each call."""
        now = time.monotonic()
        for call in self._calls.values():
            is_idle = now - (call.waiting_since or now) > MAX_IDLE_SECONDS
            if is_idle or (call.replying_since or now) < before:
                self._reset(call, ErrorCodes.CANCEL)
        self._close_if_idle()
        if self._is_closing and now - self._active_at > MAX_IDLE_SECONDS:
            self._transport.abort()

    def pause_writing(self) -> None:
        self._is_writable = False

    def resume_writing(self) -> None:
        self._is_writable = True
        self._wake_senders()
        self._parse_soon()

    def data_received(self, data: bytes) -> None:
        if not self._is_closing:
            self._unparsed += data
            if not self._is_due:
                self._parse()

    def _parse_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._parse)

    def _parse(self) -> None:
        """A caller that reads no replies is not read from."""
        self._is_due, cost = False, 0
        try:
            while self._is_writable and not self._is_closing and (frame := self._next_frame()):
                if _is_orderly_goodbye(frame):  # h2 would refuse to answer the calls in flight.
                    self.shutdown()
                else:
                    for event in self._frames.receive_data(frame):
                        self._on_event(event)
                cost += _COST_OF_A_FRAME + (0 if frame[3] == _DATA else len(frame))
                if cost > _BYTES_PER_TURN:
                    self._parse_soon()
                    break
        except ProtocolError as error:
            self._close(error.error_code)
        self._flush()
        may_read = self._is_writable and not self._is_due
        if may_read != self._is_reading and not self._transport.is_closing():
            self._is_reading = may_read
            (self._transport.resume_reading if may_read else self._transport.pause_reading)()

    def _next_frame(self) -> bytes | None:
        """h2 would buffer a frame of any length, and many of headers, before it refused them."""
        data = self._unparsed
        if not self._has_preface:
            if not _PREFACE.startswith(data[: len(_PREFACE)]):
                raise ProtocolError
            size = len(_PREFACE)
        elif len(data) < _FRAME_HEAD_BYTES:
            return None
        else:
            size = _FRAME_HEAD_BYTES + int.from_bytes(data[:3])
        head_bytes = 0
        if self._has_preface and data[3] in (_HEADERS, _PUSH_PROMISE, _CONTINUATION):
            head_bytes = size + (self._head_bytes if data[3] == _CONTINUATION else 0)
        if size > _FRAME_HEAD_BYTES + MAX_FRAME_BYTES or head_bytes > MAX_HEAD_BYTES:
            raise ProtocolError
        if len(data) < size:
            return None
        self._head_bytes, self._has_preface = head_bytes or self._head_bytes, True
        frame = bytes(memoryview(data)[:size])
        del data[:size]
        return frame

    def _on_event(self, event: Any) -> None:
        kind, call = type(event), self._calls.get(getattr(event, "stream_id", 0))
        if kind is events.RequestReceived:
            self._start(event.stream_id, event.headers)
        elif kind is events.DataReceived and call:
            call.unacknowledged += event.flow_controlled_length
            if call.replying_since is None:
                call.unread.append(event.data)
                call.changed.set()
        elif kind is events.StreamEnded and call:
            call.is_whole = True
            call.changed.set()
        elif kind is events.StreamReset and call:
            self._abandon(call)
        elif kind is events.WindowUpdated and call:
            call.changed.set()
        elif kind is events.WindowUpdated or kind is events.RemoteSettingsChanged:
            self._wake_senders()
        elif kind is events.ConnectionTerminated:
            self._close()

    def _wake_senders(self) -> None:
        for call in self._calls.values():
            if call.replying_since:
                call.changed.set()

    def _start(self, number: int, fields: list[tuple[bytes, bytes]]) -> None:
        named = dict(reversed(fields))
        headers = [(b"host", named[b":authority"])] if b":authority" in named else []
        media_type = named.get(b"content-type", b"").decode("latin-1").removesuffix("+proto")
        scope = {
            "type": "http",
            "method": (method := named[b":method"].decode("latin-1")),
            "path": named.get(b":path", b"").decode("latin-1"),
            "path_params": {},
            "query_string": b"",
            "headers": headers + [(name, value) for name, value in fields if name[:1] != b":"],
            "is_grpc": method == "POST" and media_type == MEDIA_TYPE,
            "state": {"connection": self.connection},
        }
        call = self._calls[number] = _Call(number, scope)
        task = self._loop.create_task(self._answer(call))
        self._server.tasks.add(task)
        task.add_done_callback(self._server.tasks.discard)

    async def _answer(self, call: _Call) -> None:
        try:
            if not call.is_closed:
                await self._app(
                    call.scope, lambda: self._receive(call), lambda event: self._send(call, event)
                )
        finally:
            self._reset(call, ErrorCodes.INTERNAL_ERROR)  # Unless it has been answered.
            self._acknowledge(call)
            del self._calls[call.number]
            self._active_at = time.monotonic()
            self._close_if_idle()

    async def _receive(self, call: _Call) -> Message:
        while not (call.unread or call.is_whole or call.is_closed):
            if not call.has_wide_window:  # It has been admitted, since its body is being read.
                call.has_wide_window = True
                self._frames.increment_flow_control_window(_CALL_WINDOW, call.number)
                self._flush()
            await call.wait()
        if call.is_closed:
            return {"type": "http.disconnect"}
        body, call.unread, call.waiting_since = b"".join(call.unread), [], None
        self._acknowledge(call)
        return {"type": "http.request", "body": body, "more_body": not call.is_whole}

    async def _send(self, call: _Call, event: Message) -> None:
        if call.is_closed:
            return
        if event["type"] == "http.response.start":
            headers = [field for field in event["headers"] if field[0] != b"content-length"]
            if call.replying_since is None:
                status = b"200" if call.scope["is_grpc"] else b"415"
                headers = [(b":status", status), *headers, *_EVERY_REPLY]
            call.replying_since, call.unread = time.monotonic(), []
            if event["status"] == 200:
                self._frames.send_headers(call.number, headers)
            else:
                self._finish(call, headers)
            return
        data = memoryview(event["body"])
        while data and not call.is_closed:
            room = self._frames.local_flow_control_window(call.number)
            if room > 0 and self._is_writable:
                size = min(room, self._frames.max_outbound_frame_size, 4 * MAX_FRAME_BYTES)
                self._frames.send_data(call.number, bytes(data[:size]))
                data, call.waiting_since = data[size:], None
                if data or event.get("more_body"):
                    self._flush()
                    await asyncio.sleep(0)  # A tiny window must not keep the event loop.
            elif self.connection.tenant:
                self._flush()
                await call.wait()
            else:  # Nothing is held for a caller who has shown no key.
                self._reset(call, ErrorCodes.ENHANCE_YOUR_CALM)
        if not (event.get("more_body") or call.is_closed):
            self._finish(call, [(b"grpc-status", b"0")])

    def _finish(self, call: _Call, trailers: list[tuple[bytes, bytes]]) -> None:
        self._frames.send_headers(call.number, trailers, end_stream=True)
        if not call.is_whole:  # Tells the caller to stop sending.
            self._frames.reset_stream(call.number)
        call.is_closed = True
        self._flush()

    def _reset(self, call: _Call, code: ErrorCodes) -> None:
        if not call.is_closed:
            with suppress(ProtocolError):  # h2 may have closed the stream by itself.
                self._frames.reset_stream(call.number, code)
            self._abandon(call)
            self._flush()

    def _abandon(self, call: _Call) -> None:
        call.is_closed = call.scope["state"]["is_abandoned"] = True
        call.changed.set()
        if context := call.scope["state"].get("context"):
            context.cancel(UnavailableError("the caller has left"))

    def _acknowledge(self, call: _Call) -> None:
        if call.unacknowledged and not self._is_closing:
            self._frames.acknowledge_received_data(call.unacknowledged, call.number)
            call.unacknowledged = 0
            self._flush()

    def _close_if_idle(self) -> None:
        if not self._calls and time.monotonic() - self._active_at >= self._idle_seconds:
            self._close()

    def _close(self, code: int = ErrorCodes.NO_ERROR) -> None:
        if self._is_closing:
            return
        self._is_closing, self._active_at = True, time.monotonic()
        for call in self._calls.values():
            self._abandon(call)
        with suppress(ProtocolError):
            self._frames.close_connection(code)
        self._flush()
        # To close while the caller still sends would reset the connection, and lose its last reply.
        self._loop.call_later(0 if code else _LINGER_SECONDS, self._transport.close)

    def _flush(self) -> None:
        if (data := self._frames.data_to_send()) and not self._transport.is_closing():
            self._transport.write(data)


def _is_orderly_goodbye(frame: bytes) -> bool:
    """Whether it is a GOAWAY whose error code, after the last stream's number, is 0."""
    return frame[3] == _GOAWAY and frame[_FRAME_HEAD_BYTES + 4 : _FRAME_HEAD_BYTES + 8] == bytes(4)
