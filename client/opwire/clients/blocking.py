"""The transport for threads. Each call has a stream or an HTTP connection to itself."""

import os
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

import httpx

from opwire.clients.connection import Connection
from opwire.clients.pool import Pool
from opwire.clients.protocol import Message, NoCookies, Response
from opwire.clients.remote import Remote

if TYPE_CHECKING:
    from opwire.clients.stream import BlockingStream


class _Client(httpx.Client):
    cookies: Any = NoCookies()


class BlockingRemote(Remote):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._clients = Pool[_Client]()
        self._streams: Pool[BlockingStream] = Pool()

    def for_renewals(self) -> "BlockingRemote":
        return BlockingRemote(self._connection.for_renewals())

    async def close(self) -> None:
        for pool in self._clients, self._streams:
            for idle in pool.drain(os.getpid()):
                idle.close()

    async def _exchange(self, message: Message, streams: bool) -> Response:
        stream = self._stream(message.workspace) if streams else None
        if stream is None:
            return self._over_http(message)
        is_pooled = False
        try:
            response = stream.exchange(message)
            is_pooled = self._streams.give_back(stream)
        finally:
            if not is_pooled:
                stream.close()
        return response

    def _stream(self, workspace: str) -> "BlockingStream | None":
        while stream := self._streams.take(os.getpid()):
            if stream.is_usable:
                return stream
            stream.close()
        if self._streams.is_closed:
            return None
        from opwire.clients.stream import BlockingStream  # It would slow `import opwire`.

        connection = self._connection
        http = _Client(**connection.options)
        try:
            with connection.handshaking():
                reply = http.send(connection.requests.handshake(workspace), stream=True)
                if connection.note_handshake(reply.status_code):
                    opened = BlockingStream(http, reply, connection.requests.timeout)
                    opened.probe(connection.requests.opening_seconds)
                    stream = opened
        finally:
            if stream is None:
                http.close()
        return stream

    def _over_http(self, message: Message) -> Response:
        http = self._clients.take(os.getpid()) or _Client(**self._connection.options)
        is_pooled = False
        try:
            with closing(
                http.send(self._connection.requests.over_http(message), stream=True)
            ) as incoming:
                response = Response.of_http(incoming)
                with response.downloading() as add:
                    for chunk in incoming.iter_raw():
                        add(chunk)
            is_pooled = self._clients.give_back(http)
        finally:
            if not is_pooled:
                http.close()
        return response

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)
