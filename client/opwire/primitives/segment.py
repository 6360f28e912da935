"""Reductions over the rows that share a segment id, in any order, and their gradients."""

from typing import Any, Literal, TypeAlias

import numpy as np
from pydantic.alias_generators import to_pascal

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import FLOAT64, INT64, DType, float_limits, is_float
from opwire.ir import Definition, Shape, Spec, Value, composite, elementwise, primitive, spec_of
from opwire.ir.params import Count, Dynamic, Flag, Floats, Indices, Numbers, ShapeOnly
from opwire.ir.rules import agree, dimension, match_shape
from opwire.primitives.comparison import where
from opwire.primitives.shape import ones_like

Extreme: TypeAlias = Literal["maximum", "minimum"]

_FORWARD = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0]]}
_BACKWARD = {"args": {"num_segments": 3}, "tensors": [[2, 3, 4], [0, 2, 0], [1, 1, 1]]}


def segmented_shape(data: Value, ids: Value, num_segments: Dynamic[Count]) -> Shape:
    """The shape of a reduction. The ids span data's leading axes, or are one for each row."""
    leading = data.shape[: ids.ndim]
    is_one_for_each_row = ids.ndim > 1 and None not in ids.shape and (ids.size,) == leading[:1]
    if is_one_for_each_row and not agree(ids.shape, leading):  # ND4J flattens such ids.
        return (dimension(num_segments), *data.shape[1:])
    match_shape("segment_ids", ids, leading, "data's leading axes")
    return (dimension(num_segments), *data.shape[ids.ndim :])


def check_gradient(data: Value, ids: Value, gradient: Value, num_segments: Dynamic[Count]) -> None:
    match_shape("gradient", gradient, segmented_shape(data, ids, num_segments), "the reduction")


@primitive(internal=True)
def segment_reduce(
    data: Numbers,
    segment_ids: Indices,
    num_segments: Dynamic[int],
    combine: Literal["add", "multiply", Extreme],
    *,
    power: float = 0,
    empty: float | None = None,
) -> Spec:
    """Combines each segment's rows. A sum is then divided by its number of rows to a power.

    A segment with no rows gives `empty`, or by default the operation's identity.
    """
    dtype = FLOAT64 if power and not is_float(data.dtype) else data.dtype
    return spec_of(segmented_shape(data, segment_ids, num_segments), dtype)


@primitive(internal=True, widens=False)
def segment_spread(totals: Floats, segment_ids: Indices, *, shape: Shape, power: float = 0) -> Spec:
    """The transpose of a segment sum: for each id its segment's row, or zeros if it is negative."""
    return spec_of(shape, totals.dtype)


@primitive(example={"tensors": [[0, 0, 2]]})
def segment_count(segment_ids: Indices) -> Spec:
    """How many segments sorted ids span: one more than the last id."""
    return spec_of((), INT64)


def _set_gradient(forward: Definition, backward: Definition) -> None:
    @forward.defvjp
    def _(g: Value, out: Value, data: Value, ids: Value, **attrs: Any) -> Grads:
        return [backward(data, ids, g, attrs["num_segments"]), None]


def _slopes(backward: Definition, data: Value, ids: Value, gradient: Value, count: Any) -> Value:
    """For each element, the derivative of its segment's result with respect to it."""
    return backward(data, ids, ones_like(gradient), count)


@composite(example=_FORWARD)
def unsorted_segment_sum(
    data: Numbers, segment_ids: Indices, num_segments: Dynamic[Count]
) -> Value:
    """Sum of the rows in each segment. A negative id drops its row."""
    return segment_reduce(data, segment_ids, num_segments, "add")


@composite(exact_integers=8, example=_FORWARD)
def unsorted_segment_mean(
    data: Floats, segment_ids: Indices, num_segments: Dynamic[Count]
) -> Value:
    """Mean of the rows in each segment, or 0 if it has none."""
    return segment_reduce(data, segment_ids, num_segments, "add", power=1)


@composite(exact_integers=8, example=_FORWARD)
def unsorted_segment_sqrt_n(
    data: Floats, segment_ids: Indices, num_segments: Dynamic[Count]
) -> Value:
    """Sum of the rows in each segment, over the square root of their number."""
    return segment_reduce(data, segment_ids, num_segments, "add", power=0.5)


def _sum_gradient(forward: Definition, power: float) -> Definition:
    doc = f"Gradient of {to_pascal(forward.name)} with respect to its data."

    @composite(name=f"{forward.name}_bp", doc=doc, widens=bool(power), example=_BACKWARD)
    def backward(
        data: ShapeOnly[Floats],
        segment_ids: Indices,
        gradient: Floats,
        num_segments: Dynamic[Count],
    ) -> Value:
        check_gradient(data, segment_ids, gradient, num_segments)
        return segment_spread(gradient, segment_ids, shape=data.shape, power=power)

    backward.defvjp(lambda g, out, data, ids, _, **attrs: [0, None, forward(g, ids, **attrs)])
    _set_gradient(forward, backward)
    return backward


