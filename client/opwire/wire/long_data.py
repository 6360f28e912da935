"""Compact storage for long tensors read from JSON, with no Python object for each element."""

import binascii
import marshal
import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opwire.core.dtypes import DType
from opwire.core.errors import InvalidArgumentError, OpwireError
from opwire.core.literals import Decoded, Literal, as_float64, ragged
from opwire.core.spec import Array, check_rank

Chunk: TypeAlias = Array | bytes
"""Numbers that float64 holds exactly, or else the marshalled list of Python values."""

_FEW = 16  # Lists this short keep their Python types, since an arg of 2 differs from 2.0.


class Chunked(Literal):
    """A long list of numbers, flat or nested, stored in chunks. `values` is empty."""

    __slots__ = ("_chunks", "_is_boolean")

    def __init__(self, shape: tuple[int, ...], chunks: list[Chunk], is_boolean: bool) -> None:
        super().__init__(shape, ())
        self._chunks, self._is_boolean = chunks, is_boolean

    def __repr__(self) -> str:
        return f"<{math.prod(self.shape)} numbers>"

    @property
    def is_boolean(self) -> bool:
        return self._is_boolean

    def astype(self, dtype: DType) -> Array:
        if len(self._chunks) == 1:
            return _unpack(self._chunks[0]).astype(dtype).reshape(self.shape)
        flat, filled = np.empty(math.prod(self.shape), dtype), 0
        for chunk in self._chunks:
            values = _unpack(chunk).astype(dtype)
            flat[filled : filled + len(values)] = values
            filled += len(values)
        return flat.reshape(self.shape)


class TensorBuilder:
    """Collects a nested list's rows, in the order of the text, and checks that none is ragged."""

    def __init__(self, null_is_nan: bool) -> None:
        self._null_is_nan = null_is_nan
        self._chunks: list[Chunk] = []
        self._is_boolean = True
        self._lengths = [0]
        """The number of rows so far in each open list, outermost first."""
        self._row_shapes: dict[int, tuple[int, ...]] = {}
        """The shape that rows must have at each depth."""
        self._error: OpwireError | None = None

    def open_row(self) -> None:
        self._lengths.append(0)

    def close_row(self) -> None:
        shape = self._shape()
        self._lengths.pop()
        self._count(1, shape)

    def extend(self, rows: Any, may_hold_booleans: bool) -> tuple[int, ...] | None:
        """Add whole rows to the innermost open list. Returns their shape, if they are valid."""
        if self._error or rows == []:
            return None
        try:
            literal = Literal.read(rows, null_is_nan=self._null_is_nan)
        except OpwireError as error:
            self._error = error.copy()
            return None
        self._count(literal.shape[0], literal.shape[1:])
        if values := literal.values:
            has_booleans = may_hold_booleans and bool in set(map(type, values))
            self._is_boolean = self._is_boolean and has_booleans and literal.is_boolean
            floats = None if has_booleans or len(values) <= _FEW else _exact_floats(values)
            self._chunks.append(marshal.dumps(list(values)) if floats is None else floats)
        return literal.shape

    def finish(self) -> Literal | OpwireError:
        """Returns any error rather than raising it, so that the op can be named in it later."""
        if self._error:
            return self._error
        shape = self._shape()
        try:
            check_rank(len(shape))
        except OpwireError as error:
            return error.copy()
        if math.prod(shape) <= _FEW:
            return Literal(shape, [v for chunk in self._chunks for v in _unpack(chunk).values])
        return Chunked(shape, self._chunks, self._is_boolean)

    def _shape(self) -> tuple[int, ...]:
        """The shape of the innermost open list."""
        length = self._lengths[-1]
        return (length, *self._row_shapes[len(self._lengths)]) if length else (0,)

    def _count(self, rows: int, shape: tuple[int, ...]) -> None:
        self._lengths[-1] += rows
        known = self._row_shapes.setdefault(depth := len(self._lengths), shape)
        if known != shape and not self._error:
            self._error = _ragged(known, shape, depth)


class DecodedBase64(bytearray):
    """The bytes of a long `base64` string."""

    def __repr__(self) -> str:
        return f"<{len(self)} bytes>"


def decode_base64(slices: Iterable[str]) -> DecodedBase64 | None:
    """None if the text is not base64. It may have white space, since tools wrap their lines."""
    decoded, rest = DecodedBase64(), ""
    for text in slices:
        rest += "".join(text.split())
        whole = max(len(rest) - 4, 0) // 4 * 4  # Hold back the last group, which may be padded.
        if rest.endswith("=", 0, whole) or not _append_base64(decoded, rest[:whole]):
            return None
        rest = rest[whole:]
    return decoded if _append_base64(decoded, rest) else None


def _append_base64(decoded: bytearray, text: str) -> bool:
    try:
        decoded += binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return False
    return True


def _exact_floats(values: Sequence[Any]) -> Array | None:
    floats = as_float64(values)
    large = np.flatnonzero(np.abs(floats) >= 2.0**53).tolist()
    if any(type(values[i]) is int for i in large):
        return None
    if type(values[0]) is int:  # As float64, small integers would take 4 times their text.
        with np.errstate(invalid="ignore"):
            small = floats.astype(np.int8)
        if small.astype(np.float64).tobytes() == floats.tobytes():
            return small
    return floats


def _unpack(chunk: Chunk) -> Literal:
    if isinstance(chunk, bytes):
        values = marshal.loads(chunk)  # Written by `TensorBuilder`, never by a caller.
        return Literal((len(values),), values)
    return Decoded(chunk.astype(np.float64, copy=False))


def _ragged(one: tuple[int, ...], other: tuple[int, ...], depth: int) -> InvalidArgumentError:
    while one[:1] == other[:1]:
        one, other, depth = one[1:], other[1:], depth + 1
    return ragged([shape[0] if shape else None for shape in (one, other)], depth)
