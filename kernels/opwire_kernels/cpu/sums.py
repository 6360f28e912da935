"""Large sums in float64, of float32 values or of products, with no temporary array."""

import numpy as np

from opwire_kernels.codegen.formulas import FLOAT64, wide_sum
from opwire_kernels.codegen.tracer import Scalar
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.flags import OUT_OF_RANGE
from opwire_kernels.cpu.views import is_dense
from opwire_kernels.portable.reduction import Axes
from opwire_kernels.table import Array


def suits(axes: Axes, *arrays: Array) -> bool:
    """The arrays must be dense, or else the order of the terms would depend on their strides."""
    x = arrays[0]
    are_alike = all(y.shape == x.shape and is_dense(y) for y in arrays)
    return direct.is_worthwhile(x.size) and are_alike and any(x.shape[axis] > 1 for axis in axes)


def total(x: Array, axes: Axes) -> Array:
    """With the reduced axes kept."""
    return direct.evaluate(wide_sum, [x], axes)[0][0]


def sum_of_products(x: Array, y: Array, axes: Axes) -> Array | None:
    """None unless the arrays suit, and every product and sum stays in range."""
    if not suits(axes, x, y):
        return None
    (sums,), flags = direct.evaluate(_dot, [x] if y is x else [x, y], axes)
    is_in_range = x.itemsize < 8 or (not flags & OUT_OF_RANGE and np.isfinite(sums).all())
    return sums if is_in_range else None


def _dot(*factors: Scalar) -> Scalar:
    """One factor is squared."""
    product = factors[0].astype(FLOAT64) * factors[-1].astype(FLOAT64)
    return wide_sum(product) if factors[0].dtype == FLOAT64 else product.apply("sum")
