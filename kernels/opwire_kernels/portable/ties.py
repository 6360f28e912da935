"""Quotients by the gap between two singular values or eigenvalues, which may be 0."""

from collections.abc import Callable

from opwire_kernels.table import Array, Namespace


def tie_width(sizes: Array, eps: float) -> Array:
    """How near another value must be to each one to tie with it.

    Nearer than the cube root of eps, a limit is more accurate than a quotient of rounded numbers.
    """
    return eps ** (1 / 3) * sizes + 8 * eps * sizes.max(axis=-1, keepdims=True)


def limit_quotient(
    xp: Namespace, x: Array, y: Array, is_tie: Array, find: Callable[[], tuple[Array, Array]]
) -> tuple[Array, Array]:
    """x / y, or its limit at a tie where that is 0 / 0 within rounding; and where it is the limit.

    `find` gives the limit and the error of x. It is called only if there is a tie.
    """
    if not is_tie.any():
        return x / y, is_tie
    limit, error = find()
    # If x is free of error, a y that is merely small still gives the right quotient.
    miss = abs(x - y * limit)
    is_limit = is_tie & ((miss < error) | ((miss == 0) & (y == 0)))
    return xp.where(is_limit, limit, x / y), is_limit
