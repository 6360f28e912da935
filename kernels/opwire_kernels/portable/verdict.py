from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("is_non_decreasing", scratch=1)
def is_non_decreasing(xp: Namespace, x: Array) -> Array:
    flat = x.reshape(-1)
    return xp.all(flat[:-1] <= flat[1:])


@kernel("is_strictly_increasing", scratch=1)
def is_strictly_increasing(xp: Namespace, x: Array) -> Array:
    flat = x.reshape(-1)
    return xp.all(flat[:-1] < flat[1:])
