"""Protocol Buffers' wire format, to and from dicts.

The protobuf package would hold the GIL for a whole message, copy each tensor, and allocate many
times the message's size before any of it could be admitted.
"""

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from opwire import MalformedRequestError
from opwire.core.dtypes import DType
from opwire.core.spec import Array
from opwire_service.config.limits import Limits

Parts = list[bytes | bytearray | memoryview]

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5
_WIDTHS = {_EIGHT_BYTES: 8, _FOUR_BYTES: 4}
_WIRE_TYPES = {"bool": _VARINT, "int64": _VARINT, "uint64": _VARINT, "double": _EIGHT_BYTES}
_MASK, _LONGEST_VARINT = (1 << 64) - 1, 10
_DOUBLE = struct.Struct("<d")
_FIELDS_PER_STEP, _BYTES_PER_FIELD = 256, 512
_BLOCK_BYTES, _FEW_BYTES = 1 << 16, 64


class Field(NamedTuple):
    number: int
    kind: Any
    """The name of a scalar type, a `Message`, an enum's numbers by name, or an array's dtype."""
    is_repeated: bool = False


class Message:
    def __init__(self, **fields: Field) -> None:
        self.by_name = fields
        self.by_number = {field.number: (name, field) for name, field in fields.items()}


class Reader:
    """Reads one message. Absent fields are left out, and `bytes` are views of the input."""

    def __init__(self, limits: Limits, reserve: Callable[[int], None]) -> None:
        self._limits, self._reserve = limits, reserve
        self._text_bytes = self.fields = 0
        self._arrays: list[tuple[dict[str, Any], str, DType]] = []

    def read(self, message: Message, data: memoryview) -> dict[str, Any]:
        document = self._merge({}, message, data)
        for owner, name, dtype in self._arrays:
            owner[name] = self._array(owner[name], dtype)
        return document

    def _merge(self, into: dict[str, Any], message: Message, data: memoryview) -> dict[str, Any]:
        at = 0
        while at < len(data):
            self._count_field()
            number, wire_type, payload, at = _next_field(data, at)
            if number not in message.by_number:  # It may be from a later version of the protocol.
                continue
            name, (_, kind, is_repeated) = message.by_number[number]
            is_array = isinstance(kind, np.dtype)
            if wire_type != _wire_type(kind) and not (is_array and wire_type == _SIZED):
                raise _malformed(f"{name} has the wire type {wire_type}")
            if is_array:  # Numbers have the same bytes whether they come packed or one by one.
                if name not in into:
                    self._arrays.append((into, name, kind))
                into.setdefault(name, []).append(payload)
            elif is_repeated:
                into.setdefault(name, []).append(self._value({}, kind, payload))
            else:
                into[name] = self._value(into.pop(name, {}), kind, payload)
        return into

    def _count_field(self) -> None:
        self.fields += 1
        if self.fields % _FIELDS_PER_STEP == 0:
            self._limits.check("max_json_members", self.fields, "the message has {} fields or more")
            self._reserve(_FIELDS_PER_STEP * _BYTES_PER_FIELD)

    def _value(self, earlier: Any, kind: Any, payload: memoryview) -> Any:
        if isinstance(kind, Message):
            return self._merge(earlier, kind, payload)
        if kind == "string":
            return self._text(payload)
        if kind == "double":
            return _DOUBLE.unpack(payload)[0]
        if kind == "bytes":
            return payload
        number = _varint(payload, 0)[0]
        if kind == "bool":
            return bool(number)
        return number - (number >> 63 << 64) if kind == "int64" else number

    def _text(self, payload: memoryview) -> str:
        self._text_bytes += len(payload)
        self._limits.check("max_json_bytes", self._text_bytes, "the message has {} bytes of text")
        if len(payload) > _FEW_BYTES:
            self._reserve(4 * len(payload))
        try:
            return str(payload, "utf-8")
        except UnicodeDecodeError:
            raise _malformed("a string is not UTF-8") from None

    def _array(self, pieces: list[memoryview], dtype: DType) -> Array:
        data = pieces[0]
        if len(pieces) > 1:
            self._reserve(sum(map(len, pieces)))
            data = memoryview(b"".join(pieces))
        if dtype.kind == "f":
            if len(data) % dtype.itemsize:
                raise _malformed("it ends inside a number")
            return np.frombuffer(data, dtype)
        if len(data) <= _FEW_BYTES:
            numbers, at = [], 0
            while at < len(data):
                number, at = _varint(data, at)
                numbers.append(number)
            return np.array(numbers, np.uint64).astype(dtype)
        raw, blocks = np.frombuffer(data, np.uint8), []
        while raw.size:
            block, used = _varints(raw[:_BLOCK_BYTES])
            self._reserve(2 * block.size * dtype.itemsize)  # Joining the blocks copies them.
            blocks.append(block.astype(dtype))
            raw = raw[used:]
        return np.concatenate(blocks)


