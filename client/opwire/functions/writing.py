"""What an array becomes when one of NumPy's functions writes to it."""

from opwire.core.errors import mismatch
from opwire.functions.arguments import flat_or_axis, sizes
from opwire.functions.indexing import index_along
from opwire.functions.manipulation import broadcast_to, resize
from opwire.functions.promotion import Operand, converted
from opwire.functions.searching import where
from opwire.ir import Value
from opwire.ir.indexing import updated
from opwire.primitives.creation import iota
from opwire.primitives.shape import reshaped


def copied_to(x: Value, source: Operand, mask: Value) -> Value:
    chosen: Value = where(mask, converted(source, x.dtype), x)
    return broadcast_to(chosen, sizes(x))


def with_diagonal(x: Value, values: Operand) -> Value:
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise mismatch("a matrix, or axes of one size", x.spec)
    return _cycled(x, (iota(min(sizes(x))),) * x.ndim, values)


def with_flat_elements(x: Value, indices: Value, values: Operand) -> Value:
    return reshaped(_cycled(x.reshape(x.size), (indices.reshape(indices.size),), values), x.shape)


def _cycled(x: Value, index: tuple[Value, ...], values: Operand) -> Value:
    if not (values := converted(values, x.dtype)).size:
        return x
    written: Value = updated(x, index, resize(values, index[0].size))
    return written


def with_elements_along(x: Value, indices: Value, values: Operand, axis: int | None) -> Value:
    lines, axis = flat_or_axis(x, axis)
    return reshaped(updated(lines, index_along(lines, indices, axis), values), x.shape)
