"""Converts TensorFlow's protobuf messages to NumPy or Python values."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.python.framework import op_def_registry

from opwire.core.dtypes import NAMES, DType, is_complex
from opwire.core.errors import InvalidArgumentError, TooLargeError, excerpt
from opwire.core.spec import Array
from opwire.importers.base import UnsupportedError

_DTYPES = {
    tf.as_dtype(name).as_datatype_enum: dtype
    for dtype, name in NAMES.items()
    if not is_complex(dtype)
}
_MAX_BYTES = 1 << 31
"""Protobuf's own limit. Without it, one repeated value could describe a tensor of any size."""

definition = cache(op_def_registry.get)
"""An op's inputs, outputs and attributes, or None if TensorFlow has no such op."""


def dtype_of(code: int) -> DType:
    if code not in _DTYPES:
        name = DataType.Name(code) if code in DataType.values() else str(code)
        raise UnsupportedError(f"dtype {name.removeprefix('DT_').lower()}")
    return _DTYPES[code]


def shape_of(shape: Any) -> list[int | None] | None:
    return None if shape.unknown_rank else [d.size if d.size >= 0 else None for d in shape.dim]


def array_of(tensor: Any) -> Array:
    dtype, shape = dtype_of(tensor.dtype), [d.size for d in tensor.tensor_shape.dim]
    if math.prod(shape) * dtype.itemsize > _MAX_BYTES:
        raise TooLargeError(f"its shape {excerpt(shape)} is past the limit of 2 GiB")
    with suppress(ValueError, OverflowError):
        if (array := np.asarray(tf.make_ndarray(tensor), dtype)).shape == tuple(shape):
            return array
    raise InvalidArgumentError(f"its data is not that of {dtype}{excerpt(shape)}")


def attributes_of(node: Any) -> dict[str, Any]:
    """A node's attributes, with defaults. Names that start with _ are hints, and are ignored."""
    declared = {attribute.name: attribute for attribute in definition(node.op).attr}
    for name in sorted(node.attr):
        if name not in declared and not name.startswith("_"):
            raise UnsupportedError(f"it has no attribute {excerpt(name)}")
    return {
        name: value_of(node.attr.get(name, attribute.default_value), attribute)
        for name, attribute in declared.items()
    }


_READERS: dict[str, tuple[str, Any]] = {
    "bool": ("b", bool),
    "float": ("f", float),
    "int": ("i", int),
    "string": ("s", lambda text: text.decode(errors="replace")),
    "shape": ("shape", shape_of),
    "tensor": ("tensor", array_of),
    "type": ("type", dtype_of),
}


def value_of(value: Any, attribute: Any) -> Any:
    kind = attribute.type.removeprefix("list(").removesuffix(")")
    field, read = _READERS[kind]
    if value.WhichOneof("value") != (field if kind == attribute.type else "list"):
        raise UnsupportedError(f"its attribute {attribute.name} is missing or of the wrong type")
    if kind == attribute.type:
        return read(getattr(value, field))
    return list(map(read, getattr(value.list, field)))


def count_of_outputs(node: Any) -> int:
    return max([span.stop for _, span in spans(node, definition(node.op).output_arg)], default=0)


def spans(node: Any, arguments: Iterable[Any]) -> Iterator[tuple[Any, slice]]:
    """Pair each declared input or output with its slice of the node's. One may be a list."""
    start = 0
    for argument in arguments:
        count = 1
        if name := argument.number_attr or argument.type_list_attr:
            given = node.attr.get(name, tf.compat.v1.AttrValue())
            count = given.i or len(given.list.type)
        yield argument, slice(start, start := start + count)
