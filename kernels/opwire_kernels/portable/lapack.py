"""LAPACK routines for one large matrix at a time, on the host.

The obvious call for each holds the GIL, so one large matrix would stall the server. These are
built on SciPy's `getrf` and `qr`, which release the GIL, or on calls that are brief.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.table import Array, Namespace

_MOST_PRODUCTS_PER_CALL = 1 << 22
"""How many multiplications a call may do while it holds the GIL."""


def map_batch(function: Callable[..., tuple[Array, ...]], *arrays: Array) -> tuple[Array, ...]:
    """Applies a function to each matrix of a batch that is not empty, and stacks the results."""
    if max(max(array.shape[-2:]) for array in arrays) >= 2**31:
        raise MemoryError("LAPACK takes no matrix with 2^31 rows or columns")
    batch = arrays[0].shape[:-2]
    if not batch:
        return function(*arrays)
    outputs: list[Array] = []
    for at in np.ndindex(batch):
        checkpoint()
        results = function(*[array[at] for array in arrays])
        outputs = outputs or [np.empty(batch + result.shape, result.dtype) for result in results]
        for output, result in zip(outputs, results, strict=True):
            output[at] = result
    return tuple(outputs)


def lu(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The packed factors of each matrix, and the order of its rows."""
    getrf, dlaswp = _getrf(xp, a), xp.scipy_linalg.lapack.dlaswp
    rows = np.arange(a.shape[-1], dtype=float)[:, None]

    def of_one(matrix: Array) -> tuple[Array, Array]:
        packed, swaps, _ = getrf(matrix)
        return packed, dlaswp(rows, swaps)

    packed, order = map_batch(of_one, a)
    return packed, order[..., 0].astype(np.int64)


def slogdet(xp: Namespace, a: Array) -> tuple[Array, Array]:
    packed, swaps, _ = _getrf(xp, a)(a.T)
    pivots = np.diagonal(packed) * np.where(swaps == np.arange(len(a)), 1, -1)
    return np.sign(pivots).prod(), np.log(abs(pivots)).sum()


def _getrf(xp: Namespace, a: Array) -> Any:
    """`lu_factor` would warn of a singular matrix."""
    return xp.scipy_linalg.get_lapack_funcs("getrf", [a])


def solve_triangular(xp: Namespace, a: Array, b: Array, *, lower: bool) -> tuple[Array]:
    x = b.copy()
    _substitute(xp, a, x, lower)
    return (x,)


def _substitute(xp: Namespace, a: Array, x: Array, lower: bool) -> None:
    """Overwrites x with the solution, halving the system until each call is brief."""
    rows, columns = x.shape
    if rows * rows * columns <= _MOST_PRODUCTS_PER_CALL:
        # A row-major matrix is its transpose in column-major order, so solving that saves copies.
        trsm = xp.scipy_linalg.get_blas_funcs("trsm", [a])
        x[...] = trsm(1, a.T, x.T, side=1, lower=not lower).T
    elif columns > rows:
        for half in _halves(columns):
            _substitute(xp, a, x[:, half], lower)
    else:
        first, second = _halves(rows)[:: 1 if lower else -1]
        _substitute(xp, a[first, first], x[first], lower)
        x[second] -= xp.matmul(a[second, first], x[first])
        _substitute(xp, a[second, second], x[second], lower)


def _halves(length: int) -> tuple[slice, ...]:
    return slice(length // 2), slice(length // 2, None)


def qr(xp: Namespace, a: Array, *, full: bool) -> tuple[Array, Array]:
    mode = "full" if full else "economic"
    q, r = xp.scipy_linalg.qr(_column_major(a), overwrite_a=True, mode=mode, check_finite=False)
    return q, r


def singular_values(xp: Namespace, a: Array) -> tuple[Array]:
    """Reduces to the square R of QR first, since NumPy's SVD holds the GIL if it has few values."""
    tall = _column_major(a if a.shape[0] > a.shape[1] else a.T)
    floats = tall.T.view(float)
    scale = max(floats.max(), -floats.min()) or 1  # Unlike the SVD, QR may overflow.
    floats /= scale
    _, r = xp.scipy_linalg.qr(tall, overwrite_a=True, mode="raw", check_finite=False)
    return (np.linalg.svdvals(r) * scale,)


def _column_major(a: Array) -> Array:
    return np.array(a, np.promote_types(a.dtype, float), order="F")
