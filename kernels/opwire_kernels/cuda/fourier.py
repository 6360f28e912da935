"""A GPU's `xp.fft`, which is cuFFT through CuPy."""

from collections.abc import Callable
from functools import partial

import numpy as np

from opwire_kernels.table import Array, Namespace

# CuPy keeps 16 plans for each thread, and each holds a work area of about its transform's size.
_LARGEST_PLANNED_BYTES = 1 << 22


class Transforms:
    def __init__(self, cupy: Namespace) -> None:
        self._cupy = cupy

    def __getattr__(self, name: str) -> Callable[..., Array]:
        return partial(self._transform, name)

    def _transform(self, name: str, x: Array, n: int, axis: int, norm: str) -> Array:
        x = _with_real_ends(x, n, axis) if name == "irfft" else x
        result = getattr(self._cupy.fft, name)(x, n, axis, norm)
        if result.nbytes > _LARGEST_PLANNED_BYTES:
            self._cupy.fft.config.clear_plan_cache()
        return result


def _with_real_ends(x: Array, n: int, axis: int) -> Array:
    """NumPy ignores the imaginary parts of the constant and the alternating term. cuFFT may not."""
    before = [slice(None)] * axis
    x = x[(*before, slice(n // 2 + 1))].astype(np.result_type(x.dtype, np.complex64))
    x.imag[(*before, slice(None, None, n if n % 2 else n // 2))] = 0
    return x
