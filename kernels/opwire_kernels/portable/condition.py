import math
import operator
from collections.abc import Callable

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_TESTS = {
    "equals": operator.eq,
    "not_equals": operator.ne,
    "less_than": operator.lt,
    "greater_than": operator.gt,
    "less_than_or_equal": operator.le,
    "greater_than_or_equal": operator.ge,
}
_KINDS = {"is_infinite": "isinf", "is_nan": "isnan", "is_finite": "isfinite"}
_FLOAT32 = np.finfo(np.float32)


@kernel("match_condition_transform", elementwise=True, scratch=32)
def matches(
    xp: Namespace, x: Array, y: Array = None, *, compare: float, eps: float, mode: str
) -> Array:
    if mode in _KINDS or mode == "not_finite":
        x = x if y is None else xp.broadcast_arrays(x, y)[0]
        return getattr(xp, _KINDS[mode])(x) if mode in _KINDS else ~xp.isfinite(x)
    x = x.astype(xp.uint8) if x.dtype.kind == "b" else x
    if y is None:
        x = _reaching(xp, x, compare)
        y = xp.full((), compare, x.dtype)
    y = y.astype(x.dtype, copy=False)
    if mode.startswith("eps_"):
        distance = _reaching(xp, _distance(xp, x, y), eps)
        if distance.dtype.kind == "u" and 0 <= eps < 2**64:  # Compared as integers, exactly.
            eps = xp.uint64(int(eps))
        return distance <= eps if mode == "eps_equals" else distance > eps
    test = _TESTS[mode.removeprefix("abs_")]
    if not mode.startswith("abs_"):
        return test(x, y)
    if x.dtype.kind != "i":
        return test(xp.abs(x), y)
    return xp.where(y < 0, test(0, -1), test(magnitude(xp, x), magnitude(xp, y)))


def _reaching(xp: Namespace, x: Array, number: float) -> Array:
    """x in a dtype in which the number would neither overflow nor underflow."""
    is_near = not number or float(_FLOAT32.smallest_normal) <= abs(number) <= float(_FLOAT32.max)
    return x if is_near or x.dtype.kind != "f" else x.astype(xp.float64, copy=False)


def _distance(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return xp.abs(x - y)
    return xp.subtract(xp.maximum(x, y), xp.minimum(x, y)).astype(f"u{x.dtype.itemsize}")


def _register_reduction(name: str, of_rows: Callable[[Namespace, Array], Array], none: int) -> None:
    @kernel(name, scratch=32)
    def reduction(
        xp: Namespace,
        x: Array,
        *,
        compare: float,
        eps: float,
        mode: str,
        axis: tuple[int, ...],
        shape: tuple[int, ...],
    ) -> Array:
        if not x.size:
            return xp.full(shape, none, xp.int64)
        mask = matches(xp, x, compare=compare, eps=eps, mode=mode)
        order = [*(k for k in range(x.ndim) if k not in axis), *axis]
        return of_rows(xp, xp.transpose(mask, order).reshape(math.prod(shape), -1)).reshape(shape)


def _count(xp: Namespace, rows: Array) -> Array:
    # NumPy counts much faster without an axis.
    return xp.asarray(xp.count_nonzero(rows, axis=1 if len(rows) > 1 else None))


def _first(xp: Namespace, rows: Array) -> Array:
    return xp.where(rows.any(axis=1), xp.argmax(rows, axis=1), -1)


def _last(xp: Namespace, rows: Array) -> Array:
    return xp.where(rows.any(axis=1), rows.shape[1] - 1 - xp.argmax(rows[:, ::-1], axis=1), -1)


_register_reduction("match_condition", _count, none=0)
_register_reduction("first_index", _first, none=-1)
_register_reduction("last_index", _last, none=-1)


def magnitude(xp: Namespace, x: Array) -> Array:
    """|x|, which for the lowest integer only an unsigned dtype can hold."""
    return xp.abs(x).astype(f"u{x.dtype.itemsize}") if x.dtype.kind == "i" else xp.abs(x)