def write(message: Message, document: Mapping[str, Any]) -> Parts:
    """Keys that the message lacks are left out. Its own `bytes` fields are not copied."""
    parts: Parts = [head := bytearray()]
    for name, (number, kind, is_repeated) in message.by_name.items():
        if name not in document:
            continue
        for value in document[name] if is_repeated else [document[name]]:
            if isinstance(kind, np.dtype):  # A reply's only arrays are shapes.
                payload = b"".join(map(_as_varint, value))
            elif isinstance(kind, Message):
                payload = b"".join(write(kind, value))
            elif _wire_type(kind) == _VARINT:
                head += _as_varint(number << 3)
                head += _as_varint(kind[value] if isinstance(kind, dict) else value)
                continue
            else:
                payload = value.encode(errors="replace") if kind == "string" else value
            head += _as_varint(number << 3 | _SIZED) + _as_varint(len(payload))
            if len(payload) < _BLOCK_BYTES:
                head += payload
            else:
                parts += [payload, head := bytearray()]
    return parts


def _wire_type(kind: Any) -> int:
    if isinstance(kind, np.dtype):
        return _VARINT if kind.kind != "f" else _FOUR_BYTES if kind.itemsize == 4 else _EIGHT_BYTES
    return _VARINT if isinstance(kind, dict) else _WIRE_TYPES.get(kind, _SIZED)


def _next_field(data: memoryview, at: int) -> tuple[int, int, memoryview, int]:
    """The field's number, wire type and payload, and where it ends."""
    tag, start = _varint(data, at)
    if (wire_type := tag & 7) == _SIZED:
        size, start = _varint(data, start)
    elif wire_type == _VARINT:
        size = _varint(data, start)[1] - start
    elif wire_type in _WIDTHS:
        size = _WIDTHS[wire_type]
    else:
        raise _malformed(f"a field has the wire type {wire_type}")
    if (end := start + size) > len(data):
        raise _malformed("it ends inside a field")
    return tag >> 3, wire_type, data[start:end], end


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number & _MASK, at + place + 1
    raise _malformed("an integer does not end")


def _varints(raw: Array) -> tuple[Array, int]:
    """The whole integers at the start of these bytes, and how many bytes they take."""
    lasts = np.flatnonzero(raw < 0x80)
    lengths = np.diff(lasts, prepend=-1)
    if not lasts.size or (longest := int(lengths.max())) > _LONGEST_VARINT:
        raise _malformed("an integer does not end")
    numbers = raw[lasts].astype(np.uint64)
    for back in range(1, longest):
        longer = np.flatnonzero(lengths > back)
        numbers[longer] = numbers[longer] << 7 | raw[lasts[longer] - back] & 0x7F
    return numbers, int(lasts[-1]) + 1


def _as_varint(number: int) -> bytearray:
    encoded, number = bytearray(), number & _MASK
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return encoded


def _malformed(reason: str) -> MalformedRequestError:
    return MalformedRequestError(f"the message is not in Protocol Buffers' format: {reason}")
