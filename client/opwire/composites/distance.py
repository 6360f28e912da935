"""Distances, similarities and the dot product."""

from collections.abc import Callable
from typing import Any, TypeAlias

from opwire.composites.clipping import clip_straight_through
from opwire.core.dtypes import FLOAT64, is_float
from opwire.core.errors import mismatch
from opwire.ir import Definition, Value, composite, elementwise
from opwire.ir.params import Axes, Dynamic, Flag, Floats, Integers, Scalar
from opwire.ir.rules import agree, broadcast
from opwire.primitives import norm
from opwire.primitives.arithmetic import as_unsigned, maximum, minimum
from opwire.primitives.axes import float_dtype, reduced_axes, reduced_shape
from opwire.primitives.distance import cosine, integer_dot
from opwire.primitives.matmul import matmul
from opwire.primitives.scaling import product
from opwire.primitives.shape import broadcast_as, flatten_2d, permute, reshape_as

_Measure: TypeAlias = Callable[..., Value]
"""Takes x and y, which have one rank and broadcast, and then `axis` and `keep_dims` by name."""
_RowMeasure: TypeAlias = Callable[[Value, Value], Value]
"""Takes two matrices, and measures each row of the first against each row of the second."""


def _measured(
    measure: _Measure,
    x: Value,
    y: Value,
    keep_dims: bool,
    all_distances: bool,
    axis: Axes,
    of_rows: _RowMeasure | None = None,
) -> Value:
    """Applies a measure to x and y, given in any of the forms that `dot` describes."""
    if all_distances:
        if not agree(sizes := _sizes(x, axis), others := _sizes(y, axis)):
            raise mismatch(f"sub-tensors like those of x, {sizes}", others).within("y")
        x, y = _rows(x, axis), _rows(y, axis)
        if of_rows and is_float(x.dtype):
            return of_rows(x, y)
        return measure(x[:, None], y[None], axis=(2,), keep_dims=False)
    if y.ndim < x.ndim and y.ndim == len(axes := _axes(x, axis)):
        y = y[tuple(slice(None) if k in axes else None for k in range(x.ndim))]
    rank = len(broadcast(x=x, y=y))
    x, y = (v[(None,) * (rank - v.ndim)] if v.ndim < rank else v for v in (x, y))
    return measure(x, y, axis=_axes(x, axis), keep_dims=keep_dims)


def _axes(x: Value, axis: Axes) -> Axes:
    return reduced_axes(axis, x.shape) or ()


def _sizes(x: Value, axis: Axes) -> list[int | None]:
    return [x.shape[k] for k in _axes(x, axis)]


def _rows(x: Value, axis: Axes) -> Value:
    """A matrix with a row for each sub-tensor along the axes."""
    axes = _axes(x, axis)
    others = [k for k in range(x.ndim) if k not in axes]
    return flatten_2d(permute(x, [*others, *axes])[None], axis=1 + len(others))


def _distance(
    name: str, of_rows: _RowMeasure | None = None, **traits: Any
) -> Callable[[_Measure], Definition]:
    """Makes a measure an op that takes all the forms that `dot` describes."""

    def define(measure: _Measure) -> Definition:
        def distance(
            x: Floats,
            y: Floats,
            *,
            keep_dims: Flag = False,
            all_distances: Flag = False,
            axis: Axes = (),
        ) -> Value:
            return _measured(measure, x, y, keep_dims, all_distances, axis, of_rows)

        distance.__doc__ = measure.__doc__
        return composite(distance, name=name, **traits)

    return define


def _dots_of_rows(x: Value, y: Value) -> Value:
    return matmul(x, y, transpose_y=True)


# float64 would round even the products of 32-bit integers.
@_distance("dot", _dots_of_rows, exact_integers=4)
def dot(x: Value, y: Value, **over: Any) -> Value:
    """The sum of x times y along the axes.

    x and y broadcast, except that a y with just the reduced axes meets each sub-tensor of x. With
    `all_distances` the result is a matrix: every sub-tensor of x against every one of y.
    """
    return (norm.sum_of_products if is_float(x.dtype) else integer_dot)(x, y, **over)


