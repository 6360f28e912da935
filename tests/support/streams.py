"""The messages of /v1/stream, written from docs/http.md alone."""

import json
import struct
from contextlib import contextmanager

from websockets.sync.client import connect


def pack(head, body=b""):
    text = json.dumps(head).encode()
    start = b"OPW1" + struct.pack("<I", len(text)) + text
    return start + bytes(-len(start) % 64) + body


def unpack(message):
    end = 8 + struct.unpack_from("<I", message, 4)[0]
    return json.loads(message[8:end]), bytes(message[end + -end % 64 :])


def request(number, route, document=None, method="POST", **headers):
    head = {"id": number, "method": method, "path": f"/v1/{route}", "headers": headers}
    return pack(head, b"" if document is None else json.dumps(document).encode())


def frame(payload, first_byte=0x82):
    """By default, a whole binary message. Its mask is all zeros."""
    size = len(payload)
    length = bytes([0x80 | size]) if size < 126 else b"\xfe" + size.to_bytes(2)
    return bytes([first_byte]) + length + bytes(4) + payload


@contextmanager
def streaming(server, headers=None, **options):
    url = f"ws://127.0.0.1:{server.port}/v1/stream"
    with connect(url, additional_headers=headers, proxy=None, max_size=None, **options) as socket:
        yield socket


def reply(socket):
    """The next reply's id, status and JSON."""
    head, body = unpack(socket.recv(60))
    return head["id"], head["status"], json.loads(body or "null")
