"""Helpers for special functions, which use a different method in each part of their domain."""

from collections.abc import Callable

from opwire_kernels.table import Array, Namespace


def flat_float64(xp: Namespace, *arrays: Array) -> tuple[tuple[int, ...], list[Array]]:
    """The shape to which the arrays broadcast, and a flat copy of each at that size."""
    broadcast = xp.broadcast_arrays(*arrays)
    return broadcast[0].shape, [v.astype(xp.float64).reshape(-1) for v in broadcast]


def fill(
    xp: Namespace, result: Array, mask: Array, method: Callable[..., Array], *arrays: Array
) -> None:
    """Where `mask` is true, set the result to `method(xp, *arrays)`. Nothing else is computed."""
    if not mask.any():
        return
    if mask.all():
        result[...] = method(xp, *arrays)
    else:
        result[mask] = method(xp, *(array[mask] for array in arrays))


def polynomial(z: Array, coefficients: tuple[float, ...]) -> Array:
    """A polynomial at z, by Horner's rule. The coefficients start with the lowest power."""
    value = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        value = z * value + coefficient
    return value
