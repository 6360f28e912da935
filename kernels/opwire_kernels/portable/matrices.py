"""Linear algebra that behaves alike on NumPy and CuPy, for non-empty batches of finite matrices.

A matrix that is singular, or not positive definite, gives values that are not finite. NumPy's
public `solve` and `cholesky` would raise for the whole batch without naming the matrix, so on the
host this calls the two gufuncs behind them, in float64 as they do.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.errors import BadMatrixError
from opwire_kernels.portable import lapack
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, F, Namespace

_GUFUNCS: Namespace = import_module("numpy.linalg._umath_linalg")
CUBIC = 64
"""The cost of a factorization, which keeps all but the smallest off the event loop."""

# From this many elements on, a matrix's arithmetic outweighs a round of a Python loop.
_LOOP_FROM = 2048
# The overhead for each element, in flops. It is most of a small matrix's time.
_FLOPS_PER_ELEMENT = 1000
# Past these sizes, CuPy's solve and SVD loop over the batch. Its QR always does.
_BATCHED_SOLVE_SIDE, _BATCHED_SVD_SIDE = 256, 32
_MATRICES_PER_CALL, _ELEMENTS_PER_CALL = 128, 1 << 19


def factoring_flops(shape: tuple[int, ...], weight: int, full: bool = False) -> int:
    """A square matrix takes `weight` times n^3. `full` adds the work of a square basis."""
    least, most = sorted(shape[-2:])
    basis = 4 * most if full and most > least else 0
    elements = math.prod(shape[:-2]) * most * (weight * least + basis)
    return elements * (least + _FLOPS_PER_ELEMENT)


def parts(x: Array) -> int:
    """How many real numbers each element has. Memory grows with that, and work with its square."""
    return 2 if x.dtype.kind == "c" else 1


def widened(x: Array) -> Array:
    """As float64 or complex128."""
    return x.astype(np.promote_types(x.dtype, float), copy=False)


def factoring(name: str, *, copies: int, weight: int, **traits: Any) -> Callable[[F], F]:
    """Registers a kernel that factors its first input, and holds `copies` of each, widened."""
    return kernel(
        name,
        scratch=lambda *inputs, **_: 8 * copies * sum(x.size * parts(x) for x in inputs),
        flops=lambda x, *_, **__: factoring_flops(x.shape, weight) * parts(x) ** 2,
        cost=CUBIC,
        **traits,
    )


def finite_or_identity(xp: Namespace, x: Array) -> tuple[Array, Array]:
    """x with the identity in place of each matrix that is not finite, and which ones were kept.

    Given a NaN or an infinity, libraries disagree with each other, and some never return.
    """
    if xp.isfinite(x).all():
        return x, np.True_
    is_finite = xp.isfinite(x).all(axis=(-2, -1))
    return xp.where(is_finite[..., None, None], x, xp.eye(*x.shape[-2:], dtype=x.dtype)), is_finite


def nan_unless(xp: Namespace, result: Array, is_valid: Array) -> Array:
    """The result with NaN wherever a mask over its leading axes is false."""
    if is_valid.all() if is_valid.ndim else is_valid:
        return result
    trailing = (1,) * (result.ndim - is_valid.ndim)
    return xp.where(is_valid.reshape(is_valid.shape + trailing), result, xp.nan)


def transposed(xp: Namespace, x: Array) -> Array:
    return xp.swapaxes(x, -1, -2)


def conjugated(x: Array) -> Array:
    return x.conj() if x.dtype.kind == "c" else x


def hermitian_part(xp: Namespace, x: Array) -> Array:
    half = 0.5 * x
    return half + conjugated(transposed(xp, half))


def solve(xp: Namespace, a: Array, b: Array) -> Array:
    if isinstance(a, np.ndarray):
        signature = "DD->D" if a.dtype.kind == "c" else "dd->d"
        return _GUFUNCS.solve(a, b, signature=signature).astype(a.dtype, copy=False)
    arrays = _broadcast_batches(xp, a, b)
    return _in_chunks(xp, lambda a, b: (xp.linalg.solve(a, b),), _BATCHED_SOLVE_SIDE, *arrays)[0]


def solve_triangular(xp: Namespace, a: Array, b: Array, *, lower: bool) -> Array:
    """The other triangle is not read."""
    if not isinstance(a, np.ndarray):
        return xp.scipy_linalg.solve_triangular(*_broadcast_batches(xp, a, b), lower=lower)
    if _is_large(a):
        solve_one = partial(lapack.solve_triangular, xp, lower=lower)
        return lapack.map_batch(solve_one, *_broadcast_batches(xp, a, b))[0]
    # LU leaves an upper triangle unchanged, and reversing both axes makes a lower triangle upper.
    step = -1 if lower else 1
    return solve(xp, np.triu(a[..., ::step, ::step]), b[..., ::step, :])[..., ::step, :]


def slogdet(xp: Namespace, a: Array) -> tuple[Array, ...]:
    """The sign and log determinant, widened, since a determinant is computed from them."""
    a = widened(a)
    if _is_large(a):
        return lapack.map_batch(partial(lapack.slogdet, xp), a)
    return tuple(xp.linalg.slogdet(a))


def cholesky(xp: Namespace, a: Array) -> Array:
    if isinstance(a, np.ndarray):
        return _GUFUNCS.cholesky_lo(a, signature="D->D" if a.dtype.kind == "c" else "d->d")
    # cuSOLVER stops at a bad pivot and CuPy does not report it, so check the diagonal of L L^T.
    factor, limits = xp.linalg.cholesky(a), np.finfo(a.dtype)
    wanted = xp.diagonal(a, 0, -2, -1).real
    error = abs(xp.square(abs(factor)).sum(axis=-1) - wanted)
    is_close = error <= 4 * (a.shape[-1] + 2) * (limits.eps * wanted + limits.tiny)
    is_positive = xp.diagonal(factor, 0, -2, -1).real > 0
    return nan_unless(xp, factor, (is_close & is_positive).all(axis=-1))


def qr(xp: Namespace, a: Array, *, full: bool) -> tuple[Array, ...]:
    if _is_large(a):
        return lapack.map_batch(partial(lapack.qr, xp, full=full), a)
    return _in_chunks(xp, lambda a: xp.linalg.qr(a, "complete" if full else "reduced"), 0, a)


@contextmanager
def convergence_errors() -> Iterator[None]:
    """Reports an iterative routine's failure to converge, which is rare on a finite matrix."""
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise BadMatrixError(f"expected matrices that can be factored: {error}") from None