unsorted_segment_sum_bp = _sum_gradient(unsorted_segment_sum, 0)
unsorted_segment_mean_bp = _sum_gradient(unsorted_segment_mean, 1)
unsorted_segment_sqrt_n_bp = _sum_gradient(unsorted_segment_sqrt_n, 0.5)


@composite(example=_FORWARD)
def unsorted_segment_prod(
    data: Numbers, segment_ids: Indices, num_segments: Dynamic[Count]
) -> Value:
    """Product of the rows in each segment. A negative id drops its row."""
    return segment_reduce(data, segment_ids, num_segments, "multiply")


@primitive(example=_BACKWARD)
def unsorted_segment_prod_bp(
    data: Floats, segment_ids: Indices, gradient: Floats, num_segments: Dynamic[Count]
) -> Spec:
    """Gradient of UnsortedSegmentProd with respect to its data."""
    check_gradient(data, segment_ids, gradient, num_segments)
    return data.spec


_set_gradient(unsorted_segment_prod, unsorted_segment_prod_bp)


@unsorted_segment_prod_bp.defvjp
def _(g: Value, out: Value, data: Value, ids: Value, gradient: Value, num_segments: Any) -> Grads:
    curvature = unsorted_segment_prod_hvp(data, ids, g, num_segments)
    weights = unsorted_segment_sum_bp(data, ids, gradient, num_segments)
    slopes = _slopes(unsorted_segment_prod_bp, data, ids, gradient, num_segments)
    return [weights * curvature, None, unsorted_segment_sum(g * slopes, ids, num_segments)]


@primitive(example={"args": {"num_segments": 1}, "tensors": [[2, 3, 4], [0, 0, 0], [1, 0, 0]]})
def unsorted_segment_prod_hvp(
    data: Floats, segment_ids: Indices, direction: Floats, num_segments: Dynamic[Count]
) -> Spec:
    """The second derivatives of each segment's product, times a direction. It never divides."""
    segmented_shape(data, segment_ids, num_segments)
    return spec_of(match_shape("direction", direction, data.shape, "data"), data.dtype)


def empty_extreme(combine: Extreme, dtype: DType) -> float:
    """What an empty segment gives: the dtype's lowest finite value for a maximum, and so on."""
    limits = float_limits(dtype) if is_float(dtype) else np.iinfo(dtype)
    end: float = np.asarray(limits.min if combine == "maximum" else limits.max).item()
    return end


def where_extreme(x: Value, extreme: Value, g: Value) -> Value:
    """g where x is the extreme or NaN, and 0 elsewhere. Each tie gets all of the gradient."""
    return where((x == extreme) | (x != x), g, 0)


@elementwise(internal=True)
def fused_where_extreme(x: Floats, extreme: Floats, g: Floats) -> Value:
    return where_extreme(x, extreme, g)


def _extreme(combine: Extreme, which: str, if_empty: str) -> tuple[Definition, Definition]:
    """The largest or the smallest row of each segment, and that op's gradient."""
    name = f"unsorted_segment_{combine[:3]}"
    doc = f"{which} of the rows in each segment, or the {if_empty} finite value if it has none."

    @composite(name=name, doc=doc, widens=False, example=_FORWARD)
    def forward(
        data: Numbers,
        segment_ids: Indices,
        num_segments: Dynamic[Count],
        *,
        zero_if_empty: Flag = False,
    ) -> Value:
        empty = 0 if zero_if_empty else empty_extreme(combine, data.dtype)
        return segment_reduce(data, segment_ids, num_segments, combine, empty=empty)

    doc = f"Gradient of {to_pascal(name)} with respect to its data. Each tie gets all of it."

    @composite(name=f"{name}_bp", doc=doc, example=_BACKWARD)
    def backward(
        data: Floats, segment_ids: Indices, gradient: Floats, num_segments: Dynamic[Count]
    ) -> Value:
        check_gradient(data, segment_ids, gradient, num_segments)
        extremes = segment_reduce(data, segment_ids, num_segments, combine)
        spread = [segment_spread(x, segment_ids, shape=data.shape) for x in (extremes, gradient)]
        return fused_where_extreme(data, *spread)

    @backward.defvjp
    def _(
        g: Value, out: Value, data: Value, ids: Value, gradient: Value, num_segments: Any
    ) -> Grads:
        is_extreme = _slopes(backward, data, ids, gradient, num_segments)
        return [0, None, unsorted_segment_sum(where(is_extreme, g, 0), ids, num_segments)]

    _set_gradient(forward, backward)
    return forward, backward


unsorted_segment_max, unsorted_segment_max_bp = _extreme("maximum", "Largest", "lowest")
unsorted_segment_min, unsorted_segment_min_bp = _extreme("minimum", "Smallest", "highest")
