"""/v1/stream: a WebSocket that carries many requests at once.

Each message goes through the same application as an HTTP request, and so meets the same guards.
"""

import asyncio
import time
from typing import Any

from starlette.types import ASGIApp, Scope
from starlette.types import Message as Event
from uvicorn.server import ServerState
from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State

from opwire import MalformedRequestError, UnavailableError
from opwire.core.polling import Polling
from opwire_service.transports.http.connections import MAX_IDLE_SECONDS, Connection
from opwire_service.transports.http.stream_messages import (
    MAX_MESSAGE_BYTES,
    PATH,
    Message,
    inherited_headers,
    read_message,
    reply_head,
    request_of,
)

MAX_RUNNING, _MAX_WAITING = 64, 64
"""The requests of one stream that are handled at once. Past those that wait, nothing is read."""
_BYTES_PER_TURN = 1 << 14  # Parsing more at once, in tiny frames, would hold up other callers.
_REASON_BYTES = 123
_POLL_SECONDS = 5e-4


class Stream(asyncio.Protocol):
    def __init__(
        self, app: ASGIApp, handshake: Scope, server: ServerState, idle_seconds: int
    ) -> None:
        self._app, self._server, self._idle_seconds = app, server, idle_seconds
        self.connection: Connection = handshake["state"]["connection"]
        kept = "type", "asgi", "http_version", "scheme", "server", "client", "root_path"
        self._scope = {key: handshake[key] for key in kept}
        self._inherited = inherited_headers(handshake)
        self._frames = Protocol(Side.SERVER, max_size=MAX_MESSAGE_BYTES)
        self._unparsed, self._fragments = bytearray(), bytearray()
        self._running: dict[int, dict[str, Any]] = {}
        """By its id, each request's ASGI state."""
        self._waiting: dict[int, Message] = {}
        self._is_reading, self._is_due = True, False
        self._writable, self._sending = asyncio.Event(), asyncio.Lock()
        self._writable.set()
        self._active_at = time.monotonic()
        self._blocked_since: float | None = None
        self._unsent = self._stalled_seconds = 0
        self._polling = Polling(_POLL_SECONDS)

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._loop = asyncio.get_running_loop()
        self._server.connections.add(self)  # type: ignore[arg-type]

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.connections.discard(self)
        self._waiting.clear()
        self.connection.mark_lost()
        self._writable.set()

    def shutdown(self) -> None:
        """uvicorn calls this as the server exits. Requests that are running still get replies."""
        self._idle_seconds = 0
        self._close_if_idle()

    def drop_if_stalled(self, before: float) -> None:
        """Like `Http1.drop_if_stalled`."""
        unsent = self._transport.get_write_buffer_size()
        self._stalled_seconds = self._stalled_seconds + 1 if 0 < unsent == self._unsent else 0
        self._unsent = unsent
        if self._stalled_seconds > MAX_IDLE_SECONDS or (self._blocked_since or before) < before:
            self._transport.abort()
        self._close_if_idle()

    def pause_writing(self) -> None:
        self._writable.clear()
        self._blocked_since = self._blocked_since or time.monotonic()

    def resume_writing(self) -> None:
        self._writable.set()
        self._stalled_seconds = 0
        if not self._sending.locked():
            self._blocked_since = None
        self._parse_soon()

    def data_received(self, data: bytes) -> None:
        self._unparsed += data
        if not self._is_due:
            self._parse()

    def _parse_soon(self) -> None:
        if self._unparsed and not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._parse)

    def _parse(self) -> None:
        """A caller that reads no replies, or sends too many requests, is not read from."""
        self._is_due = False
        if self._transport.is_closing():
            return
        if self._writable.is_set() and self._has_room():
            self._frames.receive_data(self._unparsed[:_BYTES_PER_TURN])
            del self._unparsed[:_BYTES_PER_TURN]
            for frame in self._frames.events_received():
                assert isinstance(frame, Frame)
                if self._frames.state is State.OPEN:
                    self._on_frame(frame)
            self._flush()
            self._parse_soon()
        if self._is_reading == bool(self._unparsed) and not self._transport.is_closing():
            self._is_reading = not self._is_reading
            if self._is_reading:
                self._transport.resume_reading()
            else:
                self._transport.pause_reading()

    def _has_room(self) -> bool:
        """A request that waits has not been admitted, so no other limit counts its bytes."""
        size = sum([message.size for message in self._waiting.values()])
        return len(self._waiting) < _MAX_WAITING and size < MAX_MESSAGE_BYTES

    def _on_frame(self, frame: Frame) -> None:
        self._active_at = time.monotonic()
        if frame.opcode is Opcode.TEXT:
            self._frames.fail(CloseCode.UNSUPPORTED_DATA, "expected binary messages")
        elif frame.opcode is Opcode.BINARY or frame.opcode is Opcode.CONT:
            self._fragments += frame.data
            if frame.fin:
                data, self._fragments = self._fragments, bytearray()
                try:
                    self._on_message(read_message(data))
                except MalformedRequestError as error:
                    reason = error.detail.encode("ascii", "replace")[:_REASON_BYTES].decode()
                    self._frames.fail(CloseCode.PROTOCOL_ERROR, reason)

    def _on_message(self, message: Message) -> None:
        if message.is_cancellation:
            if waiting := self._waiting.get(message.id):
                self._waiting[message.id] = waiting._replace(is_cancelled=True)
            elif state := self._running.get(message.id):
                self._loop.call_soon(_cancel, state)  # By then its task has started.
        elif message.id in self._running or message.id in self._waiting:
            raise MalformedRequestError(f"the id {message.id} is still in use")
        elif len(self._running) < MAX_RUNNING:
            self._start(message)
        else:
            self._waiting[message.id] = message

    def _start(self, message: Message) -> None:
        state = self._running[message.id] = {"connection": self.connection}
        try:
            request = request_of(message, self._inherited)
        except MalformedRequestError as error:
            request, state["refusal"] = _UNREAD, error.copy()
        if message.is_cancelled:
            state["refusal"] = _CANCELLED.copy()
        task = self._loop.create_task(
            self._answer(message, {**self._scope, **request, "state": state})
        )
        self._server.tasks.add(task)
        task.add_done_callback(self._server.tasks.discard)

    async def _answer(self, message: Message, scope: Scope) -> None:
        head, is_sending = b"", False

        async def receive() -> Event:
            return {"type": "http.request"}  # The body is in the scope.

        async def send(event: Event) -> None:
            nonlocal head, is_sending
            if event["type"] == "http.response.start":
                head = reply_head(message.id, event["status"], event["headers"])
                return
            if head:
                await self._sending.acquire()  # The fragments of two messages may not be mixed.
                is_sending = True
            while not self._writable.is_set():
                await self._writable.wait()
            is_last = not event.get("more_body")
            if self._frames.state is State.OPEN and not self._transport.is_closing():
                if head:
                    self._frames.send_binary(head + event["body"], is_last)
                else:
                    self._frames.send_continuation(event["body"], is_last)
                self._flush()
            head = b""
            if is_last:
                del self._running[message.id]  # The caller may now use the id again.
                self._sending.release()
                is_sending = False
                # The time to take a reply starts anew for each.
                self._blocked_since = None if self._writable.is_set() else time.monotonic()

        try:
            if not self.connection.is_lost:
                await self._app(scope, receive, send)
        finally:
            if self._running.get(message.id) is scope["state"]:  # The reply was cut short.
                del self._running[message.id]
                self._transport.abort()
            if is_sending:
                self._sending.release()
            self._active_at = time.monotonic()
            while self._waiting and len(self._running) < MAX_RUNNING:
                self._start(self._waiting.pop(next(iter(self._waiting))))
            self._parse_soon()
            self._close_if_idle()
            if len(self._server.tasks) == 1 and self._polling.start():  # No other request is here.
                self._loop.call_soon(self._poll, self._active_at)

    def _poll(self, answered_at: float) -> None:
        """While a callback is due, the event loop polls its sockets and does not sleep."""
        if self._polling.goes_on(has_come=self._active_at > answered_at):
            self._loop.call_soon(self._poll, answered_at)

    def _close_if_idle(self) -> None:
        is_idle = not self._running and time.monotonic() - self._active_at >= self._idle_seconds
        if is_idle and self._frames.state is State.OPEN:
            self._frames.fail(CloseCode.GOING_AWAY)
            self._flush()

    def _flush(self) -> None:
        for data in self._frames.data_to_send():
            if self._transport.is_closing():
                break
            if data:
                self._transport.write(data)
            else:
                self._waiting.clear()
                self.connection.cancel_requests("the caller has left")
                self._transport.close()


_CANCELLED = UnavailableError("the caller cancelled the request")
_UNREAD: Scope = {"method": "GET", "path": PATH, "query_string": b"", "headers": []}


def _cancel(state: dict[str, Any]) -> None:
    if context := state.get("context"):
        context.cancel(_CANCELLED.copy())
