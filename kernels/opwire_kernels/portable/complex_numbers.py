"""The parts of complex numbers, and their elementwise functions."""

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


@kernel("complex_function", elementwise=True, scratch=32, cost=4)
def complex_function(xp: Namespace, *operands: Array, name: str) -> Array:
    return getattr(xp, name)(*[laid_out(xp, x) for x in operands])
