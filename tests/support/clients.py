"""Every client and transport behind one face, and a way to watch or spoil what they send."""

import asyncio
import inspect
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from websockets.frames import Opcode
from websockets.protocol import Protocol, Side

import opwire
from opwire_service import embedded
from tests.support.streams import pack, unpack

REMOTE_KINDS = ["Client", "AsyncClient", "Client by HTTP", "AsyncClient by HTTP"]
KINDS = [*REMOTE_KINDS, "embedded"]


class _Awaited:
    """An AsyncClient behind blocking methods."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        found = getattr(self._client, name)
        if not inspect.iscoroutinefunction(found):
            return found
        return lambda *args, **options: self._runner.run(found(*args, **options))


@contextmanager
def connected(kind, url, **options):
    if kind.endswith("by HTTP"):
        options["stream"] = False
    if kind.startswith("AsyncClient"):
        with asyncio.Runner() as runner:
            client = _Awaited(opwire.AsyncClient(url, **options), runner)
            yield client
            client.aclose()
    else:
        with embedded("cpu") if kind == "embedded" else opwire.Client(url, **options) as client:
            yield client


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes


@dataclass
class Relay:
    server: object
    url: str = ""
    seen: list = field(default_factory=list)
    """Every request but those about leases, which come when they will."""
    delays: object = lambda seen: None
    """Called before each request is passed on."""
    spoils: object = lambda seen: False
    """Says of each request whether its reply is dropped."""


@contextmanager
def relaying(server, streams=True):
    """A proxy on loopback. It may hang up on a caller after the server has done the work.

    It passes each of a stream's messages on as an HTTP request. With `streams=False` it answers the
    handshake with 404. Or the handshake is "dropped" or "unanswered", or the frames "swallowed".
    """
    relay, open_streams = Relay(server), []

    def pass_on(method, path, headers, body):
        seen = Seen(method, path, {name.lower(): value for name, value in headers.items()}, body)
        if path != "/v1/lease":
            relay.seen.append(seen)
        relay.delays(seen)
        reply = relay.server.http.request(method, path, headers=seen.headers, content=body)
        return None if relay.spoils(seen) else reply

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if self.path == "/v1/stream":
                if streams == "unanswered":
                    self.rfile.read1()
                elif streams != "dropped":
                    self.stream() if streams else self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if reply := pass_on(self.command, self.path, self.headers, body):
                self.send_response_only(reply.status_code)
                for header in reply.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.content)

        def stream(self):
            self.wfile.write(
                b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
            )
            frames = Protocol(Side.SERVER)
            open_streams.append(self.connection)
            with suppress(OSError):
                while data := self.rfile.read1():
                    if streams == "swallowed":
                        continue
                    frames.receive_data(data)
                    self.connection.sendall(b"".join(frames.data_to_send()))
                    for frame in frames.events_received():
                        if frame.opcode is Opcode.BINARY:
                            threading.Thread(target=self.answer, args=unpack(frame.data)).start()

        def answer(self, head, body):
            if "cancel" in head:
                return
            own = [name for name in self.headers if not name.startswith(("Sec-", "Conn", "Upgr"))]
            headers = {name: self.headers[name] for name in own} | head["headers"]
            reply = None
            with suppress(httpx.TransportError):
                reply = pass_on(head["method"], head["path"], headers, body)
            with suppress(OSError):
                if reply is None:
                    self.connection.shutdown(socket.SHUT_RDWR)
                    return
                head = {"id": head["id"], "status": reply.status_code, "headers": {**reply.headers}}
                message, frames = pack(head, reply.content), Protocol(Side.SERVER)
                frames.send_binary(message[:10], fin=False)  # A proxy may cut it anywhere.
                frames.send_continuation(message[10:], fin=True)
                self.connection.sendall(b"".join(frames.data_to_send()))

        def log_message(self, *args):
            pass

        do_GET = do_PUT = do_POST = do_DELETE = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        relay.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield relay
        finally:
            proxy.shutdown()
            for connection in open_streams:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
