from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

kernel.ufuncs(equals="equal", not_equals="not_equal")
kernel.ufuncs(
    greater="greater", greater_equal="greater_equal", less="less", less_equal="less_equal"
)
kernel.ufuncs(isnan="isnan", isinf="isinf", isfinite="isfinite")
kernel.ufuncs(boolean_and="logical_and", boolean_or="logical_or", boolean_xor="logical_xor")
kernel.ufuncs(boolean_not="logical_not")


@kernel("select", elementwise=True, moves=True, scratch=4)  # CuPy widens bfloat16 to choose.
def select(xp: Namespace, cond: Array, x: Array, y: Array) -> Array:
    return xp.where(cond, x, y)
