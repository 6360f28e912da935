"""The server's end of a stream, with no socket, so that a test decides when bytes move."""

import asyncio
from unittest.mock import Mock

from uvicorn.server import ServerState

from opwire_service.transports.http.stream import Stream

_HANDSHAKE = dict.fromkeys(["type", "asgi", "http_version", "scheme", "server", "client"])


class Link(asyncio.Transport):
    """`answer` is a coroutine function from a request's ASGI scope to its reply's body."""

    def __init__(self, answer):
        async def app(scope, receive, send):
            body = await answer(scope)
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await send({"type": "http.response.body", "body": body})

        self.sent, self.is_paused, self.is_closed = bytearray(), False, False
        self.server, state = ServerState(), {"connection": Mock(is_lost=False)}
        handshake = _HANDSHAKE | {"root_path": "", "headers": [], "state": state}
        self.stream = Stream(app, handshake, self.server, idle_seconds=75)
        self.stream.connection_made(self)

    async def settle(self):
        """Give the stream the turns that it needs for what it has been sent."""
        for _ in range(8):
            await asyncio.sleep(0)

    def write(self, data):
        self.sent += data

    def get_write_buffer_size(self):
        return 0

    def pause_reading(self):
        self.is_paused = True

    def resume_reading(self):
        self.is_paused = False

    def is_closing(self):
        return self.is_closed

    def close(self):
        self.is_closed = True

    abort = close
