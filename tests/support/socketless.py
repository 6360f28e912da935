"""The server's end of a connection, with no socket, so that a test decides when bytes move."""

import asyncio
from unittest.mock import Mock

from uvicorn.server import ServerState

from opwire_service.transports.grpc.protocol import Http2
from opwire_service.transports.http.stream import Stream

_HANDSHAKE = dict.fromkeys(["type", "asgi", "http_version", "scheme", "server", "client"])
GRPC_HEADERS = [
    *{":method": "POST", ":scheme": "http", ":path": "/", ":authority": "localhost"}.items(),
    ("content-type", "application/grpc"),
]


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


class GrpcLink(Link):
    """HTTP/2 in place of a stream. `answer` is given the request's body."""

    def __init__(self, answer):
        async def app(scope, receive, send):
            pieces = [await receive()]
            while pieces[-1].get("more_body"):
                pieces.append(await receive())
            body = await answer(b"".join(piece.get("body", b"") for piece in pieces))
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await send({"type": "http.response.body", "body": body})

        self.sent, self.is_paused, self.is_closed = bytearray(), False, False
        self.server = ServerState()
        self.stream = Http2(app, self.server, 75, Mock(is_lost=False))
        self.stream.connection_made(self)

    async def deliver(self, data):
        self.stream.data_received(data)
        await self.settle()
        while self.is_paused and not self.is_closed:
            await self.settle()


def http2_frame(kind, payload, stream=0, flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload
