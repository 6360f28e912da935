"""The three clients behind one face, and a way to watch or spoil what they send."""

import asyncio
import inspect
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import opwire
from opwire_service import embedded

KINDS = ["Client", "AsyncClient", "embedded"]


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
    if kind == "AsyncClient":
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
def relaying(server):
    """A proxy on loopback. It may hang up on a caller after the server has done the work."""
    relay = Relay(server)

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            seen = Seen(self.command, self.path, headers, body)
            if self.path != "/v1/lease":
                relay.seen.append(seen)
            relay.delays(seen)
            reply = relay.server.http.request(
                self.command, self.path, headers=headers, content=body
            )
            if relay.spoils(seen):
                return
            self.send_response_only(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_PUT = do_POST = do_DELETE = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        relay.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield relay
        finally:
            proxy.shutdown()
