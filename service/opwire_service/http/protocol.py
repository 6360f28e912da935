"""uvicorn's fastest HTTP/1.1, mended for clients that offer to upgrade the connection.

Java's HttpClient offers HTTP/2 by default. httptools then skips the body, though a server may
simply ignore the offer. So the request is parsed again without it.
"""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _Parser(httptools.HttpRequestParser):
    unread: bytes | None = None
    """What came after the head of a request that offered an upgrade."""

    def __init__(self, protocol: Any) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own is.

    @property
    def has_offer(self) -> bool:
        return self.should_upgrade() and self.get_method() != b"CONNECT"

    def feed_data(self, data: Any) -> None:
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if not self.has_offer:
                raise
            self.unread = data[upgrade.args[0] :]


class Http1(HttpToolsProtocol):
    parser: _Parser

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.parser = _Parser(self)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        while self.parser.unread is not None:
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            head = [b"%b %b HTTP/%b" % (method, self.url, version)]
            head += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            data = b"\r\n".join([*head, b"", self.parser.unread])
            self.parser = _Parser(self)
            super().data_received(data)

    def on_headers_complete(self) -> None:
        if not self.parser.has_offer:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        # uvicorn adds each read to a bytearray, and copies it out again. Added to empty bytes, a
        # read that comes alone is not copied at all.
        cycle: Any = self.cycle
        if not cycle.body:
            cycle.body = b""
        elif isinstance(cycle.body, bytes):
            cycle.body = bytearray(cycle.body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.has_offer:
            super().on_message_complete()
