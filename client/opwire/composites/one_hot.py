"""A new axis that marks an index, or the places below a length."""

from typing import Any

import numpy as np

from opwire.core.dtypes import BOOL, FLOAT32, FLOAT64, INT64, is_float
from opwire.ir import Spec, Value, composite, constant, elementwise, spec_of
from opwire.ir.params import Anything, Axis, Count, DTypeName, Dynamic, Indices, Scalar, Values
from opwire.ir.rules import dimension, is_known, position
from opwire.primitives.comparison import where
from opwire.primitives.creation import arange, element, filled, iota
from opwire.primitives.indices import checked_whole
from opwire.primitives.joining import concat
from opwire.primitives.shape import expand_dims, reshaped


@composite(name="onehot", example={"args": {"depth": 3}, "tensors": [[0, 2, -1]]})
def one_hot(
    indices: Indices,
    depth: Dynamic[Count],
    *,
    axis: Axis = -1,
    on: Dynamic[Scalar] = 1,
    off: Dynamic[Scalar] = 0,
    dtype: DTypeName = FLOAT32,
) -> Value | Spec:
    """A new axis that is `on` at each index and `off` elsewhere.

    An index outside the depth, such as -1, turns every position off.
    """
    on, off = element("on", on, dtype), element("off", off, dtype)
    shape, count = indices.shape, dimension(depth)
    at = position(axis, (*shape, count)) or 0
    spec = spec_of((*shape[:at], count, *shape[at:]), dtype)
    if count is None or not is_known(shape, on, off):
        return spec
    if not indices.size:
        return filled(spec.shape, 0, dtype)
    indices = checked_whole("indices", indices)
    indices = indices.astype(FLOAT64 if is_float(indices.dtype) else INT64)
    classes = iota(count, np.min_scalar_type(-count - 1))
    classes = reshaped(classes, [count, *[1] * (len(shape) - at)])
    return _marked(expand_dims(indices, at), classes, constant(on, dtype), constant(off, dtype))


@one_hot.defvjp_attrs
def _(g: Value, out: Value, indices: Value, *, depth: Any, axis: int, **_: Any) -> dict[str, Value]:
    is_on = one_hot(indices, depth, axis=axis, dtype=BOOL)
    return {"on": where(is_on, g, 0), "off": where(is_on, 0, g)}


@elementwise(internal=True, widens=False)
def _marked(indices: Anything, classes: Anything, on: Values, off: Values) -> Value:
    return where(indices == classes.astype(indices.dtype), on, off)


@composite(example={"args": {"max_len": 4}, "tensors": [[1, 3, 2]]})
def sequence_mask(
    lengths: Indices, max_len: Dynamic[Count] = 0, *, dtype: DTypeName = BOOL
) -> Value:
    """A new last axis that is true at the positions below each length.

    That axis is as long as the longest of the lengths, or `max_len` if that is more.
    """
    lengths = lengths.astype(FLOAT64)
    least = max_len.reshape(-1) if isinstance(max_len, Value) else max_len
    longest = concat([lengths.reshape(-1), least, 0]).max()
    return (arange(0, longest, dtype=FLOAT64) < lengths[..., None]).astype(dtype)
