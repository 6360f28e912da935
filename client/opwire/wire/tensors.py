"""Tensors to and from the JSON objects that stand for them."""

import binascii
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opwire.core.dtypes import (
    FLOAT32,
    FLOAT64,
    NAMES,
    DType,
    as_dtype,
    is_complex,
    is_float,
    real_dtype,
)
from opwire.core.errors import (
    InvalidArgumentError,
    MalformedRequestError,
    Naming,
    OpwireError,
    excerpt,
    mismatch,
    suggest,
)
from opwire.core.literals import Literal, spell
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, Opaque, Spec, Tensor, describe, spec_of
from opwire.wire.long_data import decode_base64

Node: TypeAlias = dict[str, Any]
Writer: TypeAlias = Callable[[Tensor], Node]

_SOURCES = ("data", "real", "base64", "offset")
_KEYS = frozenset({"dtype", "shape", "imag", *_SOURCES})
_BINARY_KEYS = frozenset({"dtype", "shape", "offset"})
_DIMENSION_TYPES = frozenset({int, type(None)})

# The one float32 whose shortest decimal becomes its neighbour when read by way of a float64.
_MISREAD_FLOAT32 = np.uint32(0x15AE43FD).view(FLOAT32)


def write_spec(tensor: Tensor) -> Node:
    return {"dtype": NAMES[tensor.dtype], "shape": list(tensor.shape)}


def write_plain(tensor: Tensor) -> Node:
    """The tensor's JSON node, with `data` as a list of Python values."""
    node = write_spec(tensor)
    if isinstance(tensor, np.ndarray):
        node |= {key: _values(part.reshape(-1)) for key, part in parts_of(tensor).items()}
    return {"ref": tensor.name} | node if isinstance(tensor, RemoteTensor) else node


def write_json(tensor: Tensor) -> Node:
    parts = parts_of(values_of(tensor))
    return write_spec(tensor) | {key: json_data(part) for key, part in parts.items()}


def parts_of(array: Array) -> dict[str, Array]:
    """The real arrays that stand for it in JSON, by their keys."""
    return {"real": array.real, "imag": array.imag} if is_complex(array.dtype) else {"data": array}


def json_data(array: Array) -> Array | list[Any]:
    """The values, flat, in the form that `json_text.dump` writes fastest."""
    flat = np.ascontiguousarray(array).reshape(-1)
    if not is_float(flat.dtype):
        return flat
    flat = flat if flat.dtype == FLOAT64 else flat.astype(FLOAT32, copy=False)
    is_plain = np.isfinite(flat).all() and not (np.abs(flat) == _MISREAD_FLOAT32).any()
    return flat if is_plain else _values(flat)


def write_base64(tensor: Tensor) -> Node:
    text = binascii.b2a_base64(raw_bytes(values_of(tensor)), newline=False).decode()
    return write_spec(tensor) | {"base64": text}


def values_of(tensor: Tensor) -> Array:
    if isinstance(tensor, Opaque):
        raise InvalidArgumentError(f"expected a tensor with data, got only {describe(tensor)}")
    return tensor


