"""erf, which transformer models take of every activation. SciPy's goes one element at a time."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.simd import fence, fma, load, polynomial, stream, vectors, where
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_END = 4.0
"""From here on, erf rounds to 1 in float32."""
_DEGREE = 18
"""It leaves a relative error of a hundredth of float32's rounding."""


def _erf_over_x(t: Array) -> Array:
    """As t goes from -1 to 1, x^2 goes from 0 to _END^2."""
    return np.array([math.erf(x) / x for x in _END * np.sqrt((t + 1) / 2)])


_ERF_OVER_X = tuple(chebyshev.cheb2poly(Chebyshev.interpolate(_erf_over_x, _DEGREE).coef).tolist())
_EVEN, _ODD = _ERF_OVER_X[::2], _ERF_OVER_X[1::2]


@kernel("erf", elementwise=True, cost=4)
def erf(xp: Namespace, x: Array) -> Array:
    out = empty(x.shape, x.dtype)
    if x.itemsize == 4:
        spread(_by_polynomial, x.size, 2, readable(x), out.ravel())
    else:
        spread(_by_scipy, x.size, 16, xp, readable(x), out.ravel())
    return out


def _by_scipy(start: int, stop: int, xp: Namespace, x: Array, out: Array) -> None:
    xp.special.erf(x[start:stop], out=out[start:stop])


@compiled
def _by_polynomial(start: int, stop: int, all_x: Array, out: Array) -> None:
    for at in vectors(start, stop):
        x = load(all_x, at, len(out) - at)
        x = where(x > _END, _END, where(x < -_END, -_END, x))
        t = fma(x * x, 2 / _END**2, -1.0)
        # Two short chains keep the processor busier than one long one.
        ratio = fma(polynomial(t * t, _ODD), t, polynomial(t * t, _EVEN))
        stream(out, at, len(out) - at, x * ratio)
    fence()
