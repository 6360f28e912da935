"""Choosing elements or rows by a mask, and splitting rows into partitions and joining them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.autodiff.backward import Grads
from opwire.autodiff.masked import MaskedGradient
from opwire.composites.selection import dynamic_stitch
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import InvalidArgumentError
from opwire.ir import COMPLEX, Shape, Spec, Value, composite, spec_of
from opwire.ir.params import Condition, Indices, Values
from opwire.ir.rules import agree, broadcast, check_broadcasts, check_ndim, is_known
from opwire.ops.api import declare
from opwire.primitives.comparison import where
from opwire.primitives.indexing import scatter
from opwire.primitives.scan import cumsum
from opwire.primitives.segment import unsorted_segment_sum
from opwire.primitives.selection import dynamic_partition, nonzero
from opwire.primitives.shape import broadcast_as, ones_like, reshape_as, reshaped, size, size_of

_TRAITS: dict[str, Any] = {
    "widens": False,
    "sized_by_values": True,
    "example": {"tensors": [[[True, False], [False, True]]]},
}


def _check_neither(x: Value | None, y: Value | None) -> None:
    if x is not None or y is not None:
        raise InvalidArgumentError("x and y: expected both or neither, got one")


def _check_one_for_each_row(condition: Value, shape: Shape) -> None:
    if condition.ndim and not agree((size_of(condition.shape),), shape[:1]):
        raise InvalidArgumentError(
            f"condition: expected the shape {list(shape)} or an element for each of its rows, "
            f"got {list(condition.shape)}"
        )


@composite(name="Where", pointwise=True, **_TRAITS, **COMPLEX)
def where_rows(
    condition: Condition, x: Values | None = None, y: Values | None = None
) -> Value | Spec:
    """A row of coordinates for each true element. With x and y: x where true, and y elsewhere.

    The condition does not broadcast, as that of select does. It is a scalar, or has the result's
    shape, or has one element for each of the result's rows.
    """
    if x is None or y is None:
        _check_neither(x, y)
        return nonzero(condition, stacked=True)
    shape = broadcast(x=x, y=y)
    if not agree(condition.shape, shape):
        _check_one_for_each_row(condition, shape)
    if not is_known(condition.shape, x.shape, y.shape):
        return spec_of(shape, x.dtype)
    if condition.ndim and condition.shape != shape:
        condition = reshaped(condition, [shape[0], *[1] * (len(shape) - 1)])
    return where(condition, x, y)


@where_rows.defvjp
def _(g: Value, out: Value, condition: Value, x: Value, y: Value) -> Grads:
    takes_x = where_rows(condition, ones_like(g, BOOL), np.False_)
    of_x, of_y = where_rows(condition, g, 0), where_rows(condition, 0, g)
    return [0, MaskedGradient(of_x, takes_x), MaskedGradient(of_y, ~takes_x)]


@composite(**_TRAITS, takes_complex=True)
def where_np(
    condition: Condition, x: Values | None = None, y: Values | None = None
) -> Sequence[Value] | Value | Spec:
    """For each axis, the true elements' coordinates. With x and y: x, with y placed in it.

    As in ND4J, a condition in the shape of x marks the places that take y's values, in turn, or its
    one value. A condition with an element for each row takes x's row where true, and y's elsewhere.
    """
    if x is None or y is None:
        _check_neither(x, y)
        check_ndim("condition", condition, 1)
        return nonzero.outputs(condition)
    if not agree(condition.shape, x.shape):
        _check_one_for_each_row(condition, x.shape)
        check_broadcasts("y", y.shape, x.shape)
    if not is_known(condition.shape, x.shape, y.shape):
        return x.spec
    if condition.shape != x.shape:
        return where_rows(condition, x, y)
    if y.size == 1:
        return where(condition, reshaped(y, ()), x)
    return _put(x, nonzero(reshaped(condition, [x.size])), reshaped(y, [y.size]))


@composite(internal=True, widens=False, **COMPLEX)
def _put(x: Values, places: Indices, y: Values) -> Value | Spec:
    """x, with y's first values written at these flat places."""
    if (count := places.shape[0]) is None:
        return x.spec
    if count > y.size:
        raise InvalidArgumentError(
            f"y: expected one value, or one for each of {count} true elements, got {y.size}"
        )
    return scatter(places, y[:count], x, shape=(x.size,), axis=0, combine="assign")


@where_np.defvjp
def _(g: Value, out: Value, condition: Value, x: Value, y: Value) -> Grads:
    # The same op on y's positions tells from where in y each element came, or gives -1.
    positions = cumsum(ones_like(y, INT64), exclusive=True)
    sources = where_np(condition, broadcast_as(np.int64(-1), x), positions)

    def of_y(terms: Value) -> Value:
        return reshape_as(unsorted_segment_sum(terms, sources, size(y)), y)

    of_x = MaskedGradient(where_np(condition, g, 0), sources < 0)
    return [0, of_x, MaskedGradient(of_y(g), of_y(ones_like(g)) != 0)]


declare(
    "Where",
    where_rows,
    tensorflow="Where Select",
    differs="With nothing true the shape is [0, rank], where ND4J's empty result has no axes.",
)
declare(
    "WhereNumpy",
    where_np,
    differs="With nothing true there is still an output for each axis, where ND4J gives one.",
)
declare(
    "DynamicPartition",
    dynamic_partition,
    tensorflow="DynamicPartition",
    differs="A partition past the last is an error, as a segment id is, where ND4J drops its row.",
)
declare("DynamicStitch", dynamic_stitch, tensorflow="DynamicStitch ParallelDynamicStitch")
