"""Resizing along one axis. Each element of the result is a weighted sum of its neighbors in x."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from opwire.composites.transposes import transpose_of
from opwire.core.dtypes import FLOAT32, FLOAT64, INT64, is_float
from opwire.core.errors import mismatch
from opwire.ir import Spec, Value, composite, spec_of
from opwire.ir.params import Axis, Count, Dynamic, Flag, Scalar, Values
from opwire.ir.rules import dimension, is_known, position
from opwire.primitives.arithmetic import clamp
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.creation import filled, iota
from opwire.primitives.exponential import exp
from opwire.primitives.indexing import gather
from opwire.primitives.rounding import ceil, floor, rint
from opwire.primitives.shape import axis_size, with_size
from opwire.primitives.trigonometry import sin

Method: TypeAlias = Literal[
    "linear", "nearest", "cubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchell"
]
Coordinates: TypeAlias = Literal[
    "half_pixel", "asymmetric", "align_corners", "pytorch", "symmetric", "pixel_centers"
]
Rounding: TypeAlias = Literal["half_up", "half_down", "floor", "ceil"]

_CUBIC_STEPS = 1024
"""TensorFlow looks its cubic weights up in a table with this many entries for each pixel."""


class Filter(NamedTuple):
    weight: Callable[[Value], Value]
    """Of a distance within the radius."""
    radius: float

    def stretched(self, factor: float) -> "Filter":
        return Filter(lambda distance: self.weight(distance / factor), self.radius * factor)


def cubic_filter(a: float) -> Filter:
    """Keys's, whose slope at a distance of 1 is `a`."""

    def weight(d: Value) -> Value:
        return where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2)

    return Filter(weight, 2)


def _mitchell(d: Value) -> Value:
    return where(d < 1, (21 * d - 36) * d * d + 16, (8 - 7 * d) * (d - 2) ** 2)


def _lanczos(radius: int, d: Value) -> Value:
    angle = where(d == 0, 1, d) * math.pi
    return where(d == 0, 1, radius * sin(angle) * sin(angle / radius) / angle**2)


FILTERS = {
    "linear": Filter(lambda d: 1 - d, 1),
    "gaussian": Filter(lambda d: exp(-2 * d * d), 1.5),
    "lanczos3": Filter(partial(_lanczos, 3), 3),
    "lanczos5": Filter(partial(_lanczos, 5), 5),
    "mitchell": Filter(_mitchell, 2),
}


@composite(widens=False, example={"args": {"size": 4}, "tensors": [[0, 4]]})
def resize_axis(
    x: Values,
    size: Dynamic[Count],
    *,
    scale: Dynamic[Scalar] = 0,
    axis: Axis = -1,
    method: Method = "linear",
    coordinates: Coordinates = "half_pixel",
    rounding: Rounding = "half_up",
    cubic_coefficient: Scalar = -0.75,
    antialias: Flag = False,
    exclude_outside: Flag = False,
    as_tensorflow: Flag = False,
) -> Value | Spec:
    """x with another size along an axis, by interpolation. Call it for each axis of an image.

    With s as `scale`, which by default is the new size m over the old size n, element i is read at:

    - "half_pixel": (i + 0.5) / s - 0.5. "pytorch" reads at 0 if m is 1, "symmetric" centers what
      is read if m is not n s, and "pixel_centers" leaves out the last term.
    - "asymmetric": i / s.
    - "align_corners": i (n - 1) / (m - 1).

    "nearest" rounds that position, and keeps the dtype. `antialias` widens the filter of an axis
    that shrinks. Past an edge the edge repeats, or with `exclude_outside` nothing counts.
    `as_tensorflow` rounds the positions of "nearest" and "cubic" as TensorFlow's kernels do.
    """
    at = position(axis, x.shape) or 0
    dtype = x.dtype if method == "nearest" or is_float(x.dtype) else FLOAT64
    spec, old = spec_of(with_size(x.shape, at, dimension(size)), dtype), x.shape[at] or 0
    if isinstance(size, Value) or isinstance(scale, Value) or not is_known(x.shape):
        return spec
    if not spec.size:
        return filled(spec.shape, 0, dtype)
    if not old:
        raise mismatch("an axis that is not empty", x).within("x")
    if scale and not 2.0**-40 < scale < 2.0**40:
        raise mismatch("0, or a factor from 2^-40 to 2^40", scale).within("scale")
    is_blurred = method in ("gaussian", "mitchell")
    if size == old and scale in (0, 1) and not is_blurred and coordinates != "pixel_centers":
        return x.astype(dtype)

    axis_map = _AxisMap(old, size, scale or size / old, coordinates)
    if method == "nearest":
        return nearest(x, at, axis_map.rounded_positions(as_tensorflow), rounding)
    if method == "area":
        positions, chosen = _areas(axis_map)
    else:
        positions = axis_map.positions(iota(size, FLOAT64), lambda i: i * axis_map.step)
        chosen = FILTERS.get(method) or cubic_filter(cubic_coefficient)
        if antialias and axis_map.scale < 1:
            chosen = chosen.stretched(1 / axis_map.scale)
        if as_tensorflow and method == "cubic" and not antialias:
            positions = rint(axis_map.rounded_positions(True) * _CUBIC_STEPS) / _CUBIC_STEPS
    return filtered(widened(x.astype(dtype)), at, positions, chosen, exclude_outside).astype(dtype)


