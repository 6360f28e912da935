"""The transport for asyncio. Its calls share one stream, or each have an HTTP connection."""

import asyncio
import os
import threading
import time
from collections.abc import Hashable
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


class _Links:
    """What one event loop of one process has open. No other can use these sockets."""

    def __init__(self, user: Hashable) -> None:
        self.user = user
        self.clients = Pool[_Client]()
        self.stream: AsyncStream | None = None
        self.slots, self.opening = asyncio.Semaphore(MAX_CONNECTIONS), asyncio.Lock()


class AsyncRemote(Remote):
    """Queues the calls beyond `MAX_CONNECTIONS` here, so they do not fill the server's queue."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._of_thread = threading.local()
        self._is_closed = False
        self._last_reply = 0.0

    async def close(self) -> None:
        self._is_closed, links = True, self._links()
        for http in links.clients.drain(links.user):
            await http.aclose()
        if links.stream:
            await links.stream.close()

    def _links(self) -> _Links:
        user = os.getpid(), asyncio.get_running_loop()
        links: _Links | None = getattr(self._of_thread, "links", None)
        if links is None or links.user != user:
            links = self._of_thread.links = _Links(user)
        return links

    async def _exchange(self, message: Message, streams: bool) -> Response:
        links, asked, timeout = self._links(), time.monotonic(), self._connection.timeout
        async with links.slots:
            if timeout and time.monotonic() - max(asked, self._last_reply) >= timeout:
                raise httpx.PoolTimeout("the calls ahead of this one got no reply")
            if streams and (stream := await self._usable_stream(links, message.workspace)):
                response = await stream.exchange(message)
            else:
                response = await self._over_http(links, message)
            self._last_reply = time.monotonic()
        return response

    async def _usable_stream(self, links: _Links, workspace: str) -> "AsyncStream | None":
        async with links.opening:
            if (stream := links.stream) and not stream.is_usable:
                links.stream = None
                await stream.close()
            if not (links.stream or self._is_closed) and self._connection.may_stream:
                await self._open(links, workspace)
        return links.stream

    async def _open(self, links: _Links, workspace: str) -> None:
        from opwire.clients.stream import AsyncStream  # It would slow `import opwire`.

        connection = self._connection
        http = _Client(**connection.options)
        try:
            with connection.handshaking():
                reply = await http.send(connection.requests.handshake(workspace), stream=True)
                if connection.note_handshake(reply.status_code):
                    opened = AsyncStream(http, reply, connection.requests.timeout)
                    await opened.probe(connection.requests.opening_seconds)
                    links.stream = None if self._is_closed else opened
        finally:
            if links.stream is None:
                await http.aclose()

    async def _over_http(self, links: _Links, message: Message) -> Response:
        http = links.clients.take(links.user) or _Client(**self._connection.options)
        is_pooled = False
        try:
            request = self._connection.requests.over_http(message)
            async with aclosing(await http.send(request, stream=True)) as incoming:
                response = Response.of_http(incoming)
                with response.downloading() as add:
                    async for chunk in incoming.aiter_raw():
                        add(chunk)
            is_pooled = not self._is_closed and links.clients.give_back(http)
        finally:
            if not is_pooled:
                await http.aclose()
        return response

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
