"""The `xp` that the CPU backend gives its kernels: NumPy, with some functions made faster."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import isolation
from opwire_kernels.codegen.formulas import extreme
from opwire_kernels.cpu import sums
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.copying import copied, copy_into
from opwire_kernels.cpu.fourier import Transforms
from opwire_kernels.cpu.matmul import matmul
from opwire_kernels.cpu.reduction import axes_of, reduce
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import is_dense
from opwire_kernels.library import Library
from opwire_kernels.portable.reduction import reduced_shape
from opwire_kernels.table import Array

# A sort with this many comparisons can take a second, and NumPy cannot be cancelled in it.
_LONG_SORT = 1 << 26
# Nor can a copy be cancelled, and a transposed view may cost a cache miss for each element.
_LONG_COPY = 1 << 22
_SHARED_SEARCH = 1 << 21


class FastLibrary(Library):
    matmul = staticmethod(matmul)
    fft = Transforms
    has_one_blas_thread = True
    prod = staticmethod(partial(reduce, np.multiply))
    all = staticmethod(partial(reduce, np.logical_and, dtype=bool))
    any = staticmethod(partial(reduce, np.logical_or, dtype=bool))

    def __init__(self) -> None:
        super().__init__(np, "scipy.special")

    def sum(self, x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
        is_wide = dtype is np.float64 and x.dtype == np.float32 and direct.is_worthwhile(x.size)
        if is_wide and sums.suits(axes := axes_of(x, axis), x):
            return sums.total(x, axes).reshape(reduced_shape(x.shape, axes, keepdims))
        return reduce(np.add, x, axis, dtype, keepdims=keepdims)

    def max(self, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return _extreme(np.maximum, x, axis, keepdims)

    def min(self, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        return _extreme(np.minimum, x, axis, keepdims)

    def argmax(self, x: Array, axis: int | None = None) -> Array:
        return _arg_extreme(np.argmax, x, axis)

    def argmin(self, x: Array, axis: int | None = None) -> Array:
        return _arg_extreme(np.argmin, x, axis)

    def copyto(self, out: Array, x: Array, **options: Any) -> None:
        (partial(np.copyto, **options) if options else copy_into)(out, x)

    def copy(self, x: Array, order: Any = "K") -> Array:
        return copied(x) if order == "C" else np.copy(x, order)

    def reshape(self, x: Array, shape: tuple[int, ...], order: Any = "C") -> Array:
        if x.size < _LONG_COPY:
            return x.reshape(shape, order=order)
        with suppress(ValueError):  # No view has that shape.
            return x.reshape(shape, order=order, copy=False)
        contiguous = copied(x) if order == "C" else copied(x.T).T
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
    is_large = direct.is_worthwhile(x.size) and x.dtype in (np.float32, np.float64)
    if not (is_large and sums.suits(axes := axes_of(x, axis), x)):
        return reduce(choose, x, axis, keepdims=keepdims)
    (result,), _ = direct.evaluate(extreme, [x], axes, count=None, largest=choose is np.maximum)
    return result.reshape(reduced_shape(x.shape, axes, keepdims))


def _arg_extreme(find: Callable[..., Array], x: Array, axis: int | None) -> Array:
    if x.size < _SHARED_SEARCH or (x.ndim, axis) != (2, 1) or not is_dense(x):
        return find(x, axis)
    places = np.empty(len(x), np.intp)
    spread(partial(_search_rows, find, x, places), len(x), max(x.shape[1] // 4, 1))
    return places


def _search_rows(find: Callable[..., Array], x: Array, out: Array, start: int, stop: int) -> None:
    find(x[start:stop], 1, out=out[start:stop])
