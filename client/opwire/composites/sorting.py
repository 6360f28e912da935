"""Percentiles."""

import math
from typing import Annotated, Literal

from pydantic import Field

from opwire.ir import Spec, Value, composite, spec_of
from opwire.ir.params import Axes, Flag, Numbers
from opwire.ir.rules import is_known
from opwire.primitives.axes import check_not_empty, reduced_axes, reduced_shape
from opwire.primitives.shape import permuted, reshaped
from opwire.primitives.sorting import nth_element, to_first_equal


@composite(example={"args": {"q": 50}, "tensors": [[7, 1, 5]]})
def percentile(
    x: Numbers,
    q: Annotated[float, Field(ge=0, le=100)],
    *,
    interpolation: Literal["lower", "higher", "nearest"] = "nearest",
    keep_dims: Flag = False,
    axis: Axes = (),
) -> Value | Spec:
    """The element that is q percent of the way through the sorted axes, or through everything.

    `interpolation` chooses between two neighbors. If they are as near, "nearest" takes the lower.
    """
    check_not_empty(x, axis)
    shape = reduced_shape(x.shape, axis, keep_dims)
    if not is_known(x.shape):
        return spec_of(shape, x.dtype)
    axes = reduced_axes(axis, x.shape) or ()
    count = math.prod(x.shape[k] or 0 for k in axes)
    place = q * (count - 1) / 100
    n = {"lower": math.floor(place), "higher": math.ceil(place), "nearest": math.ceil(place - 0.5)}
    moved = permuted(x, [*(k for k in range(x.ndim) if k not in axes), *axes])
    return nth_element(reshaped(moved, (*shape, count)), n[interpolation])


percentile.defvjp(to_first_equal)
