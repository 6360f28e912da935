"""Norms and sums of products, right even where a square or a sum is out of range."""

import math
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.ir import KernelCall, Shape, Value, composite, elementwise, primitive, spec_of
from opwire.ir.params import Axes, Dynamic, Flag, Floats, Numbers
from opwire.ir.rules import broadcast, check_ndim
from opwire.primitives.arithmetic import magnitude, maximum
from opwire.primitives.axes import reduced_axes, reduced_shape, reduction_call
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.reduction import check_gradient, reduce_sum_bp, with_axes_kept
from opwire.primitives.scaling import power_product, product, unscale
from opwire.primitives.shape import reshape_as


def pair_shape(x: Value, y: Value) -> Shape:
    """Check that x and y have one rank, and give the shape that they broadcast to."""
    check_ndim("y", y, x.ndim, x.ndim)
    return broadcast(x=x, y=y)


@primitive
def sum_of_products(
    x: Floats, y: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> KernelCall:
    """The sum of x times y along the axes, even if a product or a partial sum is out of range.

    x and y have one rank, and broadcast.
    """
    return reduction_call(pair_shape(x, y), x.dtype, axis, keep_dims)


@sum_of_products.defvjp
def _(g: Value, out: Value, x: Value, y: Value, *, keep_dims: bool, axis: Dynamic[Axes]) -> Grads:
    spread = reduce_sum_bp(x * y, g, axis=axis)  # Only the product's shape is used.
    return [spread * y, spread * x]


@composite(name="reduce_sqnorm")
def squared_norm(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The sum of the squares along the axes."""
    reduced_shape(x.shape, axis, keep_dims)  # So that an error names only this op.
    return sum_of_products(x, x, keep_dims=keep_dims, axis=axis)


@composite(name="reduce_sqnorm_bp")
def squared_norm_bp(
    orig_input: Floats, grad_at_output: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> Value:
    """Gradient of SquaredNorm."""
    check_gradient(orig_input, grad_at_output, axis)
    return product(orig_input, with_axes_kept(grad_at_output, orig_input, axis), 2)


squared_norm.defvjp(lambda g, out, x, **over: squared_norm_bp(x, g, **over))


@primitive(name="reduce_norm2")
def norm2(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """The Euclidean length along the axes, right even where the squares are out of range."""
    return reduction_call(x.shape, x.dtype, axis, keep_dims)


@composite(name="reduce_norm2_bp")
def norm2_bp(
    orig_input: Floats, grad_at_output: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> Value:
    """Gradient of Norm2."""
    check_gradient(orig_input, grad_at_output, axis)
    norm, scale = norm_and_scale(orig_input, axis)
    factors = [reshape_as(grad_at_output, norm), _one_for_zero(norm), scale, orig_input]
    return power_product(factors, (1, -1, -1, 1))


@elementwise(internal=True)
def _one_for_zero(x: Floats) -> Value:
    return where(x == 0, 1, x)


norm2.defvjp(lambda g, out, x, **over: norm2_bp(x, g, **over))


@norm2_bp.defvjp
def _(g: Value, out: Value, x: Value, given: Value, *, axis: Dynamic[Axes], **_: Any) -> Grads:
    """The part of g that is at right angles to x, times the given gradient over the norm."""
    g, x, given = map(widened, (g, x, given))
    norm, scale = norm_and_scale(x, axis)
    length = [where(norm == 0, math.inf, norm), scale]
    direction = product(x, over=length)
    step = product(g, reshape_as(given, norm), over=length)

    def along(v: Value) -> Value:
        return sum_of_products(direction, v, axis=axis, keep_dims=True)

    # A multiple of x changes nothing. This one removes the dominant term, which would cancel.
    is_top = abs(direction) > 0.75
    multiple = where(is_top, step / direction, 0).sum(axis, keep_dims=True)
    step = where(is_top, 0, step - multiple * direction)
    return [step - direction * along(step), reshape_as(along(g), given)]


@primitive
def scaled_norm(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """The Euclidean length along the axes as a value and a scale, whose product it is.

    The scale is 1, or else 2^64 or 2^-64 where the length is near an end of the dtype's range,
    or past it. Only the value has a gradient.
    """
    return reduction_call(x.shape, x.dtype, axis, keep_dims, outputs=2)


@scaled_norm.defvjp
def _(gs: Any, outs: Any, x: Value, *, keep_dims: bool, axis: Dynamic[Axes]) -> Grads:
    if gs[0] is None:
        return [0]
    g, norm, scale = (v if keep_dims else with_axes_kept(v, x, axis) for v in (gs[0], *outs))
    return [product(x, g, over=[where(norm == 0, 1, norm), scale, scale])]


def norm_and_scale(x: Value, axis: Any = ()) -> tuple[Value, ...]:
    """The outputs of `scaled_norm`, with the axes kept."""
    return scaled_norm.outputs(x, axis=axis, keep_dims=True)


def unit(x: Value, axis: Any = ()) -> Value:
    """x over its length along the axes. A vector of zeros has no direction, and gives NaN."""
    norm, scale = norm_and_scale(x, axis)
    return product(x, over=[where(norm == 0, math.nan, norm), scale])


@primitive
def scaled_sum(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """The sum along the axes as a value and a scale, like ScaledNorm."""
    return reduction_call(x.shape, x.dtype, axis, keep_dims, outputs=2)


@scaled_sum.defvjp
def _(gs: Any, outs: Any, x: Value, **over: Any) -> Grads:
    return [0 if gs[0] is None else reduce_sum_bp(x, gs[0] / outs[1], **over)]


@primitive(example={"args": {"axis": [1]}, "tensors": [[[1, 2], [3, 4]], [[1, 0], [4, 3]]]})
def scaled_difference(x: Floats, y: Floats, *, axis: Dynamic[Axes] = ()) -> KernelCall:
    """x - y as values and a scale, whose product it is. x and y have one rank, and broadcast.

    The scale keeps the axes, and is 2 for each sub-tensor along them in which a difference is
    infinite, and otherwise 1. Only the values have a gradient.
    """
    shape = pair_shape(x, y)
    specs = [spec_of(each, x.dtype) for each in (shape, reduced_shape(shape, axis, True))]
    return KernelCall(specs, axis=reduced_axes(axis, shape))


@scaled_difference.defvjp
def _(gs: Any, outs: Any, x: Value, y: Value, **_: Any) -> Grads:
    if gs[0] is None:
        return [0, 0]
    dx = unscale(gs[0], outs[1])
    return [dx, -dx]


@composite(name="amax")
def abs_max(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """The largest absolute value along the axes, in the dtype of x."""
    return maximum(magnitude(x).max(axis, keep_dims=keep_dims), 0).astype(x.dtype)
