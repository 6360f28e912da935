"""Discrete Fourier transforms along one axis."""

import math
from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(x: Array, *, n: int, axis: int, **_: Any) -> int:
    """A length with a large prime factor is done as a convolution of over twice that length."""
    lines, rest = math.prod(x.shape[:axis] + x.shape[axis + 1 :]), n
    for prime in (2, 3, 5, 7):
        while not rest % prime:
            rest //= prime
    copies = 4 if rest == 1 else 12
    return int(copies * lines * n * np.result_type(x.dtype, np.complex64).itemsize)


@kernel("fourier", scratch=_scratch, cost=16)
def fourier(xp: Namespace, x: Array, *, name: str, n: int, axis: int, norm: str) -> Array:
    if not x.size:
        shape = (*x.shape[:axis], n // 2 + 1 if name == "rfft" else n, *x.shape[axis + 1 :])
        return xp.zeros(shape, x.real.dtype)
    return getattr(xp.fft, name)(x, n, axis, norm)
