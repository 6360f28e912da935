"""Discrete Fourier transforms along one axis, right even where a partial sum is out of range."""

import math
from typing import Any

import numpy as np

from opwire_kernels.checks import all_finite
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(x: Array, *, n: int, axis: int, **_: Any) -> int:
    """A length with a large prime factor is done as a convolution of over twice that length."""
    lines, rest = math.prod(x.shape[:axis] + x.shape[axis + 1 :]), n
    for prime in (2, 3, 5, 7):
        while not rest % prime:
            rest //= prime
    elements = x.size + (5 if rest == 1 else 13) * lines * n
    return int(elements * np.result_type(x.dtype, np.complex64).itemsize)


@kernel("fourier", scratch=_scratch, cost=16)
def fourier(xp: Namespace, x: Array, *, name: str, n: int, axis: int, norm: str) -> Array:
    if not x.size:
        shape = (*x.shape[:axis], n // 2 + 1 if name == "rfft" else n, *x.shape[axis + 1 :])
        return xp.zeros(shape, x.real.dtype)
    transform = getattr(xp.fft, name)
    y = transform(x, n, axis, norm)
    if all_finite(xp, xp.abs(y.sum())):
        return y
    # A sum may have overflowed on the way. None is over n^2 times as large as the largest term.
    scale = 4.0 ** n.bit_length()
    again = transform(x * (1 / scale), n, axis, norm)
    for part in [again.real, again.imag] if again.dtype.kind == "c" else [again]:
        part *= scale
    xp.copyto(y, again, where=~xp.isfinite(y) & ~xp.isnan(again))
    return y
