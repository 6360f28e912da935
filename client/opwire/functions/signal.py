"""Convolution and interpolation of vectors."""

from functools import partial
from typing import Literal, TypeAlias

from opwire.core.dtypes import BOOL, FLOAT64
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.functions.manipulation import atleast_1d
from opwire.functions.promotion import Operand, converted, promoted, result_type
from opwire.ir import Value, constant
from opwire.ir.rules import check_ndim
from opwire.primitives.bitwise import bitwise_and, shift_left, shift_right
from opwire.primitives.comparison import where
from opwire.primitives.complex_elementwise import conj
from opwire.primitives.complex_parts import from_parts, imag, real
from opwire.primitives.convolution import convolution
from opwire.primitives.joining import concat
from opwire.primitives.random import UINT64
from opwire.primitives.sorting import argsort, searchsorted

__all__ = ["convolve", "correlate", "interp"]

Mode: TypeAlias = Literal["full", "same", "valid"]


def convolve(a: Value, v: Value, mode: Mode = "full") -> Value:
    """The convolution of two vectors: all of it, as long as the longer, or where they overlap."""
    signal, taps = sorted(_vectors(a, v), key=lambda x: -x.size)
    return _sliding(signal, taps[::-1], _margins(taps.size, mode))


def correlate(a: Value, v: Value, mode: Mode = "valid") -> Value:
    """The sums of a times the conjugate of v, as v slides along a. The modes are `convolve`'s."""
    a, v = _vectors(a, v)
    v = conj(v) if v.dtype.kind == "c" else v
    if a.size >= v.size:
        return _sliding(a, v, _margins(v.size, mode))
    return _sliding(v, a, _margins(a.size, mode))[::-1]


def _vectors(a: Value, v: Value) -> tuple[Value, ...]:
    pair = promoted(*atleast_1d(a, v))
    for name, x in zip("av", pair, strict=True):
        if x.ndim > 1 or not x.size:
            raise mismatch("a vector that is not empty", x.spec).within(name)
    return pair


def _margins(taps: int, mode: Mode) -> tuple[int, int]:
    margins = {"full": (taps - 1,) * 2, "same": (taps // 2, (taps - 1) // 2), "valid": (0, 0)}
    if mode not in margins:
        raise mismatch("'full', 'same' or 'valid'", mode).within("mode")
    return margins[mode]


def _sliding(x: Value, taps: Value, margins: tuple[int, int]) -> Value:
    """The dot product of the taps with each window of x, which has zeros as margins."""
    if x.dtype == BOOL:
        return _sliding(x.astype(FLOAT64), taps.astype(FLOAT64), margins) > 0
    if x.dtype.kind in "iu":
        return _sliding_integers(x, taps, margins)
    if x.dtype.kind == "c":
        (a, b), (c, d) = [(real(z), imag(z)) for z in (x, taps)]
        slid = partial(_sliding, margins=margins)
        return from_parts(slid(a, c) - slid(b, d), slid(a, d) + slid(b, c))
    return convolution(x[None, :, None], taps[None, None], padding=margins)[0, :, 0]


def _sliding_integers(x: Value, taps: Value, margins: tuple[int, int]) -> Value:
    """Exact, on digits so short that float64 holds their sums. Like NumPy's, it may wrap."""
    bits = (53 - taps.size.bit_length()) // 2
    shifts = range(0, 8 * x.dtype.itemsize, bits)

    def digit(y: Value, shift: int) -> Value:
        return bitwise_and(shift_right(y.astype(UINT64), shift), (1 << bits) - 1).astype(FLOAT64)

    total = constant(0, UINT64)
    for k, first in enumerate(shifts):
        for second in shifts[: len(shifts) - k]:
            sums = _sliding(digit(x, first), digit(taps, second), margins)
            total += shift_left(sums.astype(UINT64), first + second)
    return total.astype(x.dtype)


def interp(
    x: Value,
    xp: Value,
    fp: Value,
    left: Operand | None = None,
    right: Operand | None = None,
    period: float | None = None,
) -> Value:
    """At x, the lines through the points (xp, fp). Without a period, xp must ascend."""
    check_ndim("xp", xp, 1, 1)
    if xp.shape != fp.shape or not xp.size:
        raise InvalidArgumentError(
            f"xp and fp: expected one length, of at least 1, got {xp.shape} and {fp.shape}"
        )
    x, xp, fp = x.astype(FLOAT64), xp.astype(FLOAT64), fp.astype(result_type(fp, FLOAT64))
    if period is not None:
        if not (period := abs(period)):
            raise mismatch("a number other than 0", period).within("period")
        x, order, left, right = x % period, argsort(xp % period), None, None
        xp, fp = xp[order] % period, fp[order]
        xp, fp = concat([xp[-1] - period, xp, xp[0] + period]), concat([fp[-1], fp, fp[0]])
    before = fp[0] if left is None else converted(left, fp.dtype)
    after = fp[-1] if right is None else converted(right, fp.dtype)
    inner = fp[-1]
    if xp.size > 1:
        at = searchsorted(xp[1:-1], x, side="right")
        slopes = (fp[1:] - fp[:-1]) / _nonzero_gaps(xp).astype(fp.dtype)
        slope, x0, y0, x1, y1 = [y[at] for y in (slopes, xp, fp, xp[1:], fp[1:])]
        line = y0 + slope * (x - x0).astype(fp.dtype)
        # Beside an infinite value that gives NaN, and the line is taken from its other end.
        line = where(line == line, line, y1 + slope * (x - x1).astype(fp.dtype))
        line = where((line != line) & (y0 == y1) & (x == x), y0, line)
        inner = where(x == xp[-1], fp[-1], where(x == x0, y0, line))
    return where(x < xp[0], before, where(x > xp[-1], after, inner))


def _nonzero_gaps(xp: Value) -> Value:
    """No x falls in a gap of 0, but dividing by it would put NaN in the gradients."""
    gaps = xp[1:] - xp[:-1]
    return where(gaps == 0, 1, gaps)