def _cosines(x: Value, y: Value, **over: Any) -> Value:
    if (sizes := _sizes(x, over["axis"])) != _sizes(y, over["axis"]) or None in sizes:
        both = x == y  # Only its shape is used. Broadcasting along a reduced axis changes a length.
        x, y = broadcast_as(x, both), broadcast_as(y, both)
    return cosine(x, y, **over)


def _cosines_of_rows(x: Value, y: Value) -> Value:
    return clip_straight_through(_dots_of_rows(norm.unit(x, 1), norm.unit(y, 1)), -1, 1)


@_distance("cosinesimilarity", _cosines_of_rows)
def cosine_similarity(x: Value, y: Value, **over: Any) -> Value:
    """The cosine of the angle between x and y. It takes the same forms as Dot."""
    return _cosines(x, y, **over)


@_distance("cosinedistance", lambda x, y: 1 - _cosines_of_rows(x, y))
def cosine_distance(x: Value, y: Value, **over: Any) -> Value:
    """1 minus CosineSimilarity. It takes the same forms as Dot."""
    return 1 - _cosines(x, y, **over)


@elementwise(example={"tensors": [[1, 7], [4, -2]]})
def integer_distance(x: Integers, y: Integers) -> Value:
    """|x - y| for each pair of integers, as a float64. It never wraps, and is rounded once."""
    difference = maximum(x, y) - minimum(x, y)  # It may wrap, but is right as an unsigned number.
    return as_unsigned(difference).astype(FLOAT64)


@_distance("euclidean", exact_integers=8)
def euclidean_distance(x: Value, y: Value, **over: Any) -> Value:
    """The length of x - y along the axes. It takes the same forms as Dot."""
    if not is_float(x.dtype):
        return norm.norm2(integer_distance(x, y), **over)
    difference, scale = norm.scaled_difference.outputs(x, y, axis=over["axis"])
    length = norm.norm2(difference, **over)
    return length * reshape_as(scale, length)


@_distance("manhattan", exact_integers=8)
def manhattan_distance(x: Value, y: Value, **over: Any) -> Value:
    """The sum of |x - y| along the axes. It takes the same forms as Dot."""
    return (abs(x - y) if is_float(x.dtype) else integer_distance(x, y)).sum(**over)


@_distance("hammingdistance", exact_integers=8)
def hamming_distance(x: Value, y: Value, **over: Any) -> Value:
    """The fraction of places at which x and y differ. It takes the same forms as Dot."""
    return (x != y).astype(float_dtype(x)).mean(**over)


@composite
def jaccard(x: Floats, y: Floats, *, keep_dims: Flag = False, axis: Dynamic[Axes] = ()) -> Value:
    """JaccardDistance, for x and y that have one rank and broadcast."""
    reduced_shape(norm.pair_shape(x, y), axis, keep_dims)  # So that an error names only this op.
    # max - min is |x - y|, and that form does not cancel when x is near y.
    difference, halved = norm.scaled_difference.outputs(x, y, axis=axis)
    apart, scale = norm.scaled_sum.outputs(abs(difference), keep_dims=keep_dims, axis=axis)
    union, union_scale = norm.scaled_sum.outputs(maximum(x, y), keep_dims=keep_dims, axis=axis)
    return product(apart / union, scale, reshape_as(halved, apart), over=[union_scale])


@_distance("jaccarddistance")
def jaccard_distance(x: Value, y: Value, **over: Any) -> Value:
    """1 - sum(min(x, y)) / sum(max(x, y)). It takes the same forms as Dot."""
    return jaccard(x, y, **over)


@composite
def equals_with_eps(
    x: Floats,
    y: Floats,
    *,
    keep_dims: Flag = False,
    all_distances: Flag = False,
    axis: Axes = (),
    eps: Scalar = 1e-5,
) -> Value:
    """How many places along the axes differ by more than eps times max(1, |x|, |y|).

    As in ND4J, 0 means that x and y are equal. It takes the same forms as Dot.
    """

    def count(x: Value, y: Value, **over: Any) -> Value:
        scale = maximum(maximum(abs(x), abs(y)), 1)
        # x - y overflows only where the gap is over 1.
        gap = abs(x - y) / scale if eps < 1 else abs(x / 2 - y / 2) / (scale / 2)
        return (~((x == y) | (gap <= eps))).astype(x.dtype).sum(**over)

    return _measured(count, x, y, keep_dims, all_distances, axis)
