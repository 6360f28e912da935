"""The parts of complex numbers, and their elementwise functions."""

import math
from functools import partial

import numpy as np

from opwire_kernels.layout import laid_out
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("complex", elementwise=True, moves=True)
def from_parts(xp: Namespace, real: Array, imag: Array) -> Array:
    shape = np.broadcast_shapes(real.shape, imag.shape)
    out = xp.empty(shape, np.result_type(real.dtype, np.complex64))
    out.real[...], out.imag[...] = real, imag
    return out


@kernel("complex_part", views=True, moves=True)
def complex_part(xp: Namespace, x: Array, *, name: str) -> Array:
    return getattr(x, name)


def _expm1(xp: Namespace, z: Array) -> Array:
    """The libraries' own give NaN for many infinite arguments."""
    a, b, far = z.real, z.imag, xp.exp(z) - 1
    real = xp.expm1(a) * xp.cos(b) - 2 * xp.sin(b / 2) ** 2 + 0.0  # The standard has no -0 here.
    return xp.where(xp.abs(a) < 1, from_parts(xp, real, far.imag), far)


def _log1p(xp: Namespace, z: Array) -> Array:
    """The libraries' own add 1 first, which loses the real part of a small argument."""
    a, b = z.real, z.imag
    far = xp.log(from_parts(xp, 1 + a, b))
    real = xp.where(xp.abs(z) < 0.5, xp.log1p(a * (2 + a) + b * b) / 2, far.real)
    return from_parts(xp, real, far.imag)


def _sign(xp: Namespace, z: Array) -> Array:
    """z / |z|, even where |z| is out of range."""
    scale = xp.maximum(xp.abs(z.real), xp.abs(z.imag))
    a, b = (xp.where(xp.isinf(part), xp.sign(part), part / scale) for part in (z.real, z.imag))
    size = xp.sqrt(a * a + b * b)
    return xp.where(scale == 0, xp.zeros((), z.dtype), from_parts(xp, a / size, b / size))


def _tanh(xp: Namespace, z: Array) -> Array:
    """At infinity the standard gives the imaginary 0 the sign of b, and C that of sin(2b)."""
    y = xp.tanh(z)
    return from_parts(xp, y.real, xp.where(xp.isinf(z.real), xp.copysign(y.imag, z.imag), y.imag))


_OWN = {"expm1": _expm1, "log1p": _log1p, "sign": _sign, "tanh": _tanh}


def _scratch(*operands: Array, name: str) -> int:
    size = math.prod(np.broadcast_shapes(*[x.shape for x in operands]))
    return int(operands[0].dtype.itemsize * size * (6 if name in _OWN else len(operands)))


@kernel("complex_function", elementwise=True, moves=True, scratch=_scratch, cost=4)
def complex_function(xp: Namespace, *operands: Array, name: str) -> Array:
    function = partial(_OWN[name], xp) if name in _OWN else getattr(xp, name)
    return function(*[laid_out(xp, x) for x in operands])
