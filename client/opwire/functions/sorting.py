"""Sorting. It is always stable, and NaN comes last in either direction."""

from collections.abc import Iterable

from opwire.core.dtypes import BOOL
from opwire.core.errors import InvalidArgumentError
from opwire.functions.arguments import Ints, as_ints, flat_or_axis, sizes
from opwire.functions.indexing import take_along_axis
from opwire.ir import Value, constant
from opwire.primitives import sorting
from opwire.primitives.bitwise import bitwise_xor

__all__ = ["argpartition", "argsort", "lexsort", "partition", "sort"]


def sort(
    x: Value,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Value:
    """x sorted along an axis. With no axis, it is flattened first."""
    x, axis = flat_or_axis(x, axis)
    if descending:
        return _reversing(sorting.sort(_reversing(x), axis=axis))
    return sorting.sort(x, axis=axis)


def argsort(
    x: Value,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> Value:
    """The indices that sort x along an axis. Equal elements keep their order."""
    x, axis = flat_or_axis(x, axis)
    return sorting.argsort(_reversing(x) if descending else x, axis=axis)


def _reversing(x: Value) -> Value:
    """A map that reverses the order of values, and that is its own inverse."""
    if x.dtype.kind in "iu":
        return bitwise_xor(x, constant(-1).astype(x.dtype))
    return ~x if x.dtype == BOOL else -x


def partition(x: Value, /, kth: Ints, axis: int | None = -1) -> Value:
    """x with its k-th element in its sorted place, and none that is larger before it."""
    return sort(*_checked(x, kth, axis))


def argpartition(x: Value, /, kth: Ints, axis: int | None = -1) -> Value:
    """The indices that `partition` x."""
    return argsort(*_checked(x, kth, axis))


def _checked(x: Value, kth: Ints, axis: int | None) -> tuple[Value, int]:
    x, axis = flat_or_axis(x, axis)
    for k in as_ints(kth):
        if not -(size := sizes(x)[axis]) <= k < size:
            raise InvalidArgumentError(f"kth: {k} is outside an axis of size {size}")
    return x, axis


def lexsort(keys: Iterable[Value], axis: int = -1) -> Value:
    """The indices that sort by the last key, then by the one before it, and so on."""
    if not (columns := list(keys)) or len({key.shape for key in columns}) > 1:
        raise InvalidArgumentError("keys: expected one or more, of one shape")
    order = argsort(columns[0], axis)
    for key in columns[1:]:
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order