def singular_values(xp: Namespace, a: Array) -> Array:
    with convergence_errors():
        if _is_large(a) and a.shape[-2] != a.shape[-1]:
            return lapack.map_batch(partial(lapack.singular_values, xp), a)[0]
        return _in_chunks(xp, lambda a: (xp.linalg.svd(a, False, False),), _BATCHED_SVD_SIDE, a)[0]


def svd(xp: Namespace, a: Array, *, full: bool = False) -> tuple[Array, ...]:
    """u, s and v's conjugate transpose."""
    with convergence_errors():
        return _in_chunks(xp, lambda a: xp.linalg.svd(a, full), _BATCHED_SVD_SIDE, a)


def eigh(xp: Namespace, a: Array, *, vectors: bool) -> tuple[Array, ...]:
    routine = xp.linalg.eigh if vectors else lambda a: (xp.linalg.eigvalsh(a),)
    with convergence_errors():
        return _in_chunks(xp, routine, _BATCHED_SVD_SIDE, a)


def _in_chunks(
    xp: Namespace, function: Callable[..., tuple[Array, ...]], batched_side: int, *arrays: Array
) -> tuple[Array, ...]:
    """CuPy's loop over a batch cannot be cancelled, so it is given a few matrices at a time."""
    *batch, rows, columns = arrays[0].shape
    count = math.prod(batch)
    step = max(min(_MATRICES_PER_CALL, _ELEMENTS_PER_CALL // (rows * columns)), 1)
    if isinstance(arrays[0], np.ndarray) or max(rows, columns) <= batched_side or count <= step:
        return tuple(function(*arrays))
    stacks, chunks = [array.reshape(count, *array.shape[-2:]) for array in arrays], []
    for first in range(0, count, step):
        checkpoint()
        chunks.append(function(*[stack[first : first + step] for stack in stacks]))
    joined = map(xp.concatenate, zip(*chunks, strict=True))
    return tuple([result.reshape(*batch, *result.shape[1:]) for result in joined])


def _is_large(a: Array) -> bool:
    return isinstance(a, np.ndarray) and math.prod(a.shape[-2:]) >= _LOOP_FROM


def _broadcast_batches(xp: Namespace, a: Array, b: Array) -> list[Array]:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return [xp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)]
