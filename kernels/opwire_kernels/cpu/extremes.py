"""NumPy's max, min, argmax and argmin, run on strips of rows that the cores share."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels.cpu import reduction
from opwire_kernels.cpu.grid import even_slices
from opwire_kernels.cpu.threads import spread
from opwire_kernels.portable.reduction import Axes, reduced_shape
from opwire_kernels.table import Array

_STRIP_SIZE = 1 << 20
_MAX_STRIPS = 64
_MAX_PARTIALS = 1 << 13


def extreme(choose: np.ufunc, x: Array, axes: Axes) -> Array:
    """The maximum or minimum, with the reduced axes kept."""
    shape, reduce = reduced_shape(x.shape, axes), partial(reduction.reduce, choose)
    if 0 not in axes:
        return by_rows(reduce, x, axes, np.empty(shape, x.dtype))
    if len(axes) == x.ndim:
        x, axes = x.reshape(-1), (0,)
    strips = _strips(x, _MAX_PARTIALS // math.prod(shape))
    partials = np.empty((len(strips), *reduced_shape(x.shape, axes)), x.dtype)
    _fill(reduce, axes, [(x[rows], out) for rows, out in zip(strips, partials, strict=True)])
    return (choose.reduce(partials) if len(strips) > 1 else partials).reshape(shape)


def by_rows(reduce: Callable[..., Any], x: Array, axis: Axes | int, out: Array) -> Array:
    """For a reduction that leaves the first axis alone. `out` has the reduced axes kept."""
    _fill(reduce, axis, [(x[rows], out[rows]) for rows in _strips(x, _MAX_STRIPS)])
    return out


def _strips(x: Array, most: int) -> list[slice]:
    return even_slices(len(x), min(x.size // _STRIP_SIZE, _MAX_STRIPS, most))


def _fill(reduce: Callable[..., Any], axis: Axes | int, pairs: list[tuple[Array, Array]]) -> None:
    def task(start: int, stop: int) -> None:
        for strip, out in pairs[start:stop]:
            reduce(strip, axis, out=out, keepdims=True)

    spread(task, len(pairs), max(_STRIP_SIZE, pairs[0][0].size))
