"""Sums, products, extremes and counts along axes, and their gradients."""

import math
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, INTEGERS, NAMES, is_complex
from opwire.core.errors import mismatch
from opwire.core.literals import holds
from opwire.ir import COMPLEX, Definition, KernelCall, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import (
    Axes,
    Condition,
    DTypeName,
    Dynamic,
    Flag,
    Floats,
    Numbers,
    ShapeOnly,
    Values,
)
from opwire.ir.rules import check_axes, is_known
from opwire.primitives.axes import (
    check_not_empty,
    float_dtype,
    reduced_axes,
    reduced_count,
    reduced_shape,
    reduction_call,
)
from opwire.primitives.casting import widened
from opwire.primitives.comparison import isinf, where
from opwire.primitives.exponential import exp
from opwire.primitives.scan import cumprod
from opwire.primitives.shape import (
    MATRIX,
    broadcast_as,
    check_loosely,
    is_one_value,
    ones_like,
    reshape_as,
    shaped_as,
)


def check_gradient(x: Value, gradient: Value, axes: Dynamic[Axes], **attrs: Any) -> KernelCall:
    """The shape rule of a reduction's gradient, which may keep the axes or not."""
    shape = reduced_shape(x.shape, axes, keep_dims=gradient.ndim == x.ndim)
    check_loosely("grad_at_output", gradient, shape, "the reduction")
    return KernelCall(x.spec, axis=reduced_axes(axes, x.shape), **attrs)


def with_axes_kept(gradient: Value, x: Value, axes: Dynamic[Axes]) -> Value:
    """The gradient of a reduction of x, reshaped so that it broadcasts against x."""
    return reshape_as(gradient, reduce_sum(x, axis=axes, keep_dims=True))  # The sum never runs.


