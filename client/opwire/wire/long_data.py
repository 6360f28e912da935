"""Long `data` lists, read from JSON text a slice at a time.

Parsed whole, a list becomes a Python object for each number, which overflows the cache and holds
the GIL throughout. A list that is anything but flat numbers is left to the ordinary parse.
"""

import re
import secrets
import struct
from typing import Any

import numpy as np
import orjson

from opwire.tensors.literals import Decoded, as_float64
from opwire.tensors.spec import Array

_SLICE = 1 << 16
_START = re.compile(rb'"data"\s*:\s*(?=\[[^][{"]{4096})')


def extract(text: bytes | memoryview) -> tuple[bytes, dict[str, Decoded]]:
    """The text with a string in place of each long list, and the lists by those strings."""
    parts, lists, position = [], {}, 0
    while (found := _START.search(text, position)) and (read := _read(text, found.end() + 1)):
        token = secrets.token_hex(16)
        parts += [text[position : found.end()], orjson.dumps(token)]
        lists[token], position = read
    return b"".join([*parts, text[position:]]) if lists else b"", lists


def restore(document: Any, lists: dict[str, Decoded]) -> Any:
    """Put the lists into the document that was parsed from what `extract` left."""
    pending = [document]
    while lists and pending:
        node = pending.pop()
        if type(node) is list:
            pending += node
        elif type(node) is dict:
            if type(token := node.get("data")) is str and token in lists:
                node["data"] = lists.pop(token)
            pending += [v for key, v in node.items() if key != "data" or type(v) is dict]
    return document


def _read(text: bytes | memoryview, position: int) -> tuple[Decoded, int] | None:
    """The numbers from here to the closing bracket, and the position after that."""
    slices = []
    while True:
        piece, closed, _ = bytes(text[position : position + _SLICE]).partition(b"]")
        piece = piece if closed else piece.rpartition(b",")[0]
        if (numbers := _exact_floats(piece)) is None:
            return None
        slices.append(numbers)
        position += len(piece) + 1
        if closed:
            return Decoded(np.concatenate(slices)), position


def _exact_floats(piece: bytes) -> Array | None:
    if b"t" in piece or b"f" in piece:  # true and false would pass for 1 and 0.
        return None
    try:
        values = orjson.loads(b"[%b]" % piece)
        floats = as_float64(values)
    except (orjson.JSONDecodeError, struct.error):
        return None
    large = np.flatnonzero(np.abs(floats) >= 2.0**53).tolist()
    return floats if values and not any(type(values[i]) is int for i in large) else None
