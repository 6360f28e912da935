"""LAPACK on one matrix at a time, on the host.

The wrappers that NumPy and SciPy have for these routines hold the GIL, always or when the result is
small, so one large matrix would stall the server. A call through ctypes lets go of it.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from opwire_kernels.table import Array

_BLOCK = 64
"""Workspace for each row or column, which is enough for the blocked algorithms."""


def each(function: Callable[..., tuple[Array, ...]], *arrays: Array) -> tuple[Array, ...]:
    """A function's results for each matrix of a batch that is not empty."""
    batch = arrays[0].shape[:-2]
    if not batch:
        return function(*arrays)
    outputs: list[Array] = []
    for at in np.ndindex(batch):
        results = function(*[array[at] for array in arrays])
        outputs = outputs or [np.empty(batch + result.shape, result.dtype) for result in results]
        for output, result in zip(outputs, results, strict=True):
            output[at] = result
    return tuple(outputs)


def lu(a: Array) -> tuple[Array, Array]:
    """The packed factors, and the order of rows."""
    packed, swaps = _eliminated(a)
    order = np.arange(len(a), dtype=float)
    _call("dlaswp", 1, order, len(a), 1, len(a), swaps, 1)
    return packed, order.astype(np.int64)


def slogdet(a: Array) -> tuple[Array, Array]:
    packed, swaps = _eliminated(a.T)
    pivots = np.diagonal(packed) * np.where(swaps == np.arange(1, len(a) + 1), 1, -1)
    return np.sign(pivots).prod(), np.log(abs(pivots)).sum()


def _eliminated(a: Array) -> tuple[Array, Array]:
    packed, swaps, n = np.array(a, order="F"), np.empty(len(a), np.intc), len(a)
    _succeeds(_typed("getrf", a), n, n, packed, n, swaps)
    return packed, swaps


def solve_triangular(a: Array, b: Array, *, lower: bool) -> tuple[Array]:
    x, n = np.array(b, order="F"), len(a)
    flip = not a.flags.f_contiguous  # Rows in order are the columns of the transpose.
    stored = np.asfortranarray(a.T if flip else a)
    layout = b"L" if lower != flip else b"U", b"T" if flip else b"N", b"N"
    if not _succeeds(_typed("trtrs", a), *layout, n, x.shape[1], stored, n, x, n):
        x.fill(np.nan)
    return (x,)


def qr(a: Array, *, inner: int) -> tuple[Array, Array]:
    """Q has `inner` columns."""
    rows, columns = a.shape
    both, scales = np.empty((rows, max(columns, inner)), order="F"), np.empty(min(a.shape))
    both[:, :columns] = a
    work = np.empty(both.shape[1] * min(_BLOCK, rows))
    _succeeds("dgeqrf", rows, columns, both, rows, scales, work, work.size)
    r = np.triu(both[:inner, :columns])
    _succeeds("dorgqr", rows, inner, scales.size, both, rows, scales, work, work.size)
    return both[:, :inner], r


def singular_values(a: Array) -> tuple[Array]:
    tall = np.array(a if a.shape[0] > a.shape[1] else a.T, float, order="F")
    rows, columns = tall.shape
    s, work = np.empty(columns), np.empty(rows + 2 * _BLOCK * columns)
    no_vectors = None, 1, None, 1
    if not _succeeds(
        "dgesvd", b"N", b"N", rows, columns, tall, rows, s, *no_vectors, work, work.size
    ):
        s.fill(np.nan)
    return (s,)


def schur(a: Array) -> tuple[Array, Array]:
    """T and an orthogonal Z for which Z @ T @ Z.T is a.

    T is upper triangular, but for a block of two by two for each pair of complex eigenvalues.
    """
    t, n = np.array(a, float, order="F"), len(a)
    z, work = np.empty_like(t), np.empty(4 * _BLOCK * n)
    unread = np.empty(1, np.intc), np.empty(n), np.empty(n)
    if not _succeeds("dgees", b"V", b"N", None, n, t, n, *unread, z, n, work, work.size, None):
        t, z = np.eye(n), np.full((n, n), np.nan)
    return t, z


def sylvester(a: Array, b: Array, c: Array) -> tuple[Array, bool]:
    """The x in a @ x + x @ b = c, where a and b are as `schur` gives, and whether it is unique."""
    x, scale = np.array(c, float, order="F"), np.empty(())
    a, b, (m, n) = np.asfortranarray(a), np.asfortranarray(b), c.shape
    is_unique = _succeeds("dtrsyl", b"N", b"N", 1, m, n, a, m, b, n, x, m, scale)
    return x / scale, is_unique


def _typed(name: str, a: Array) -> str:
    return ("s" if a.dtype == np.float32 else "d") + name


def _succeeds(name: str, *args: Any) -> bool:
    """Call a routine whose last parameter is `info`."""
    info = np.zeros((), np.intc)
    _call(name, *args, info)
    return not info


def _call(name: str, *args: Any) -> None:
    _routine(name, len(args))(*map(_by_reference, args))


def _by_reference(arg: Any) -> Any:
    if isinstance(arg, int):
        if arg >= 2**31:
            raise MemoryError("LAPACK takes no matrix with 2^31 rows or columns")
        return ctypes.byref(ctypes.c_int(arg))
    return arg.ctypes.data if isinstance(arg, np.ndarray) else arg


@cache
def _routine(name: str, count: int) -> Callable[..., None]:
    capsule = import_module("scipy.linalg.cython_lapack").__pyx_capi__[name]
    python = ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", python))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", python)
    )
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address_of(capsule, name_of(capsule)))
