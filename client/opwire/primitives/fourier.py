"""Discrete Fourier transforms along one axis."""

from typing import Literal, TypeAlias

from opwire.core.dtypes import DType, complex_dtype, real_dtype
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import COMPLEX, KernelCall, Value, primitive, spec_of
from opwire.ir.params import Axis, Count, Floats
from opwire.ir.rules import check_ndim, position
from opwire.primitives.comparison import where
from opwire.primitives.complex_parts import real
from opwire.primitives.creation import iota
from opwire.primitives.padding import pad
from opwire.primitives.shape import size_of, with_size

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
"""Which direction is divided by n. With "ortho", both are divided by its square root."""

OPPOSITE: dict[str, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
"""With it, the inverse transform is scaled as the transform is with the original."""

_SIGNAL = {"tensors": [[1, 2, 3, 4]]}
_SPECTRUM = {"tensors": [{"dtype": "complex128", "real": [10, -2, -2], "imag": [0, 2, 0]}]}


def _transform(
    name: str, x: Value, dtype: DType, n: int | None, axis: int, norm: str
) -> KernelCall:
    check_ndim("x", x, 1)
    at = position(axis, x.shape) or 0
    if n is None and (size := x.shape[at]) is not None:
        n = 2 * (size - 1) if name == "irfft" else size
    if n is not None and n < 1:
        raise mismatch("a transform of at least one point", n).within("n")
    shape = with_size(x.shape, at, n // 2 + 1 if n and name == "rfft" else n)
    extent = size_of(with_size(x.shape, at, n)) or 0
    return KernelCall(spec_of(shape, dtype), extent=extent, name=name, n=n, axis=at, norm=norm)


@primitive(kernel="fourier", **COMPLEX, example=_SIGNAL)
def fft(
    x: Floats, *, axis: Axis = -1, norm: Norm = "backward", n: Count | None = None
) -> KernelCall:
    """The discrete Fourier transform along an axis, which is first cut or padded to n points.

    `norm` names the direction that is divided by n. "ortho" divides both by its square root.
    """
    return _transform("fft", x, complex_dtype(x.dtype), n, axis, norm)


@primitive(kernel="fourier", **COMPLEX, example=_SPECTRUM)
def ifft(
    x: Floats, *, axis: Axis = -1, norm: Norm = "backward", n: Count | None = None
) -> KernelCall:
    """The inverse of Fft."""
    return _transform("ifft", x, complex_dtype(x.dtype), n, axis, norm)


@primitive(kernel="fourier", complex_vjp=True, example=_SIGNAL)
def rfft(
    x: Floats, *, axis: Axis = -1, norm: Norm = "backward", n: Count | None = None
) -> KernelCall:
    """The first n // 2 + 1 terms of a real signal's Fft. The rest are their conjugates."""
    return _transform("rfft", x, complex_dtype(x.dtype), n, axis, norm)


@primitive(kernel="fourier", **COMPLEX, example=_SPECTRUM)
def irfft(
    x: Floats, *, axis: Axis = -1, norm: Norm = "backward", n: Count | None = None
) -> KernelCall:
    """The real signal of n points whose Rfft is x. By default n is 2 * (len(x) - 1)."""
    return _transform("irfft", x, real_dtype(x.dtype), n, axis, norm)


@fft.defvjp
def _(g: Value, out: Value, x: Value, *, n: int | None, axis: int, norm: str) -> Value:
    gradient = ifft(g, axis=axis, norm=OPPOSITE[norm])
    return gradient if n is None else _resized(gradient, x, axis)


@ifft.defvjp
def _(g: Value, out: Value, x: Value, *, n: int | None, axis: int, norm: str) -> Value:
    gradient = fft(g, axis=axis, norm=OPPOSITE[norm])
    return gradient if n is None else _resized(gradient, x, axis)


@rfft.defvjp
def _(g: Value, out: Value, x: Value, *, n: int | None, axis: int, norm: str) -> Value:
    return _resized(real(ifft(g, n=n or _length(x, axis), axis=axis, norm=OPPOSITE[norm])), x, axis)


@irfft.defvjp
def _(g: Value, out: Value, x: Value, *, n: int | None, axis: int, norm: str) -> Value:
    """Each term but the constant and the alternating one stands for its conjugate too."""
    n, terms = _length(out, axis), rfft(g, axis=axis, norm=OPPOSITE[norm])
    k = iota(n // 2 + 1).reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    return _resized(
        terms * where((k == 0) | (2 * k == n), 1, 2).astype(real_dtype(terms.dtype)), x, axis
    )


def _length(x: Value, axis: int) -> int:
    if (size := x.shape[axis]) is None:
        raise InvalidArgumentError(f"x: its gradient needs a known size along axis {axis}")
    return size


def _resized(gradient: Value, x: Value, axis: int) -> Value:
    """Cut, or padded with zeros, to the length of x."""
    margins = [[0, 0] for _ in x.shape]
    margins[axis][1] = _length(x, axis) - _length(gradient, axis)
    return pad(gradient, margins) if margins[axis][1] else gradient
