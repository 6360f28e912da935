"""A client's end of /v1/stream, on a connection that httpx has opened and upgraded."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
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
from opwire.core.polling import Polling
from opwire.wire import binary

_BROKEN = httpcore.NetworkError, OSError
_CLOSING_SECONDS, _POLL_SECONDS = 0.1, 1e-3


class _Stream:
    """Turns messages into bytes and bytes into responses. It fails with httpx's errors."""

    def __init__(self, http: Any, upgraded: httpx.Response, timeout: float | None) -> None:
        self._http, self._timeout = http, timeout
        self._socket = upgraded.extensions["network_stream"]
        self._frames, self._ids = Protocol(Side.CLIENT, max_size=None), count()
        self._head = b""
        self._incoming: tuple[int, Response] | None = None
        self._active_at = time.monotonic()
        self._has_ponged = False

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
        head = {"method": message.method, "path": message.path, "headers": message.headers}
        self._queue({"id": number, **head}, body)
        return number

    def _outgoing(self) -> bytes:
        return b"".join(self._frames.data_to_send())

    def _responses(self, data: bytes) -> list[tuple[int, Response]]:
        """Those that these bytes complete, each with its id."""
        self._active_at, done = time.monotonic(), []
        self._frames.receive_data(data)
        for frame in self._frames.events_received():
            assert isinstance(frame, Frame)
            self._has_ponged |= frame.opcode is Opcode.PONG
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
                self._incoming = head["id"], Response(head["status"], head["headers"])
                self._head = b""
            except (OpwireError, ValueError, LookupError, TypeError, AttributeError) as error:
                raise httpx.RemoteProtocolError(f"expected a reply from opwire: {error}") from None
        self._incoming[1].add(data)

    def _ping(self) -> bytes:
        self._frames.send_ping(b"")
        return self._outgoing()

    def _farewell(self) -> bytes:
        if self._frames.state is State.OPEN:
            self._frames.send_close(1000)
        return self._outgoing()


class BlockingStream(_Stream):
    """For one call at a time. Closing it cancels that call."""

    def __init__(self, http: Any, upgraded: httpx.Response, timeout: float | None) -> None:
        super().__init__(http, upgraded, timeout)
        self._is_mid_frame, self._polling = False, Polling(_POLL_SECONDS)

    def probe(self, seconds: float) -> None:
        """Raises unless a ping is answered. A proxy may accept the upgrade, and pass no frames."""
        with _httpx_errors():
            self._socket.write(self._ping(), seconds)
            while not self._has_ponged:
                self._responses(self._socket.read(READ_BYTES, seconds))

    def exchange(self, message: Message) -> Response:
        number, socket = self._queue_request(message), self._socket
        with _httpx_errors():
            while True:
                if data := self._outgoing():  # After the request, only answers to pings.
                    self._is_mid_frame = True
                    socket.write(data, self._timeout)
                    self._is_mid_frame = False
                    self._poll()
                for answered, response in self._responses(socket.read(READ_BYTES, self._timeout)):
                    if answered == number:
                        return response

    def _poll(self) -> None:
        if self._polling.start():
            while self._polling.goes_on(self._socket.get_extra_info("is_readable")):
                pass

    def close(self) -> None:
        try:
            if not self._is_mid_frame:  # The server would take these bytes for the request's last.
                with suppress(httpcore.TimeoutException, *_BROKEN):
                    self._socket.write(self._farewell(), _CLOSING_SECONDS)
        finally:
            self._http.close()


class AsyncStream(_Stream):
    """For many calls at once. Its tasks run only while a call is under way."""

    def __init__(self, http: Any, upgraded: httpx.Response, timeout: float | None) -> None:
        super().__init__(http, upgraded, timeout)
        self._calls: dict[int, asyncio.Future[Response | None]] = {}
        """Those with no reply yet, including those that were cancelled."""
        self._callers = 0
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._is_retired = False
        self._failure: str | None = None

    @property
    def is_usable(self) -> bool:
        if self._is_retired or self._failure or self._frames.state is not State.OPEN:
            return False
        return bool(self._callers or self._running_tasks()) or super().is_usable

    async def probe(self, seconds: float) -> None:
        """Like `BlockingStream.probe`."""
        with _httpx_errors():
            await self._socket.write(self._ping(), seconds)
            while not self._has_ponged:
                self._responses(await self._socket.read(READ_BYTES, seconds))

    async def exchange(self, message: Message) -> Response:
        number = self._queue_request(message)
        reply = self._calls[number] = asyncio.Future[Response | None]()
        self._start("write", self._write)
        self._start("read", self._read)
        self._callers += 1
        try:
            await self._wait_for(reply)
        finally:
            self._callers -= 1
            if reply.cancel() and self._frames.state is State.OPEN:
                self._queue({"id": number, "cancel": True})
                self._start("write", self._write)
            if self._is_retired:
                await self.close()
        if (response := reply.result()) is None:
            raise httpx.ReadError(str(self._failure))
        return response

    async def close(self) -> None:
        """If calls are under way, the last of them closes it."""
        self._is_retired = True
        if self._callers:
            return
        tasks = self._running_tasks()
        is_quiet = not (self._failure or tasks)
        try:
            if is_quiet:
                with suppress(httpcore.TimeoutException, *_BROKEN):
                    await self._socket.write(self._farewell(), _CLOSING_SECONDS)
        finally:
            await self._fail("the stream is closed")
        if tasks:
            await asyncio.wait(tasks)

    async def _wait_for(self, reply: asyncio.Future[Response | None]) -> None:
        sent, left = time.monotonic(), self._timeout
        while not (await asyncio.wait([reply], timeout=left))[0]:
            assert self._timeout is not None
            if (left := max(sent, self._active_at) + self._timeout - time.monotonic()) <= 0:
                self._is_retired = True  # The link may be dead, but other calls still have time.
                raise httpx.ReadTimeout("the server was silent")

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

    def _running_tasks(self) -> list[asyncio.Task[None]]:
        return [task for task in self._tasks.values() if not task.done()]

    def _start(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except Exception as error:
                await self._fail(repr(error))
            except asyncio.CancelledError:
                await self._fail("the event loop is ending")
                raise

        if name not in self._tasks or self._tasks[name].done():
            self._tasks[name] = asyncio.create_task(run())

    async def _fail(self, reason: str) -> None:
        """End every call. Closing the socket ends the tasks, too."""
        self._failure = self._failure or reason
        for reply in self._calls.values():
            if not reply.done():
                reply.set_result(None)
        self._calls.clear()
        await self._http.aclose()


@contextmanager
def _httpx_errors() -> Iterator[None]:
    try:
        yield
    except httpcore.TimeoutException as error:
        raise httpx.ReadTimeout(str(error)) from error
    except _BROKEN as error:
        raise httpx.ReadError(str(error)) from error
