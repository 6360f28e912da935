"""Discrete Fourier transforms: the standard's `fft` extension, and NumPy's forms for two axes."""

import operator
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from opwire.composites.rearranging import roll
from opwire.core.dtypes import FLOAT64, is_complex, is_float
from opwire.functions.promotion import dtype_of, floating
from opwire.ir import Definition, Value
from opwire.primitives import fourier
from opwire.primitives.complex_elementwise import conj
from opwire.primitives.creation import arange
from opwire.primitives.fourier import OPPOSITE, Norm

__all__ = [
    *["fft", "ifft", "rfft", "irfft", "hfft", "ihfft", "fftn", "ifftn", "rfftn", "irfftn"],
    *["fft2", "ifft2", "rfft2", "irfft2", "fftfreq", "rfftfreq", "fftshift", "ifftshift"],
]

Sizes = Sequence[int] | None


def fft(x: Value, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward") -> Value:
    """The discrete Fourier transform along an axis, which is first cut or padded to n points."""
    return _along(fourier.fft, x, n, axis, norm)


def ifft(
    x: Value, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Value:
    """The inverse of `fft`."""
    return _along(fourier.ifft, x, n, axis, norm)


def rfft(
    x: Value, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Value:
    """The first n // 2 + 1 terms of a real signal's `fft`. The rest are their conjugates."""
    if is_complex(x.dtype):
        raise TypeError(f"x: expected a real dtype, got {x.dtype}")
    return _along(fourier.rfft, x, n, axis, norm)


def irfft(
    x: Value, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Value:
    """The real signal of n points whose `rfft` is x. By default n is 2 * (len(x) - 1)."""
    return _along(fourier.irfft, x, n, axis, norm)


def hfft(
    x: Value, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Value:
    """The real `fft` of a signal with Hermitian symmetry, of which x is the first half."""
    return irfft(conj(*floating(x)), n, axis, OPPOSITE[_checked(norm)])


def ihfft(
    x: Value, /, n: int | None = None, axis: int = -1, norm: Norm | None = "backward"
) -> Value:
    """The inverse of `hfft`."""
    return conj(rfft(x, n, axis, OPPOSITE[_checked(norm)]))


def fftn(x: Value, /, s: Sizes = None, axes: Sizes = None, norm: Norm | None = "backward") -> Value:
    """`fft` along several axes, by default all. `s` has their sizes."""
    return _along_each(fourier.fft, x, _steps(x, s, axes), norm)


def ifftn(
    x: Value, /, s: Sizes = None, axes: Sizes = None, norm: Norm | None = "backward"
) -> Value:
    """The inverse of `fftn`."""
    return _along_each(fourier.ifft, x, _steps(x, s, axes), norm)


def rfftn(
    x: Value, /, s: Sizes = None, axes: Sizes = None, norm: Norm | None = "backward"
) -> Value:
    """`rfft` along the last of the axes, and `fft` along the others."""
    *others, last = _steps(x, s, axes, at_least=1)
    return _along_each(fourier.fft, rfft(x, *last, norm), others, norm)


def irfftn(
    x: Value, /, s: Sizes = None, axes: Sizes = None, norm: Norm | None = "backward"
) -> Value:
    """The inverse of `rfftn`."""
    *others, last = _steps(x, s, axes, at_least=1)
    return irfft(_along_each(fourier.ifft, x, others, norm), *last, norm)


def fft2(
    x: Value, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm | None = "backward"
) -> Value:
    """`fftn`, by default along the last two axes."""
    return fftn(x, s, axes, norm)


def ifft2(
    x: Value, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm | None = "backward"
) -> Value:
    """The inverse of `fft2`."""
    return ifftn(x, s, axes, norm)


def rfft2(
    x: Value, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm | None = "backward"
) -> Value:
    """`rfftn`, by default along the last two axes."""
    return rfftn(x, s, axes, norm)


def irfft2(
    x: Value, /, s: Sizes = None, axes: Sizes = (-2, -1), norm: Norm | None = "backward"
) -> Value:
    """The inverse of `rfft2`."""
    return irfftn(x, s, axes, norm)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: Any = None) -> Value:
    """The frequency of each term of `fft`, for n samples that are d apart."""
    n = _points(n)
    return _frequencies(ifftshift(arange(-(n // 2), n - n // 2, dtype=FLOAT64)), n * d, dtype)


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: Any = None) -> Value:
    """The frequency of each term of `rfft`, for n samples that are d apart."""
    n = _points(n)
    return _frequencies(arange(0, n // 2 + 1, dtype=FLOAT64), n * d, dtype)


def fftshift(x: Value, /, axes: int | Sizes = None) -> Value:
    """A spectrum with its zero frequency moved to the middle of the axes, by default of all."""
    return _shifted(x, axes, 1)


def ifftshift(x: Value, /, axes: int | Sizes = None) -> Value:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1)


def _along(op: Definition, x: Value, n: int | None, axis: int, norm: Norm | None) -> Value:
    n = None if n is None else _points(n)
    return op(*floating(x), n=n, axis=normalize_axis_index(axis, x.ndim), norm=_checked(norm))


def _along_each(
    op: Definition, x: Value, steps: list[tuple[int | None, int]], norm: Norm | None
) -> Value:
    for n, axis in reversed(steps):
        x = _along(op, x, n, axis, norm)
    return x


def _steps(x: Value, s: Sizes, axes: Sizes, at_least: int = 0) -> list[tuple[int | None, int]]:
    """Each transform's size and axis. A size of -1 is the axis's own."""
    if axes is None:
        axes = range(x.ndim) if s is None else range(-len(s), 0)
    if s is not None and len(s) != len(axes):
        raise ValueError(f"s: expected a size for each of {len(axes)} axes, got {list(s)}")
    if len(axes) < at_least:
        raise ValueError("axes: expected at least one axis")
    pairs = zip([None] * len(axes) if s is None else s, axes, strict=True)
    return [
        (x.shape[normalize_axis_index(axis, x.ndim)] if n == -1 else n, axis) for n, axis in pairs
    ]


def _shifted(x: Value, axes: int | Sizes, direction: int) -> Value:
    given = range(x.ndim) if axes is None else axes if isinstance(axes, Sequence) else [axes]
    places = [normalize_axis_index(axis, x.ndim) for axis in given]
    shifts = [direction * ((x.shape[at] or 0) // 2) for at in places]
    return roll(x, shifts, places) if places else x


def _frequencies(cycles: Value, seconds: float, dtype: Any) -> Value:
    if not is_float(dtype := FLOAT64 if dtype is None else dtype_of(dtype)):
        raise TypeError(f"dtype: expected a real floating-point dtype, got {dtype}")
    return (cycles / seconds).astype(dtype)


def _points(n: int) -> int:
    if (n := operator.index(n)) < 1:
        raise ValueError(f"n: expected at least one point, got {n}")
    return n


def _checked(norm: Norm | None) -> Norm:
    if norm is not None and norm not in OPPOSITE:
        raise ValueError(f"norm: expected one of {', '.join(OPPOSITE)}, got {norm!r}")
    return norm or "backward"
