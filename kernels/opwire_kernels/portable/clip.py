from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("clipbyvalue", elementwise=True)
def clipbyvalue(xp: Namespace, x: Array, *, clip_value_min: float, clip_value_max: float) -> Array:
    return xp.clip(x, x.dtype.type(clip_value_min), x.dtype.type(clip_value_max))
