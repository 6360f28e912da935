"""What we use of `cupy.linalg` and `cupyx.scipy.linalg`.

CuPy never reads the status that its libraries report, so nothing here raises for a bad matrix. It
gives whatever is least helpful among the results that cuSOLVER and cuBLAS allow themselves.
"""

import inspect
from types import SimpleNamespace

import cupy
import numpy as np
import scipy.linalg

from tests.cuda.stand_in.arrays import DeviceArray, on_device


def solve(a, b):
    """Unlike NumPy's, it does not broadcast. It divides by a pivot of zero."""
    _check_system(a, b)
    x = np.empty_like(b)
    for at in np.ndindex(a.shape[:-2]):
        order, lower, upper = scipy.linalg.lu(a[at], p_indices=True)
        y = _substitute(lower, b[at][np.argsort(order)], lower=True)
        x[at] = _substitute(upper, y, lower=False)
    return x


def solve_triangular(a, b, *, lower=False):
    _check_system(a, b)
    return _substitute(a, b, lower)


def cholesky(a):
    """It stops at a pivot that is not positive, which may leave plausible numbers behind."""
    factor = np.tril(a)
    for at in np.ndindex(a.shape[:-2]):
        potrf = scipy.linalg.get_lapack_funcs("potrf", [a])
        found, failed_at = potrf(a[at], lower=True)
        done = failed_at - 1 if failed_at else None
        factor[at][:, :done] = found[:, :done]
    return factor


def slogdet(a):
    return tuple(np.linalg.slogdet(a))


def qr(a, mode="reduced"):
    q, r = np.linalg.qr(a, mode)
    signs = _other_signs(r.shape[-2], a)
    return q * signs, r * signs[:, None]


def svd(a, full_matrices=True, compute_uv=True):
    if not compute_uv:
        return np.linalg.svd(a, compute_uv=False)
    u, s, vt = np.linalg.svd(a, full_matrices)
    return u * _other_signs(u.shape[-1], a), s, vt * _other_signs(vt.shape[-2], a)[:, None]


def eigh(a):
    values, vectors = np.linalg.eigh(a)
    return values, vectors * _other_signs(a.shape[-1], a)


def eigvalsh(a):
    return np.linalg.eigvalsh(a)


def _other_signs(count, a):
    """Nothing promises the signs that LAPACK happens to give."""
    return np.resize(np.array([-1, 1], a.dtype), count)


def _check_system(a, b):
    if a.shape[-1] != a.shape[-2] or a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have the shape (..., M, M) and b the shape (..., M, K)")


def _substitute(a, b, lower):
    x, n = b.copy(), a.shape[-1]
    for k in range(n) if lower else reversed(range(n)):
        rest = slice(k + 1, n) if lower else slice(k)
        x[..., k, :] /= a[..., k, k, None]
        x[..., rest, :] -= a[..., rest, k, None] * x[..., k, None, :]
    return x


def _like(real, model, *, needs_finite=True):
    def call(*args, **kwargs):
        given = inspect.signature(real).bind(*args, **kwargs).arguments
        for name in given.keys() & {"a", "b"}:
            if not isinstance(given[name], DeviceArray) or given[name].dtype.char not in "fdFD":
                raise TypeError(f"{name}: expected a device array of a dtype that cuSOLVER takes")
        if needs_finite and not np.isfinite(given["a"].get()).all():
            raise ValueError("what cuSOLVER makes of a matrix that is not finite is undefined")
        return on_device(model, *args, **kwargs)

    return call


LINALG = SimpleNamespace(
    **{
        model.__name__: _like(getattr(cupy.linalg, model.__name__), model)
        for model in (cholesky, eigh, eigvalsh, qr, slogdet, solve, svd)
    }
)
# The real module cannot be imported without cuBLAS, so the model's own signature has to serve.
SCIPY_LINALG = SimpleNamespace(
    solve_triangular=_like(solve_triangular, solve_triangular, needs_finite=False)
)
