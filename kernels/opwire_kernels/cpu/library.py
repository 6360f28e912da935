"""The `xp` that the CPU backend gives its kernels: NumPy, with some functions made faster."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opwire_kernels.cpu import extremes, sums
from opwire_kernels.cpu.matmul import matmul
from opwire_kernels.library import Library
from opwire_kernels.portable.reduce import reduced_shape
from opwire_kernels.table import Array

# Smaller work may run on the event loop, where nothing may compile.
_WORTH_FROM = 1 << 16


class FastLibrary(Library):
    matmul = staticmethod(matmul)

    def __init__(self) -> None:
        super().__init__(np, "scipy.special")

    def sum(self, x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
        if _is_large(x) and x.dtype == np.float32 and dtype is np.float64:
            axes = _axes(x, axis)
            if layout := sums.layout_of(x.shape, axes):
                return sums.wide_sum(x, layout).reshape(reduced_shape(x.shape, axes, keepdims))
        return np.sum(x, axis, dtype, keepdims=keepdims)

    def max(self, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return _extreme(np.maximum, x, axis, keepdims)

    def min(self, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return _extreme(np.minimum, x, axis, keepdims)

    def argmax(self, x: Array, axis: int | None = None) -> Array:
        return _place(np.argmax, x, axis)

    def argmin(self, x: Array, axis: int | None = None) -> Array:
        return _place(np.argmin, x, axis)


def _extreme(choose: np.ufunc, x: Array, axis: Any, keepdims: bool) -> Array:
    if not _is_large(x):
        return choose.reduce(x, axis, keepdims=keepdims)
    axes = _axes(x, axis)
    return extremes.extreme(choose, x, axes).reshape(reduced_shape(x.shape, axes, keepdims))


def _place(find: Callable[..., Array], x: Array, axis: int | None) -> Array:
    if not (_is_large(x) and (x.ndim, axis) == (2, 1)):
        return find(x, axis)
    return extremes.by_rows(find, x, 1, np.empty((len(x), 1), np.intp))[:, 0]


def _is_large(x: Array) -> bool:
    """And laid out, since a copy has not been admitted."""
    return bool(x.size >= _WORTH_FROM and x.flags.c_contiguous and x.flags.aligned)


def _axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
