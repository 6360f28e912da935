from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("weigh", elementwise=True, scratch=16)
def weigh(xp: Namespace, x: Array, y: Array) -> Array:
    product = x * y
    if not (is_nan := xp.isnan(product)).any():
        return product
    return xp.where(is_nan & ~(xp.isnan(x) | xp.isnan(y)), 0, product)
