"""The `xp` that the CPU backend gives its kernels: NumPy, with some functions made faster."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import isolation
from opwire_kernels.cpu import extremes, sums
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.grid import copied
from opwire_kernels.cpu.matmul import matmul
from opwire_kernels.cpu.reduction import axes_of, reduce
from opwire_kernels.cpu.views import is_dense
from opwire_kernels.library import Library
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array

# A sort with this many comparisons can take a second, and NumPy cannot be cancelled in it.
_LONG_SORT = 1 << 26
# Nor can a copy be cancelled, and a transposed view may cost a cache miss for each element.
_LONG_COPY = 1 << 22


class FastLibrary(Library):
    matmul = staticmethod(matmul)
    has_one_blas_thread = True
    prod = staticmethod(partial(reduce, np.multiply))
    all = staticmethod(partial(reduce, np.logical_and, dtype=bool))
    any = staticmethod(partial(reduce, np.logical_or, dtype=bool))

    def __init__(self) -> None:
        super().__init__(np, "scipy.special")

    def sum(self, x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
        if _is_large(x) and x.dtype == np.float32 and dtype is np.float64:
            axes = axes_of(x, axis)
            if layout := sums.layout_of(x.shape, axes):
                return sums.wide_sum(x, layout).reshape(reduced_shape(x.shape, axes, keepdims))
        return reduce(np.add, x, axis, dtype, keepdims=keepdims)

    def max(self, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return _extreme(np.maximum, x, axis, keepdims)

    def min(self, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return _extreme(np.minimum, x, axis, keepdims)

    def argmax(self, x: Array, axis: int | None = None) -> Array:
        return _arg_extreme(np.argmax, x, axis)

    def argmin(self, x: Array, axis: int | None = None) -> Array:
        return _arg_extreme(np.argmin, x, axis)

    def reshape(self, x: Array, shape: tuple[int, ...], order: Any = "C") -> Array:
        if x.size < _LONG_COPY:
            return x.reshape(shape, order=order)
        with suppress(ValueError):  # No view has that shape.
            return x.reshape(shape, order=order, copy=False)
        contiguous = copied(x, x.dtype) if order == "C" else copied(x.T, x.dtype).T
        return contiguous.reshape(shape, order=order)

    def argsort(self, x: Array, axis: int = -1, **options: Any) -> Array:
        """NumPy sorts 16-bit integers in linear time, however long their lines are."""
        line = x.shape[axis] if x.itemsize > 2 else 1
        return _sorting(np.argsort, x.size, line)(x, axis, **options)

    def unique(self, x: Array, **options: Any) -> Any:
        return _sorting(np.unique, x.size, x.size)(x, **options)

    def isin(self, x: Array, y: Array, **options: Any) -> Array:
        return _sorting(np.isin, x.size + y.size, x.size + y.size)(x, y, **options)


def _sorting(function: Callable[..., Any], size: int, line: int) -> Callable[..., Any]:
    """The function, run in a child process if sorting `size` elements in such lines is slow."""
    is_long = isolation.is_wanted and size * line.bit_length() >= _LONG_SORT
    return partial(isolation.isolated, function) if is_long else function


def _extreme(choose: np.ufunc, x: Array, axis: Any, keepdims: bool) -> Array:
    if not _is_large(x):
        return reduce(choose, x, axis, keepdims=keepdims)
    axes = axes_of(x, axis)
    return extremes.extreme(choose, x, axes).reshape(reduced_shape(x.shape, axes, keepdims))


def _arg_extreme(find: Callable[..., Array], x: Array, axis: int | None) -> Array:
    if not (_is_large(x) and (x.ndim, axis) == (2, 1)):
        return find(x, axis)
    return extremes.by_rows(find, x, 1, np.empty((len(x), 1), np.intp))[:, 0]


def _is_large(x: Array) -> bool:
    """Large and dense. The memory for a copy has not been reserved."""
    return x.size >= WORTH_FROM and is_dense(x)