def raw_bytes(array: Array) -> memoryview:
    """The array's bytes in row-major order. They are copied only if the layout differs."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def read_tensor(node: Any, buffers: memoryview | None = None) -> Any:
    """An array, or a Spec if the node has no values. Bare lists and numbers pass through untyped.

    `buffers` is the data section of a message in the binary form.
    """
    if type(node) is not dict:
        return _unless_error(node)
    if node.keys() == _BINARY_KEYS:
        spec = _known_spec(node["shape"], as_dtype(node["dtype"]))
        return _from_buffers(node["offset"], buffers, spec)
    _check_keys(node)
    dtype = as_dtype(node["dtype"])
    if "data" in node:
        if is_complex(dtype):
            raise InvalidArgumentError(f"expected 'real' and 'imag' for {NAMES[dtype]}, got 'data'")
        return _from_data(node["data"], node, dtype)
    if "real" in node:
        return _from_parts(node, dtype)
    if "shape" not in node:
        raise InvalidArgumentError(f"expected a 'shape' or 'data', got only the keys {list(node)}")
    if "base64" in node:
        return _from_base64(node["base64"], _known_spec(node["shape"], dtype))
    return Spec(node["shape"], dtype)


def _unless_error(values: Any) -> Any:
    """Raise the error that `JsonReader` leaves in place of an invalid long list."""
    if isinstance(values, OpwireError):
        raise values.copy()
    return values


def _values(flat: Array) -> list[Any]:
    values: list[Any] = flat.tolist()
    if is_float(flat.dtype):
        with np.errstate(invalid="ignore"):
            odd = np.flatnonzero(~np.isfinite(flat))
        for index in odd.tolist():
            values[index] = spell(values[index])
    return values


def _check_keys(node: Node) -> None:
    if not node.keys() <= _KEYS:
        key = next(key for key in node if key not in _KEYS)
        raise InvalidArgumentError(
            f"expected the keys dtype, shape, and data or base64, or else ref, got {excerpt(key)}"
            + suggest(key, ["ref", *sorted(_KEYS)])
        )
    if "dtype" not in node:
        raise InvalidArgumentError(f"expected a 'dtype', got only the keys {list(node)}")
    if ("real" in node) != ("imag" in node):
        raise InvalidArgumentError(f"expected both 'real' and 'imag', got the keys {list(node)}")
    if len(node) > 2 + ("shape" in node) + ("imag" in node):
        sources = " and ".join(key for key in _SOURCES if key in node)
        raise InvalidArgumentError(f"expected the values in one form, got {sources}")


def _known_spec(shape: Any, dtype: DType) -> Spec:
    is_plain = type(shape) is list and _DIMENSION_TYPES.issuperset(map(type, shape))
    spec = spec_of(tuple(shape), dtype) if is_plain else Spec(shape, dtype)
    if None in spec.shape:
        raise mismatch("a shape with every dimension known, as the tensor has values", shape)
    return spec


def _from_parts(node: Node, dtype: DType) -> Array:
    if not is_complex(dtype):
        raise InvalidArgumentError(f"expected 'data' for {NAMES[dtype]}, got 'real' and 'imag'")
    with Naming("real"):
        array = _from_data(node["real"], node, real_dtype(dtype)).astype(dtype)
    with Naming("imag"):
        imag = _from_data(node["imag"], node, real_dtype(dtype))
        if imag.shape != array.shape:
            raise mismatch(f"the shape of 'real', {list(array.shape)}", list(imag.shape))
    array.imag = imag
    return array


def _from_data(data: Any, node: Node, dtype: DType) -> Array:
    literal = data if isinstance(data, Literal) else Literal.read(_unless_error(data))
    if "shape" not in node:
        return literal.astype(dtype)
    spec = _known_spec(node["shape"], dtype)
    if len(literal.shape) > 1 and literal.shape != spec.shape:
        raise InvalidArgumentError(
            f"expected data that is flat or nested as {list(spec.shape)}, got {list(literal.shape)}"
        )
    if (count := math.prod(literal.shape)) != spec.size:
        raise InvalidArgumentError(
            f"expected {spec.size} values for shape {list(spec.shape)}, got {count}"
        )
    return literal.astype(dtype).reshape(spec.shape)  # type: ignore[arg-type]


def _from_base64(text: Any, spec: Spec) -> Array:
    raw = decode_base64([text]) if isinstance(text, str) else text
    if not isinstance(raw, bytearray):
        raise mismatch("base64 text", text)
    return from_bytes(raw, spec)


def from_bytes(raw: bytes | bytearray, spec: Spec) -> Array:
    expected = spec.size * spec.dtype.itemsize
    if len(raw) != expected or None in spec.shape:
        raise InvalidArgumentError(
            f"expected {expected} bytes for {describe(spec)}, got {len(raw)}"
        )
    if spec.dtype.kind == "b" and (largest := np.frombuffer(raw, np.uint8).max(initial=0)) > 1:
        raise mismatch("bytes of 0 or 1 for bool", int(largest))
    return _view(raw, 0, spec)


def _from_buffers(offset: Any, buffers: memoryview | None, spec: Spec) -> Array:
    if buffers is None:
        raise InvalidArgumentError("expected 'data' or 'base64' in JSON, got an 'offset'")
    if type(offset) is not int or offset < 0 or offset % spec.dtype.itemsize:
        raise mismatch(
            f"an integer offset of 0, {spec.dtype.itemsize}, {2 * spec.dtype.itemsize} and so on",
            offset,
        )
    end = offset + spec.size * spec.dtype.itemsize
    if end > len(buffers):
        raise MalformedRequestError(
            f"the body is truncated: expected {end} bytes of data for {describe(spec)} "
            f"at offset {offset}, got {len(buffers)}"
        )
    return _view(buffers, offset, spec)


def _view(buffer: bytes | bytearray | memoryview, offset: int, spec: Spec) -> Array:
    return np.ndarray(spec.shape, spec.dtype, buffer, offset)  # type: ignore[arg-type]
