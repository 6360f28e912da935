"""The operations that scalar programs are made of. Generated kernels must agree with these.

An operation's operands have one dtype, except for the condition of `select`. Only `cast` takes or
gives a half type. Integers wrap, and no operation fails on any values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.layout import laid_out
from opwire_kernels.philox import philox
from opwire_kernels.rounding import narrowed
from opwire_kernels.table import Array, Namespace


class ScalarOp(NamedTuple):
    run: Callable[..., Array]
    """Takes `xp` and the operands, which broadcast, and gives a new array."""
    ufunc: str | None = None
    """NumPy's function that does the same, for results of `plain_kinds`."""
    cost: int = 1
    """Roughly how many times as long as an addition it takes."""
    scratch: int = 0
    """The most bytes that it needs for each element, besides its result."""
    plain_kinds: str = ""
    """The kinds of result for which `run` only calls `ufunc`, so the interpreter may skip it."""
    takes_out: bool = False
    """Whether `run` takes the keyword `out`, as a ufunc does."""


def cast(xp: Namespace, x: Array, dtype: np.dtype[Any]) -> Array:
    """Rounds once. Floats become integers by truncating and saturating, and NaN gives 0."""
    if x.dtype.kind not in "fV" or dtype.kind not in "iu" or not x.size:
        return narrowed(xp, x, dtype)
    x = x.astype(xp.float32) if x.itemsize == 2 else x
    # Out of range, each kind of hardware has its own answer. The end is a power of two, so exact.
    limits = np.iinfo(dtype)
    start, end = float(limits.min), float(limits.max + 1)
    if (x.min() >= start) & (x.max() < end):
        return x.astype(dtype)
    is_over = x >= end
    inside = xp.where(is_over | xp.isnan(x), 0, xp.maximum(x, start))
    return xp.where(is_over, dtype.type(limits.max), inside.astype(dtype))


def _divide(xp: Namespace, x: Array, y: Array) -> Array:
    """Integers are truncated towards zero, and a divisor of 0 counts as 1."""
    if x.dtype.kind == "f":
        return x / y
    y = y + (y == 0)
    quotient = x // y
    return quotient + (((x < 0) != (y < 0)) & (quotient * y != x))


def _power(xp: Namespace, x: Array, y: Array) -> Array:
    """C's pow. For integers, a negative exponent counts as 0."""
    x, y = laid_out(xp, x), laid_out(xp, xp.maximum(y, 0) if y.dtype.kind == "i" else y)
    # NumPy takes a lone 0.5 for sqrt, which differs at -0 and -inf.
    if y.dtype.kind == "f" and (is_root := y == 0.5).any() and xp.signbit(x).any():
        x = xp.where(is_root & ((x == 0) | xp.isinf(x)), xp.abs(x), x)
    return xp.power(x, y)


def _shift_left(xp: Namespace, x: Array, y: Array) -> Array:
    """A count that is negative or too large shifts every bit out. C leaves that undefined."""
    count, last = _unsigned(y), 8 * x.itemsize - 1
    return xp.asarray((_unsigned(x) << xp.minimum(count, last)) * (count <= last)).view(x.dtype)


def _shift_right(xp: Namespace, x: Array, y: Array) -> Array:
    """Like `shift_left`, but a signed integer keeps its sign."""
    count, last = _unsigned(y), 8 * x.itemsize - 1
    shifted = x >> xp.asarray(xp.minimum(count, last)).view(x.dtype)
    return shifted if x.dtype.kind == "i" else shifted * (count <= last)


def _philox(xp: Namespace, key: Array, counter: Array, stream: Array, high: Array) -> Array:
    return xp.where(high == 0, *philox(key, counter, stream))


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _exact(ufunc: str, cost: int = 1) -> ScalarOp:
    return ScalarOp(lambda xp, *operands: getattr(xp, ufunc)(*operands), ufunc, cost, 0, "biuf")


def _transcendental(ufunc: str) -> ScalarOp:
    def run(xp: Namespace, *operands: Array, **out: Array) -> Array:
        if not (operands[0].flags.c_contiguous and operands[-1].flags.c_contiguous):
            operands = tuple([laid_out(xp, x) for x in operands])
        return getattr(xp, ufunc)(*operands, **out)

    return ScalarOp(run, cost=2, scratch=16, takes_out=True)


SCALAR_OPS = {
    # For any dtype.
    "cast": ScalarOp(cast, scratch=32),
    "select": ScalarOp(lambda xp, condition, x, y: xp.where(condition, x, y), cost=2),
    **{name: _exact(name) for name in ("equal", "not_equal", "less", "less_equal")},
    # For integers and bools.
    **{name: _exact(f"bitwise_{name}") for name in ("and", "or", "xor")},
    # For integers.
    "shift_left": ScalarOp(_shift_left, scratch=24),
    "shift_right": ScalarOp(_shift_right, scratch=24),
    # For uint64.
    "philox": ScalarOp(_philox, cost=48, scratch=112),
    # For integers and floats. `maximum` and `minimum` give NaN if either operand is NaN.
    **{name: _exact(name) for name in ("add", "subtract", "multiply", "maximum", "minimum")},
    **{name: _exact(name) for name in ("negative", "abs", "sign")},
    "divide": ScalarOp(_divide, "divide", scratch=32, plain_kinds="f"),
    "power": ScalarOp(_power, cost=4, scratch=28),
    # For floats.
    **{name: _exact(name) for name in ("floor", "rint", "trunc", "copysign", "sqrt")},
    "fmod": _exact("fmod", cost=4),
    **{name: _transcendental(name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10")},
    **{name: _transcendental(name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": _transcendental(f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": _transcendental(f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    "erf": ScalarOp(lambda xp, x: xp.special.erf(x), cost=4),
    "erfc": ScalarOp(lambda xp, x: xp.special.erfc(x), cost=4),
}