@primitive(linear=True)
def reduce_sum(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """The sum along the axes, or of everything if there are none."""
    return reduction_call(x.shape, x.dtype, axis, keep_dims)


@composite(linear=True, widens=False, **COMPLEX)
def reduce_sum_bp(
    orig_input: ShapeOnly[Floats],
    grad_at_output: Floats,
    *,
    keep_dims: Flag = False,
    axis: Dynamic[Axes] = (),
) -> Value | Spec:
    """Gradient of Sum. One value may stand for the gradients of all the sums."""
    x, g = orig_input, grad_at_output
    kept = reduced_shape(x.shape, axis, keep_dims=True)
    if is_one_value(g):
        kept = (1,) * x.ndim
    else:
        check_gradient(x, g, axis)
    if not is_known(x.shape, g.shape, axis):
        return x.spec
    is_aligned = (1,) * (x.ndim - g.ndim) + g.shape == kept
    return broadcast_as(g if is_aligned else g.reshape(kept), x)


reduce_sum.defvjp(lambda g, out, x, **over: reduce_sum_bp(x, g, **over))
reduce_sum_bp.defvjp(lambda g, out, x, given, axis, **_: [0, shaped_as(g.sum(axis), given)])


@primitive(linear=True, exact_integers=8)
def reduce_mean(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """The mean along the axes, or of everything if there are none."""
    return reduction_call(x.shape, float_dtype(x), axis, keep_dims)


@composite(linear=True, widens=False, **COMPLEX)
def reduce_mean_bp(
    orig_input: ShapeOnly[Floats],
    grad_at_output: Floats,
    *,
    keep_dims: Flag = False,
    axis: Dynamic[Axes] = (),
) -> Value | Spec:
    """Gradient of Mean."""
    x, g = orig_input, widened(grad_at_output)
    check_gradient(x, g, axis)
    if not is_known(x.shape, g.shape, axis):
        return x.spec
    return reduce_sum_bp(x, (g / reduced_count(x, axis, g.dtype)).astype(x.dtype), axis=axis)


reduce_mean.defvjp(lambda g, out, x, **over: reduce_mean_bp(x, g, **over))
reduce_mean_bp.defvjp(lambda g, out, x, given, axis, **_: [0, shaped_as(g.mean(axis), given)])


@primitive(**COMPLEX)
def reduce_prod(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """The product along the axes, or of everything if there are none."""
    return reduction_call(x.shape, x.dtype, axis, keep_dims)


@primitive
def reduce_prod_bp(
    orig_input: Floats, grad_at_output: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()
) -> KernelCall:
    """Gradient of Prod: for each element, the product of the others."""
    return check_gradient(orig_input, grad_at_output, axis)


reduce_prod.defvjp(lambda g, out, x, **over: reduce_prod_bp(x, g, **over))


@reduce_prod_bp.defformula
def _(orig_input: Value, grad_at_output: Value, *, keep_dims: bool, axis: Dynamic[Axes]) -> Value:
    # Part of a product may overflow where the whole does not.
    wide = orig_input.astype(COMPLEX128 if is_complex(orig_input.dtype) else FLOAT64)
    before, after = (cumprod(wide, exclusive=True, reverse=r, axis=axis) for r in (False, True))
    return before * after * reduce_sum_bp(orig_input, grad_at_output, axis=axis)


@primitive(name="reduce_logsumexp")
def logsumexp(x: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """ln(sum(exp(x))) along the axes, without overflow."""
    return reduction_call(x.shape, x.dtype, axis, keep_dims)


@logsumexp.defvjp
def _(g: Value, out: Value, x: Value, *, keep_dims: bool, axis: Dynamic[Axes]) -> Value:
    """A softmax, since exp(x - out) would carry the rounding error of a large output."""
    x = widened(x)
    # The shift's own gradient is 0 in exact arithmetic. It cancels the rounding error in the
    # largest term's, which would be most of a small second derivative.
    top = x.max(axis, keep_dims=True)
    terms = exp(where(isinf(top) & (x == top), 0, x - top))
    return terms * reduce_sum_bp(x, g / terms.sum(axis, keep_dims=keep_dims), axis=axis)


def _extreme_ops(which: str, largest: bool) -> tuple[Definition, Definition, Definition]:
    """The largest or the smallest value, its gradient, and its index."""
    word = "largest" if largest else "smallest"

    def extreme(x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
        return reduction_call(x.shape, x.dtype, axis, keep_dims, largest=largest)

    def gradient(
        orig_input: Floats,
        grad_at_output: Floats,
        *,
        keep_dims: Flag = False,
        axis: Dynamic[Axes] = (),
    ) -> KernelCall:
        return check_gradient(orig_input, grad_at_output, axis, largest=largest)

    def index(
        x: Numbers, *, keep_dims: Flag = False, axis: Dynamic[Axes] = (), dtype: DTypeName = INT64
    ) -> KernelCall:
        check_not_empty(x, axis)
        last = math.prod(x.shape[k] or 1 for k in reduced_axes(axis, x.shape) or ()) - 1
        if dtype not in INTEGERS or not holds(dtype, last):
            raise mismatch(f"an integer dtype that holds {last}", NAMES[dtype]).within("dtype")
        return reduction_call(x.shape, dtype, axis, keep_dims, largest=largest)

    doc = f"The {word} value along the axes, or of all if there are none."
    op = primitive(extreme, name=f"reduce_{which}", kernel="extreme", doc=doc)
    doc = f"Gradient of Reduce{which.title()}, which goes to the first of the {word} values."
    bp = primitive(gradient, name=f"{op.name}_bp", kernel="at_extreme", doc=doc)
    doc = f"Where the first {word} value is, counted in row-major order over the axes."
    arg = primitive(index, name=f"arg{which}", kernel="arg_extreme", doc=doc)

    op.defvjp(lambda g, out, x, **over: bp(x, g, **over))

    @bp.defvjp
    def _(g: Value, out: Value, x: Value, given: Value, *, axis: Dynamic[Axes], **_: Any) -> Grads:
        is_chosen = bp(x, ones_like(given, g.dtype), axis=axis)
        return [0, shaped_as(where(is_chosen, g, 0).sum(axis), given)]

    return op, bp, arg


reduce_max, reduce_max_bp, argmax = _extreme_ops("max", largest=True)
reduce_min, reduce_min_bp, argmin = _extreme_ops("min", largest=False)


@primitive(internal=True, kernel="at_extreme")
def _is_first_max(x: Values, *, axis: Any) -> KernelCall:
    return KernelCall(spec_of(x.shape, BOOL), axis=axis, largest=True)


@composite(widens=False, example={"args": {"axis": [1]}, "tensors": [MATRIX]})
def ismax(x: Values, *, axis: Axes = (), dtype: DTypeName | None = None) -> Value:
    """1 at the first largest value along the axes, or of all if there are none, and 0 elsewhere."""
    check_axes(axis, x.shape or (1,))  # ND4J lets a scalar pass for a vector.
    is_first = _is_first_max(x, axis=reduced_axes(axis, x.shape) if x.ndim else ())
    return is_first.astype(x.dtype if dtype is None else dtype)


ismax.defvjp(lambda g, out, x, **_: 0)

_TRUTHS = {"args": {"axis": [1]}, "tensors": [[[True, True], [True, False]]]}


@primitive(name="all", kernel="extreme", example=_TRUTHS)
def reduce_all(x: Condition, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """Whether every element along the axes is true."""
    return reduction_call(x.shape, BOOL, axis, keep_dims, largest=False)


@primitive(name="any", kernel="extreme", example=_TRUTHS)
def reduce_any(x: Condition, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """Whether some element along the axes is true."""
    return reduction_call(x.shape, BOOL, axis, keep_dims, largest=True)


@primitive(name="countNonZero", kernel="count_nonzero")
def count_nonzero(x: Condition, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> KernelCall:
    """How many elements along the axes are not 0."""
    return reduction_call(x.shape, INT64, axis, keep_dims)
