"""Convolution and interpolation of vectors, and windows."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from opwire.core.dtypes import BOOL, FLOAT64
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.functions.manipulation import atleast_1d
from opwire.functions.promotion import Operand, converted, promoted, result_type
from opwire.ir import Value, constant
from opwire.ir.rules import check_ndim
from opwire.primitives.comparison import where
from opwire.primitives.complex_elementwise import conj
from opwire.primitives.correlation import sliding_dot
from opwire.primitives.joining import concat
from opwire.primitives.sorting import argsort, searchsorted

__all__ = ["bartlett", "blackman", "convolve", "correlate", "hamming", "hanning", "interp"]

Mode: TypeAlias = Literal["full", "same", "valid"]


def _window(numpys: Any) -> Callable[[int], Value]:
    def window(size: int, /) -> Value:
        return constant(numpys(size), FLOAT64)

    window.__doc__ = f"The symmetric window of `numpy.{numpys.__name__}`."
    return window


bartlett, blackman, hamming, hanning = map(
    _window, (np.bartlett, np.blackman, np.hamming, np.hanning)
)


def convolve(a: Value, v: Value, mode: Mode = "full") -> Value:
    """The convolution of two vectors: all of it, as long as the longer, or where they overlap."""
    signal, taps = sorted(promoted(*atleast_1d(a, v)), key=lambda x: -x.size)
    return _sliding(signal, taps[::-1], mode)


def correlate(a: Value, v: Value, mode: Mode = "valid") -> Value:
    """The sums of a times the conjugate of v, as v slides along a. The modes are `convolve`'s."""
    a, v = promoted(*atleast_1d(a, v))
    v = conj(v) if v.dtype.kind == "c" else v
    return _sliding(a, v, mode) if a.size >= v.size else _sliding(v, a, mode)[::-1]


def _sliding(x: Value, taps: Value, mode: Mode) -> Value:
    if mode not in get_args(Mode):
        raise mismatch("'full', 'same' or 'valid'", mode).within("mode")
    if x.dtype == BOOL:
        return _sliding(x.astype(FLOAT64), taps.astype(FLOAT64), mode) > 0
    sums, start = sliding_dot(x, taps, full=mode != "valid"), (taps.size - 1) // 2
    return sums[start : start + x.size] if mode == "same" else sums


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
