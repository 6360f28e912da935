"""NumPy's reductions of large arrays, a block at a time so that they can be cancelled.

With a short last axis, a reduction can take twenty nanoseconds for each element.
"""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu.grid import Grid
from opwire_kernels.portable.reduction import Axes, reduced_shape
from opwire_kernels.table import Array

_BLOCKS_FROM, _BLOCK = 1 << 25, 1 << 21


def reduce(
    combine: np.ufunc,
    x: Array,
    axis: Any = None,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
) -> Array:
    """Like `combine.reduce`. If `out` is given, it must have the reduced axes kept."""
    if x.size < _BLOCKS_FROM:
        return combine.reduce(x, axis, dtype, out, keepdims=keepdims)
    axes = axes_of(x, axis)
    for block in Grid(x.shape, _BLOCK):
        checkpoint()
        part = combine.reduce(x[block], axes, dtype, keepdims=True)
        out = np.empty(reduced_shape(x.shape, axes), part.dtype) if out is None else out
        totals = out[tuple([slice(None) if k in axes else cut for k, cut in enumerate(block)])]
        if any(cut.start for k, cut in enumerate(block) if k in axes):
            combine(totals, part, out=totals)
        else:
            totals[...] = part
    return out.reshape(reduced_shape(x.shape, axes, keepdims))


def axes_of(x: Array, axis: Any) -> Axes:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
