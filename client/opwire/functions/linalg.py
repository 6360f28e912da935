"""The standard's linear algebra extension, with NumPy's `lstsq`, `norm` and `cond`.

Each matrix of a stack is treated by itself. One that holds a NaN or an infinity gives NaN.
"""

import math
import operator
from typing import Any, Literal, NamedTuple

from opwire.core.dtypes import float_limits, is_float, is_half, real_dtype
from opwire.core.errors import LinAlgError, mismatch
from opwire.functions import products
from opwire.functions.elementwise import abs as absolute
from opwire.functions.elementwise import isfinite, isnan
from opwire.functions.norms import Order, matrix_norm, norm, vector_norm
from opwire.functions.products import cross, matmul, matrix_transpose, tensordot, vecdot
from opwire.functions.promotion import floating
from opwire.ir import Value, constant
from opwire.ir.rules import check_ndim
from opwire.primitives import determinant, factorization, solving, spectral
from opwire.primitives.casting import widened
from opwire.primitives.checks import after, check_matrices
from opwire.primitives.comparison import where
from opwire.primitives.complex_parts import from_parts
from opwire.primitives.diagonal import eye_like, tril, triu
from opwire.primitives.norm import norm_and_scale
from opwire.primitives.reduction import reduce_all, reduce_any
from opwire.primitives.shape import stop_gradient
from opwire.primitives.solving import conjugate_transpose

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

_MATRIX = (-2, -1)


class EigResult(NamedTuple):
    eigenvalues: Value
    eigenvectors: Value


class LstsqResult(NamedTuple):
    solution: Value
    residuals: Value
    rank: Value
    singular_values: Value


class QRResult(NamedTuple):
    Q: Value
    R: Value


class SlogdetResult(NamedTuple):
    sign: Value
    logabsdet: Value


class SVDResult(NamedTuple):
    U: Value
    S: Value
    Vh: Value


def diagonal(x: Value, /, *, offset: int = 0) -> Value:
    """A diagonal of each matrix. A positive offset is above the main one."""
    return products.diagonal(x, offset, *_MATRIX)


def trace(x: Value, /, *, offset: int = 0, dtype: Any = None) -> Value:
    """The sum along a diagonal of each matrix."""
    return products.trace(x, offset, *_MATRIX, dtype)


def outer(x1: Value, x2: Value, /) -> Value:
    """The matrix of each element of one vector times each element of another."""
    check_ndim("x1", x1, 1, 1)
    check_ndim("x2", x2, 1, 1)
    return products.outer(x1, x2)


def cholesky(x: Value, /, *, upper: bool = False) -> Value:
    """The lower triangular L for which L @ conj(L).mT is x. It reads only that triangle of x."""
    if upper:
        return cholesky(_square(x).mT).mT
    x = _from_lower(x)
    return _checked(factorization.cholesky(x), "positive_definite", x)


