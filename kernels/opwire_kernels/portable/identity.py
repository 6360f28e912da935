from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("identity", "stop_gradient", views=True, moves=True)
def identity(xp: Namespace, x: Array) -> Array:
    return x
