"""CuPy, which has no segment product: a sum of logarithms stands in, as the data is positive."""

import cupy
from cupyx.scipy import special

from benchmarks.contenders import Spellings
from opwire_kernels.layout import sum_to_shape
from opwire_kernels.table import Array

native = cupy.asarray

_power_gradients = cupy.ElementwiseKernel(
    "T x, T y, T g",
    "T dx, T dy",
    "T log_x = log(x), scaled = g * exp(y * log_x); dx = scaled * y / x; dy = scaled * log_x;",
    "power_gradients",
)


def betainc(a: Array, b: Array, x: Array) -> Spellings:
    return {"special.betainc": lambda: special.betainc(a, b, x)}


def pow_bp(x: Array, y: Array, g: Array) -> Spellings:
    def power() -> tuple[Array, Array]:
        scaled = g * x**y
        return scaled * y / x, sum_to_shape(cupy, scaled * cupy.log(x), y.shape)

    def fused() -> tuple[Array, Array]:
        dx, dy = _power_gradients(x, y, g)
        return dx, sum_to_shape(cupy, dy, y.shape)

    return {"one power": power, "ElementwiseKernel": fused}


def cumsum_bp(g: Array, axis: int) -> Spellings:
    # Only a scan with no axis goes to CUB.
    along = None if g.ndim == 1 else axis
    return {"flip, cumsum, flip": lambda: cupy.flip(cupy.flip(g, axis).cumsum(along), axis)}


def segment_prod(data: Array, ids: Array, segments: int) -> Spellings:
    def by_logarithms() -> Array:
        sums = cupy.zeros((segments, *data.shape[1:]), data.dtype)
        cupy.add.at(sums, ids, cupy.log(data))
        return cupy.exp(sums)

    return {"log, add.at, exp": by_logarithms}


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"num - x": lambda: num - x}
