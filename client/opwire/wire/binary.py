"""The binary form: a prefix, the JSON, and then the tensors' raw bytes. docs/http.md defines it."""

import struct
from collections.abc import Iterator
from typing import Any

import orjson

from opwire.core.dtypes import NAMES
from opwire.core.errors import MalformedRequestError
from opwire.core.spec import Array
from opwire.wire.tensors import Node, raw_bytes

MEDIA_TYPE = "application/vnd.opwire.v1"

MAGIC = b"OPW1"
_PREFIX = struct.Struct("<4sI")
_ALIGNMENT = 64
_PADDING = bytes(_ALIGNMENT)
# Below this, copying a tensor in with its neighbours is cheaper than a send of its own.
_COPY_BELOW = 1 << 16
# Senders copy or buffer each piece that they are handed, so pieces stay small enough to cache.
_PIECE_BYTES = 1 << 20


class Body:
    """A message, held as a list of buffers so that tensors need not be copied."""

    def __init__(self, parts: list[bytes | bytearray | memoryview]) -> None:
        self._parts = parts
        self.size = sum(map(len, parts))

    def __add__(self, other: "Body") -> "Body":
        return Body(self._parts + other._parts)

    def __bytes__(self) -> bytes:
        return b"".join(self._parts)

    @property
    def is_small(self) -> bool:
        return self.size <= _PIECE_BYTES // 4

    def pieces(self) -> Iterator[memoryview]:
        for part in self._parts:
            view = memoryview(part)
            for start in range(0, len(view), _PIECE_BYTES):
                yield view[start : start + _PIECE_BYTES]


class Packer:
    """Builds one message. Large tensors are not copied, so do not change them until it is sent."""

    def __init__(self) -> None:
        self._small = bytearray()
        self._parts: list[bytes | bytearray | memoryview] = [self._small]
        self._size = 0

    def write(self, array: Array) -> Node:
        """Append a tensor's bytes, and return the JSON node that points to them."""
        gap = -self._size % _ALIGNMENT
        if gap:
            self._small += _PADDING[:gap]
        offset = self._size + gap
        if array.nbytes < _COPY_BELOW:
            self._small += array.tobytes()
        else:
            self._small = bytearray()
            self._parts += [raw_bytes(array), self._small]
        self._size = offset + array.nbytes
        return {"dtype": NAMES[array.dtype], "shape": array.shape, "offset": offset}

    def finish(self, document: Any) -> Body:
        """Any array that is still in the document is written as a tensor."""
        return self.with_text(orjson.dumps(document, default=self.write))

    def with_text(self, text: bytes) -> Body:
        """The message, given JSON that points to the tensors that have been written."""
        return Body([head_of(text), *self._parts])


def head_of(text: bytes) -> bytes:
    """All that comes before a message's data section."""
    return (
        _PREFIX.pack(MAGIC, len(text)) + text + _PADDING[: -(_PREFIX.size + len(text)) % _ALIGNMENT]
    )


def has_head(start: bytes) -> bool:
    """Whether these first bytes of a message reach its data section."""
    if len(start) < _PREFIX.size:
        return False
    end: int = _PREFIX.size + _PREFIX.unpack_from(start)[1]
    return len(start) >= end + -end % _ALIGNMENT


def unpack(message: memoryview) -> tuple[memoryview, memoryview]:
    """A message's JSON text and its data section."""
    if len(message) < _PREFIX.size or message[: len(MAGIC)] != MAGIC:
        raise MalformedRequestError(
            f"expected the binary form, which starts with {MAGIC!r} and a 4-byte length, "
            f"got {bytes(message[: _PREFIX.size])!r}"
        )
    end = _PREFIX.size + _PREFIX.unpack_from(message)[1]
    if end > len(message):
        raise MalformedRequestError(
            f"the body is truncated: expected its JSON to end at byte {end}, "
            f"got {len(message)} bytes"
        )
    return message[_PREFIX.size : end], message[end + -end % _ALIGNMENT :]
