from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("rsub_scalar", scratch=16)
def rsub_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    if x.dtype.kind == "f":
        return float(num) - x.astype(xp.float64, copy=False)
    return x.dtype.type(num) - x
