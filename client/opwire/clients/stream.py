"""A client's end of /v1/stream, on a connection that httpx has opened and upgraded."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

import httpcore
import httpx
import orjson
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State

from opwire.clients.pool import KEEP_ALIVE_SECONDS
from opwire.clients.protocol import READ_BYTES, Message, Response
from opwire.core.errors import OpwireError
from opwire.wire import binary

_BROKEN = httpcore.NetworkError, OSError
_CLOSING_SECONDS = 0.1


class _Stream:
    """Turns messages into bytes and bytes into responses. It fails with httpx's errors."""

    def __init__(self, http: Any, upgraded: httpx.Response, timeout: float | None) -> None:
        self._http, self._timeout = http, timeout
        self._socket = upgraded.extensions["network_stream"]
        self._frames, self._ids = Protocol(Side.CLIENT, max_size=None), count()
        self._head = b""
        self._incoming: tuple[int, Response] | None = None
        self._active_at = time.monotonic()

    @property
    def is_usable(self) -> bool:
        """Between calls: whether the server still has it open, and will for a while."""
        is_recent = time.monotonic() - self._active_at < KEEP_ALIVE_SECONDS
        is_open = self._frames.state is State.OPEN
        return is_recent and is_open and not self._socket.get_extra_info("is_readable")

    def _queue(self, head: dict[str, Any], body: bytes = b"") -> None:
        self._frames.send_binary(binary.head_of(orjson.dumps(head)) + body)

    def _queue_request(self, message: Message) -> int:
        number, body = next(self._ids), bytes(message.body or b"")
        self._queue(
            {
                "id": number,
                "method": message.method,
                "path": message.path,
                "headers": message.headers,
            },
            body,
        )
        return number

    def _outgoing(self) -> bytes:
        return b"".join(self._frames.data_to_send())

    def _responses(self, data: bytes) -> list[tuple[int, Response]]:
        """Those that these bytes complete, each with its id."""
        self._active_at, done = time.monotonic(), []
        self._frames.receive_data(data)
        for frame in self._frames.events_received():
            assert isinstance(frame, Frame)
            if frame.opcode is Opcode.BINARY or frame.opcode is Opcode.CONT:
                self._add(frame.data, frame.fin)
                if frame.fin and self._incoming:
                    done.append(self._incoming)
                    self._incoming = None
        if not (done or (data and self._frames.state is State.OPEN)):
            raise httpx.RemoteProtocolError(f"the stream was closed: {self._frames.close_rcvd}")
        return done

    def _add(self, data: Any, is_last: bool) -> None:
        """A proxy may cut a message anywhere, even inside its head."""
        if self._incoming is None:
            self._head = data = self._head + data
            if not (is_last or binary.has_head(data)):
                return
            try:
                text, data = binary.unpack(memoryview(data))
                head = orjson.loads(text)
                self._head, self._incoming = (
                    b"",
                    (head["id"], Response(head["status"], head["headers"])),
                )
            except (OpwireError, ValueError, LookupError, TypeError, AttributeError) as error:
                raise httpx.RemoteProtocolError(f"expected a reply from opwire: {error}") from None
        self._incoming[1].add(data)

    def _farewell(self) -> bytes:
        if self._frames.state is State.OPEN:
            self._frames.send_close(1000)
        return self._outgoing()


class BlockingStream(_Stream):
    """For one call at a time. Closing it cancels that call."""

    def exchange(self, message: Message) -> Response:
        number = self._queue_request(message)
        try:
            while True:
                if data := self._outgoing():  # After the request, only answers to pings.
                    self._socket.write(data, self._timeout)
                for answered, response in self._responses(
                    self._socket.read(READ_BYTES, self._timeout)
                ):
                    if answered == number:
                        return response
        except httpcore.TimeoutException as error:
            raise httpx.ReadTimeout(str(error)) from error
        except _BROKEN as error:
            raise httpx.ReadError(str(error)) from error

    def close(self) -> None:
        with suppress(httpcore.TimeoutException, *_BROKEN):
            self._socket.write(self._farewell(), _CLOSING_SECONDS)
        self._http.close()


class AsyncStream(_Stream):
    """For many calls at once. Its tasks run only while a call is under way."""

    def __init__(self, http: Any, upgraded: httpx.Response, timeout: float | None) -> None:
        super().__init__(http, upgraded, timeout)
        self._calls: dict[int, asyncio.Future[Response | None]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._failure: str | None = None

    @property
    def is_usable(self) -> bool:
        if self._failure or self._frames.state is not State.OPEN:
            return False
        return bool(self._tasks) or super().is_usable

    async def exchange(self, message: Message) -> Response:
        number, sent = self._queue_request(message), time.monotonic()
        reply = self._calls[number] = asyncio.Future[Response | None]()
        self._start("write", self._write)
        self._start("read", self._read)
        try:
            while not reply.done():
                left = (
                    self._timeout and max(sent, self._active_at) + self._timeout - time.monotonic()
                )
                if left is not None and left <= 0:
                    self._fail("the server was silent")
                    raise httpx.ReadTimeout("the server was silent")
                await asyncio.wait([reply], timeout=left)
        except asyncio.CancelledError:
            if reply.cancel() and self._frames.state is State.OPEN:
                self._queue({"id": number, "cancel": True})
                self._start("write", self._write)
            raise
        if (response := reply.result()) is None:
            raise httpx.ReadError(str(self._failure))
        return response

    async def close(self) -> None:
        """Calls that are under way finish first."""
        if awaited := [reply for reply in self._calls.values() if not reply.done()]:
            await asyncio.wait(awaited)
        is_quiet = not (self._failure or self._tasks)
        self._fail("the client is closed")
        if is_quiet:
            with suppress(httpcore.TimeoutException, *_BROKEN):
                await self._socket.write(self._farewell(), _CLOSING_SECONDS)
        elif self._tasks:
            await asyncio.wait(self._tasks.values())
        await self._http.aclose()

    async def _write(self) -> None:
        while data := self._outgoing():
            await self._socket.write(data)

    async def _read(self) -> None:
        while self._calls:
            for number, response in self._responses(await self._socket.read(READ_BYTES)):
                if (reply := self._calls.pop(number, None)) and not reply.done():
                    reply.set_result(response)
            if self._frames.writes:
                self._start("write", self._write)

    def _start(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except (httpx.RequestError, *_BROKEN) as error:
                self._fail(repr(error))
            except BaseException:  # The event loop is ending, or the stream has failed.
                self._fail("the stream was abandoned")
                raise
            finally:
                del self._tasks[name]
                if self._failure and not self._tasks:
                    await self._http.aclose()

        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(run())

    def _fail(self, reason: str) -> None:
        if self._failure is None:
            self._failure = reason
            for reply in self._calls.values():
                if not reply.done():
                    reply.set_result(None)
            self._calls.clear()
            for task in set(self._tasks.values()) - {asyncio.current_task()}:
                task.get_loop().call_soon(
                    task.cancel
                )  # A task that never starts would never clean up.
