from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("softplus", elementwise=True, scratch=32)
def softplus(xp: Namespace, x: Array) -> Array:
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@kernel("logsigmoid", elementwise=True, scratch=32)
def logsigmoid(xp: Namespace, x: Array) -> Array:
    return xp.minimum(x, 0) - xp.log1p(xp.exp(-xp.abs(x)))
