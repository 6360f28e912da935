"""The transport for asyncio. Its calls share one stream, or each have an HTTP connection."""

import asyncio
import time
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

import httpx

from opwire.clients.connection import Connection
from opwire.clients.pool import MAX_CONNECTIONS, Pool
from opwire.clients.protocol import Message, NoCookies, Response
from opwire.clients.remote import Remote

if TYPE_CHECKING:
    from opwire.clients.stream import AsyncStream


class _Client(httpx.AsyncClient):
    cookies: Any = NoCookies()


class AsyncRemote(Remote):
    """Queues the calls beyond `MAX_CONNECTIONS` here, so they do not fill the server's queue."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._clients = Pool[_Client]()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stream: AsyncStream | None = None
        self._last_reply = 0.0

    async def close(self) -> None:
        for http in self._clients.drain(loop := asyncio.get_running_loop()):
            await http.aclose()
        stream, self._stream = self._stream, None
        if stream and loop is self._loop:
            await stream.close()

    async def _exchange(self, message: Message, streams: bool) -> Response:
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._loop, self._slots = loop, asyncio.Semaphore(MAX_CONNECTIONS)
            self._stream, self._opening = None, asyncio.Lock()
        asked, timeout = time.monotonic(), self._connection.timeout
        async with self._slots:
            if timeout and time.monotonic() - max(asked, self._last_reply) >= timeout:
                raise httpx.PoolTimeout("the calls ahead of this one got no reply")
            stream = await self._usable_stream(message.workspace) if streams else None
            response = await (stream.exchange(message) if stream else self._over_http(message))
            self._last_reply = time.monotonic()
        return response

    async def _usable_stream(self, workspace: str) -> "AsyncStream | None":
        async with self._opening:
            if (stream := self._stream) and not stream.is_usable:
                self._stream = None
                await stream.close()
            if not (self._stream or self._clients.is_closed) and self._connection.may_stream:
                await self._open(workspace)
        return self._stream

    async def _open(self, workspace: str) -> None:
        from opwire.clients.stream import AsyncStream  # It would slow `import opwire`.

        connection = self._connection
        http = _Client(**connection.options)
        try:
            with connection.handshaking():
                reply = await http.send(connection.requests.handshake(workspace), stream=True)
                if connection.note_handshake(reply.status_code) and not self._clients.is_closed:
                    self._stream = AsyncStream(http, reply, connection.requests.timeout)
        finally:
            if self._stream is None:
                await http.aclose()

    async def _over_http(self, message: Message) -> Response:
        http = self._clients.take(self._loop) or _Client(**self._connection.options)
        is_pooled = False
        try:
            request = self._connection.requests.over_http(message)
            async with aclosing(await http.send(request, stream=True)) as incoming:
                response = Response.of_http(incoming)
                async for chunk in incoming.aiter_raw():
                    response.add(chunk)
            is_pooled = self._clients.give_back(http)
        finally:
            if not is_pooled:
                await http.aclose()
        return response

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