resize_axis_bp = transpose_of(
    resize_axis,
    "Gradient of ResizeAxis.",
    example={"args": {"size": 4}, "tensors": [[0, 0], [1, 2, 3, 4]]},
)


class _AxisMap(NamedTuple):
    """Where in an axis of the old size each element of the new size is read."""

    old: int
    new: int
    scale: float
    coordinates: Coordinates

    @property
    def step(self) -> float:
        is_aligned = self.coordinates == "align_corners" and self.new > 1
        return (self.old - 1) / (self.new - 1) if is_aligned else 1 / self.scale

    def positions(self, indices: Value, scaled: Callable[[Value], Value]) -> Value:
        if self.coordinates in ("asymmetric", "align_corners"):
            return scaled(indices)
        if self.coordinates == "pytorch" and self.new == 1:
            return indices
        shifts = {"pixel_centers": 0.5, "symmetric": (self.old - self.new / self.scale) / 2}
        return scaled(indices + 0.5) + (shifts.get(self.coordinates, 0) - 0.5)

    def rounded_positions(self, as_tensorflow: bool) -> Value:
        """In float32, as other libraries have them, since a last bit may decide between pixels."""

        def scaled(i: Value) -> Value:
            if as_tensorflow:
                return i * np.float32(self.step)
            if self.coordinates == "align_corners":
                return i * float(self.old - 1) / float(max(self.new - 1, 1))
            return i / np.float32(self.scale)

        dtype = FLOAT32 if max(self.old, self.new) < 2**23 else FLOAT64
        return self.positions(iota(self.new, dtype), scaled).astype(FLOAT64)


def _areas(axis_map: _AxisMap) -> tuple[Value, Filter]:
    """Element i covers the old axis from i steps to i + 1. A pixel weighs what it overlaps."""
    step = axis_map.step or 1
    radius = (step + 1) / 2
    centers = (iota(axis_map.new, FLOAT64) + 0.5) * step - 0.5
    return centers, Filter(lambda distance: clamp(radius - distance, 0, min(step, 1)), radius)


def nearest(x: Value, axis: int, positions: Value, rounding: Rounding) -> Value:
    """The elements along an axis that are nearest to a vector of positions."""
    shifted = positions + {"half_up": 0.5, "half_down": -0.5}.get(rounding, 0)
    whole = floor(shifted) if rounding in ("half_up", "floor") else ceil(shifted)
    return gather(x, within(whole, axis_size(x, axis)), axis=axis)


def filtered(x: Value, axis: int, positions: Value, chosen: Filter, exclude_outside: bool) -> Value:
    """x along an axis at a vector of positions. The weights for each are scaled to add up to 1."""
    reach, size = math.ceil(chosen.radius), axis_size(x, axis)
    places = floor(positions) + iota(2 * reach, FLOAT64, 1 - reach)[:, None]
    distances = abs(places - positions)
    counts = distances < chosen.radius
    if exclude_outside:
        counts = counts & (places >= 0) & (places < size)
    weights = where(counts, chosen.weight(distances), 0)
    total = weights.sum(0)
    weights = (weights / where(total == 0, 1, total)).astype(x.dtype)
    weights = weights[(..., *[None] * (x.ndim - 1 - axis))]
    # A neighbor that weighs nothing is left out, in case it is not finite.
    neighbors = where(weights == 0, 0, gather(x, within(places, size), axis=axis))
    return (neighbors * weights).sum(axis)


def within(places: Value, size: Any) -> Value:
    """Whole numbers as indices into an axis, at whose edges they stop."""
    return clamp(places.astype(INT64), 0, size - 1)