def qr(x: Value, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Q with orthonormal columns, and an upper triangular R with no negative on its diagonal."""
    if mode not in ("reduced", "complete"):
        raise mismatch("'reduced' or 'complete'", mode).within("mode")
    return QRResult(*factorization.qr.outputs(_matrices(x), full_matrices=mode == "complete"))


def svd(x: Value, /, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Value:
    """The singular value decomposition. The largest entry in each column of U is positive."""
    if not compute_uv:
        return svdvals(x)
    s, u, v = spectral.svd.outputs(_matrices(x), full_uv=bool(full_matrices))
    return SVDResult(u, s, conjugate_transpose(v))


def svdvals(x: Value, /) -> Value:
    """The singular values, largest first."""
    return spectral.svd(_matrices(x), compute_uv=False)


def eig(x: Value, /) -> EigResult:
    """The eigenvalues, and the eigenvectors as columns of length 1. Both are always complex."""
    pairs = spectral.eig.outputs(widened(_square(x)))
    return EigResult(*[from_parts(pair[..., 0], pair[..., 1]) for pair in pairs])


def eigvals(x: Value, /) -> Value:
    """The eigenvalues, which are always complex."""
    return eig(x).eigenvalues


def eigh(x: Value, /) -> EigResult:
    """The eigenvalues, least first, and vectors of a Hermitian matrix, from its lower triangle."""
    return EigResult(*spectral.eigh.outputs(_from_lower(x)))


def eigvalsh(x: Value, /) -> Value:
    """The eigenvalues of a Hermitian matrix, least first, from its lower triangle."""
    return spectral.eigh(_from_lower(x), compute_v=False)


def det(x: Value, /) -> Value:
    """The determinant."""
    return determinant.matrix_determinant(_square(x))


def slogdet(x: Value, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its absolute value."""
    return SlogdetResult(*determinant.slogdet.outputs(_square(x)))


def inv(x: Value, /) -> Value:
    """The inverse."""
    x = _square(x)
    return _checked(solving.matrix_inverse(x), "invertible", x)


def solve(x1: Value, x2: Value, /) -> Value:
    """The x for which x1 @ x is x2, which is one vector or a stack of matrices."""
    a, b = floating(_square(x1), x2)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    return _checked(solving.solve(a, b), "invertible", a, b)


def matrix_power(x: Value, n: int, /) -> Value:
    """Each matrix to a whole power. For a negative one, its inverse is raised."""
    _square(x)
    if not (n := operator.index(n)):
        return eye_like(x)
    base = result = inv(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, base) if bit == "1" else result
    return result


def matrix_rank(x: Value, /, *, rtol: float | Value | None = None) -> Value:
    """How many singular values exceed rtol times the largest. rtol is by default max(M, N) eps."""
    x = _matrices(x)
    return _rank(x, _significant(x, svdvals(_rescaled(x)[0]), rtol))


def pinv(x: Value, /, *, rtol: float | Value | None = None) -> Value:
    """The pseudo-inverse, in which the singular values that `matrix_rank` leaves out count as 0."""
    x = _matrices(x)
    left, right, _, _ = _pseudo_inverse(x, rtol)
    return (left @ right).astype(x.dtype)


def lstsq(a: Value, b: Value, /, rcond: float | None = None) -> LstsqResult:
    """The shortest x that minimizes |a @ x - b|, the squared residuals, a's rank and its values."""
    a, b = floating(_matrices(a), b)
    check_ndim("b", b, 1)
    columns = widened(b[:, None] if b.ndim == 1 else b)
    if columns.shape[-2] != a.shape[-2]:
        raise LinAlgError(f"b: expected as many rows as a has, {a.shape[-2]}, got {list(b.shape)}")
    real, eps = real_dtype(a.dtype), float(float_limits(a.dtype).eps)
    left, right, s, kept = _pseudo_inverse(a, eps if rcond and rcond < 0 else rcond)
    x = left @ (right @ columns)
    residuals = vector_norm(widened(a) @ x - columns, axis=-2) ** 2
    if (a.shape[-2] or 0) <= (a.shape[-1] or 0):
        residuals = residuals[..., :0]
    x = (x[..., 0] if b.ndim == 1 else x).astype(a.dtype)
    return LstsqResult(x, residuals.astype(real), _rank(a, kept), s.astype(real))


def cond(x: Value, /, p: Order = None) -> Value:
    """The condition number in a matrix norm, by default that of order 2. It is inf if singular."""
    x = _matrices(x) if p in (None, 2, -2) else _square(x)
    if 0 in x.shape[-2:]:
        raise LinAlgError(f"x: expected matrices that are not empty, got {list(x.shape)}")
    scaled, _ = _rescaled(x)
    if p in (None, 2, -2):
        s = svdvals(scaled)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        ratio = matrix_norm(scaled, ord=p) * matrix_norm(solving.matrix_inverse(scaled), ord=p)
    return where(isnan(ratio) & _is_finite(x), math.inf, ratio).astype(real_dtype(x.dtype))


def _matrices(x: Value) -> Value:
    if x.ndim < 2:
        raise LinAlgError(f"expected a matrix or a stack of them, got shape {list(x.shape)}")
    return floating(x)[0]


def _square(x: Value) -> Value:
    if x.ndim >= 2 and x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"expected square matrices, got shape {list(x.shape)}")
    return _matrices(x)


def _from_lower(x: Value) -> Value:
    """The Hermitian matrices that have the lower triangles of x."""
    x = _square(x)
    return tril(x) + triu(conjugate_transpose(x), diag=1)


def _is_finite(x: Value) -> Value:
    return reduce_all(isfinite(x), axis=_MATRIX)


def _checked(result: Value, quality: str, *inputs: Value) -> Value:
    """The result, or a LinAlgError. The kernels report a matrix that they cannot factor by NaN."""
    holds = ~reduce_any(isnan(result), axis=_MATRIX)
    for x in inputs:
        holds |= ~_is_finite(x)
    return after(result, [check_matrices(holds, quality=quality)])


def _rescaled(x: Value) -> tuple[Value, Value]:
    """x over a power of two that keeps its singular values in range, and that power."""
    x = widened(x)
    _, scale = norm_and_scale(stop_gradient(x if is_float(x.dtype) else absolute(x)), _MATRIX)
    return x / scale, scale


def _significant(x: Value, s: Value, rtol: float | Value | None) -> Value:
    """Which of the singular values of x do not count as 0."""
    if rtol is None:
        side = max(n or 0 for n in x.shape[-2:])
        # A half type is factored more precisely than it was rounded, and side * eps may exceed 1.
        rtol = (side**0.5 if is_half(x.dtype) else side) * float(float_limits(x.dtype).eps)
    ratio = rtol.astype(s.dtype)[..., None] if isinstance(rtol, Value) else constant(rtol, s.dtype)
    return s > ratio * s[..., :1]


def _rank(x: Value, is_significant: Value) -> Value:
    """An integer cannot be NaN, so a matrix that is not finite is an error."""
    return after(is_significant.sum(-1), [check_matrices(_is_finite(x), quality="finite")])


def _pseudo_inverse(x: Value, rtol: float | Value | None) -> tuple[Value, Value, Value, Value]:
    """Two factors of the pseudo-inverse, the singular values, and which of those count."""
    scaled, scale = _rescaled(x)
    s, u, v = spectral.svd.outputs(scaled)
    kept = _significant(x, s, rtol)
    weights = where(kept, 1 / where(kept, s, 1), 0)[..., None, :]
    return v * (weights / scale), conjugate_transpose(u), s * scale[..., 0], kept
