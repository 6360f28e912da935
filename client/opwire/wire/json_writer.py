"""Writes a JSON message's long tensors a slice at a time, so that other threads run between."""

import binascii
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from opwire.core.spec import Array
from opwire.wire import json_text
from opwire.wire.binary import Body
from opwire.wire.tensors import Node, json_data, parts_of, raw_bytes, write_base64, write_spec

_SLICE = 3 << 13  # Elements, or bytes. Base64 has no padding after a multiple of three.
_FEW = 16
_PART_BYTES = 1 << 20
_PLACEHOLDER = secrets.token_hex(12)  # Random, so that it cannot occur in a caller's names.


class JsonWriter:
    """Builds one message. Tensors are not copied, so do not change them before `finish`."""

    def __init__(self) -> None:
        self._later: list[Iterator[bytes | memoryview]] = []
        self._elements = 0

    def write(self, array: Array) -> Node:
        is_short = self._is_short(array)
        return write_spec(array) | {
            key: json_data(part) if is_short else self._defer(_list_slices(part))
            for key, part in parts_of(array).items()
        }

    def write_base64(self, array: Array) -> Node:
        if self._is_short(array):
            return write_base64(array)
        return write_spec(array) | {"base64": self._defer(_base64_slices(array))}

    def finish(self, document: Any, default: Callable[[Any], Any] | None = None) -> Body:
        """The document must hold the nodes in the order in which they were written.

        `default` converts any object that JSON has no form for, and may write tensors too.
        """
        text = orjson.dumps(document, default, orjson.OPT_SERIALIZE_NUMPY)
        if not self._later:
            return Body([text])
        parts, start, placeholder = [bytearray()], 0, orjson.dumps(_PLACEHOLDER)
        for slices in self._later:
            end = text.index(placeholder, start)
            parts[-1] += text[start:end]
            for piece in slices:
                if len(parts[-1]) >= _PART_BYTES:
                    parts.append(bytearray())
                parts[-1] += piece
            start = end + len(placeholder)
        parts[-1] += text[start:]
        return Body([*parts])

    def _is_short(self, array: Array) -> bool:
        self._elements += array.size
        return array.size <= _FEW or self._elements <= _SLICE

    def _defer(self, slices: Iterator[bytes | memoryview]) -> str:
        self._later.append(slices)
        return _PLACEHOLDER


def _list_slices(array: Array) -> Iterator[bytes | memoryview]:
    flat = array.reshape(-1)
    for start in range(0, len(flat), _SLICE):
        yield b"," if start else b"["
        yield memoryview(json_text.dump(json_data(flat[start : start + _SLICE])))[1:-1]
    yield b"]"


def _base64_slices(array: Array) -> Iterator[bytes]:
    raw = raw_bytes(array)
    yield b'"'
    for start in range(0, len(raw), _SLICE):
        yield binascii.b2a_base64(raw[start : start + _SLICE], newline=False)
    yield b'"'
