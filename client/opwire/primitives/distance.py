"""Reductions of two tensors that have one rank, and broadcast."""

from typing import Any

from opwire.core.dtypes import FLOAT64
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Value, primitive
from opwire.ir.params import Axes, Dynamic, Flag, Floats, Integers
from opwire.ir.rules import agree
from opwire.primitives.axes import reduced_axes, reduction_call
from opwire.primitives.norm import pair_shape, sum_of_products, unit


@primitive
def integer_dot(
    x: Integers, y: Integers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> KernelCall:
    """SumOfProducts of integers, as a float64. It never wraps, and only the total is rounded."""
    return reduction_call(pair_shape(x, y), FLOAT64, axis, keep_dims)


@primitive
def cosine(
    x: Floats, y: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> KernelCall:
    """The sum of x y along the axes, over the lengths of x and y, which have one rank."""
    shape = pair_shape(x, y)
    for k in reduced_axes(axis, shape) or ():
        if not agree(x.shape[k : k + 1], y.shape[k : k + 1]):
            raise mismatch(f"the size of x along axis {k}", list(y.shape)).within("y")
    return reduction_call(shape, x.dtype, axis, keep_dims)


@cosine.defformula
def _(x: Value, y: Value, **over: Any) -> Value:
    return sum_of_products(unit(x, over["axis"]), unit(y, over["axis"]), **over)
