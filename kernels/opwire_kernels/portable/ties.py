"""Gradients where singular values or eigenvalues are repeated. See primitives/ties.py."""

from collections.abc import Callable

import numpy as np

from opwire_kernels.portable import grading, matrices
from opwire_kernels.table import Array, Namespace

_ROUNDING = 16 * np.finfo(float).eps


def tie_width(sizes: Array, eps: float) -> Array:
    """How near another value must be to each one to tie with it.

    Nearer than the cube root of eps, a limit is more accurate than a quotient of rounded numbers.
    """
    return eps ** (1 / 3) * sizes + 8 * eps * sizes.max(axis=-1, keepdims=True)


def limit_quotient(
    xp: Namespace,
    x: Array,
    y: Array,
    is_tie: Array,
    limit_and_error: Callable[[], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """x / y, with its limit at a tie where that is 0 / 0 within rounding, and a mask of those.

    `limit_and_error` gives the limit and x's rounding error. It is called only if there is a tie.
    """
    if not is_tie.any():
        return x / y, is_tie
    limit, error = limit_and_error()
    # If x is free of error, a y that is merely small still gives the right quotient.
    miss = abs(x - y * limit)
    is_limit = is_tie & ((miss < error) | ((miss == 0) & (y == 0)))
    return xp.where(is_limit, limit, x / y), is_limit


def defective_eigenvalues(values: Array, vectors: Array) -> Array:
    """A mask of repeated eigenvalues that share an eigenvector. None if no value is repeated."""
    is_tie = abs(values[..., None, :] - values[..., None]) <= _ROUNDING * abs(values[..., None])
    if np.count_nonzero(is_tie) <= values.size:
        return None
    is_parallel = abs(vectors.mT.conj() @ vectors) > 1 - values.shape[-1] * _ROUNDING
    is_twin = (is_tie & is_parallel).sum(axis=-1) > 1
    return (is_tie & is_twin[..., None, :]).any(axis=-1)


def gradient_at_defect(
    x: Array, values: Array, vectors: Array, gradient: Array, is_defective: Array, nonlinear: bool
) -> Array:
    """The gradient of one matrix's eigenvalues, where its eigenvectors cannot be inverted.

    The loss may use the defective eigenvalues only through their sum, which the trace gives.
    """
    shared = gradient[is_defective][0]
    if (gradient[is_defective] != shared).any() or (nonlinear and shared):
        return np.full(x.shape, np.nan)
    again, left = grading.eig(x.T.astype(float))
    nearness = -abs(again[:, None] - values[is_defective]).min(axis=-1)
    right = vectors[:, ~is_defective]
    left = left[:, nearness.argsort()[: right.shape[1]]].T
    weighted = right * (gradient[~is_defective] - shared).conj()
    return (weighted @ matrices.solve(np, left @ right, left)).real.T + shared.real * np.eye(len(x))
