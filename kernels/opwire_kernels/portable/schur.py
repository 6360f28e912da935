"""The real Schur form of one matrix, on the host, and Sylvester's equation for such matrices."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.table import Array, Namespace

# LAPACK's solver holds the GIL and makes no use of the cache, so larger problems are halved.
_LONGEST_SIDE = 64
_WORKSPACE_PER_ROW = 256


def schur(a: Array) -> tuple[Array, Array]:
    """T and an orthogonal Z for which Z @ T @ Z.T is a.

    T is upper triangular, but for a block of two by two for each pair of complex eigenvalues.
    """
    t, work = np.array(a, float, order="F"), np.empty(_WORKSPACE_PER_ROW * len(a))
    z, real, imaginary = np.empty_like(t), np.empty(len(a)), np.empty(len(a))
    n, room, selected, failed = (np.array(k, np.intc) for k in (len(a), work.size, 0, 0))
    args = b"V", b"N", None, n, t, n, selected, real, imaginary, z, n, work, room, None, failed
    _dgees()(*[arg.ctypes.data if isinstance(arg, np.ndarray) else arg for arg in args])
    return (np.eye(len(a)), np.full_like(t, np.nan)) if failed else (t, z)


@cache
def _dgees() -> Callable[..., None]:
    """SciPy's own call holds the GIL, which would stall the server. One through ctypes does not."""
    capsule = import_module("scipy.linalg.cython_lapack").__pyx_capi__["dgees"]
    python = ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", python))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", python)
    )
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 15)(address_of(capsule, name_of(capsule)))


def middle(t: Array) -> int:
    """Where to halve a matrix in Schur form without splitting a 2 by 2 block."""
    k = len(t) // 2
    return k + bool(t[k, k - 1])


def is_block(t: Array) -> bool:
    """Whether a matrix in Schur form is one real eigenvalue, or one complex pair."""
    return len(t) == 1 or bool(len(t) == 2 and t[1, 0])


def eigenvalue_sizes(t: Array) -> Array:
    sizes = abs(t.diagonal())
    for k in np.flatnonzero(t.diagonal(-1)):
        sizes[k : k + 2] = np.hypot(t[k, k], np.sqrt(abs(t[k, k + 1])) * np.sqrt(abs(t[k + 1, k])))
    return sizes


def _has_a_zero_sum(a: Array, b: Array) -> bool:
    return not (eigenvalue_sizes(a).all() or eigenvalue_sizes(b).all())


def sylvester(xp: Namespace, a: Array, b: Array, c: Array) -> tuple[Array, bool]:
    """The x in a @ x + x @ b = c, where a and b are in Schur form, and whether it is unique."""
    checkpoint()
    if max(c.shape) <= _LONGEST_SIDE:
        x, scale, is_singular = xp.scipy_linalg.lapack.dtrsyl(a, b, c)
        if not is_singular or (is_block(a) and is_block(b)) or _has_a_zero_sum(a, b):
            return x / scale, not is_singular
        # Beside the largest entry, LAPACK mistook a sum of eigenvalues for 0. Retry in halves.
    if is_block(b) or (len(a) > len(b) and not is_block(a)):
        k = middle(a)
        low, is_unique = sylvester(xp, a[k:, k:], b, c[k:])
        high, is_also_unique = sylvester(xp, a[:k, :k], b, c[:k] - a[:k, k:] @ low)
        return np.vstack([high, low]), is_unique and is_also_unique
    k = middle(b)
    left, is_unique = sylvester(xp, a, b[:k, :k], c[:, :k])
    right, is_also_unique = sylvester(xp, a, b[k:, k:], c[:, k:] - left @ b[:k, k:])
    return np.hstack([left, right]), is_unique and is_also_unique
