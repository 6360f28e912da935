"""Reading and writing the slices that indices name. A negative index counts from the end."""

from typing import Literal, TypeAlias

from opwire.autodiff.backward import Grads
from opwire.core.errors import mismatch
from opwire.ir import (
    COMPLEX,
    KernelCall,
    Shape,
    Spec,
    Value,
    by_name,
    composite,
    primitive,
    spec_of,
)
from opwire.ir.params import Axis, Dynamic, Floats, Indices, ShapeOnly, Values
from opwire.ir.rules import match_shape, position
from opwire.primitives.shape import MOVES, size_at, zeros_like

Combine: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide", "maximum", "minimum", "assign"
]

_scatter_nd_add = by_name("scatter_nd_add")


def row_count(x: Value) -> int | Value:
    """The size of the first axis: a number if it is known, and otherwise a tensor."""
    return size_at(x, 0) if x.shape[0] is None else x.shape[0]


def _gathered_shape(x: Value, indices: Value, axis: Dynamic[Axis]) -> Shape:
    if not x.shape:
        raise mismatch("a tensor with an axis", x).within("x")
    if (at := position(axis, x.shape)) is None:
        return (None,) * (x.ndim - 1 + indices.ndim)
    return (*x.shape[:at], *indices.shape, *x.shape[at + 1 :])


@primitive(**MOVES, example={"tensors": [[10, 20, 30], [2, 0, -1]]})
def gather(x: Values, indices: Indices, *, axis: Dynamic[Axis] = 0) -> KernelCall:
    """The slices along an axis that the indices name. A negative index counts from the end."""
    shape = _gathered_shape(x, indices, axis)
    return KernelCall(spec_of(shape, x.dtype), shape=shape, axis=position(axis, x.shape))


@gather.defvjp
def _(g: Value, out: Value, x: Value, indices: Value, *, axis: Dynamic[Axis]) -> Grads:
    return [gather_bp(x, indices, g, axis=axis), None]


@primitive(**MOVES, kernel="gather", example={"tensors": [[[1, 2], [3, 4]], [[1, 0], [0, -1]]]})
def gather_nd(x: Values, indices: Indices) -> KernelCall:
    """The slices that the indices name, whose last axis holds coordinates along x's leading axes.

    A negative index counts from the end.
    """
    *outer, depth = indices.shape or (None,)
    if depth is None or depth > x.ndim:
        raise mismatch(f"a last axis of a known size, at most {x.ndim}", indices).within("indices")
    shape = (*outer, *x.shape[depth:])
    return KernelCall(spec_of(shape, x.dtype), shape=shape, axis=None)


gather_nd.defvjp(lambda g, out, x, indices: [_scatter_nd_add(zeros_like(x), indices, g), None])


@primitive(internal=True, widens=False)
def scatter(
    indices: Indices,
    updates: Values,
    ref: Values | None = None,
    *,
    shape: Shape,
    axis: int | None,
    combine: Combine = "add",
) -> Spec:
    """Combines each update with a slice of ref, seen in a shape, or else of zeros in that shape.

    The indices run along an axis, which with a ref is the first. With no axis they are
    coordinates, as in `gather_nd`. The caller checks the shapes.
    """
    return spec_of(shape, updates.dtype) if ref is None else ref.spec


@composite(linear=True, **COMPLEX, example={"tensors": [[0, 0, 0], [2, 0, -1], [1, 2, 3]]})
def gather_bp(
    x: ShapeOnly[Floats], indices: Indices, gradient: Floats, *, axis: Dynamic[Axis] = 0
) -> Value:
    """Gradient of Gather, in which a slice that was picked several times gets the sum."""
    match_shape("gradient", gradient, _gathered_shape(x, indices, axis), "what was gathered")
    return scatter(indices, gradient, shape=x.shape, axis=position(axis, x.shape))


gather_bp.defvjp(lambda g, out, x, indices, _, axis: [0, None, gather(g, indices, axis=axis)])
