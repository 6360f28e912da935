from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("rsub_scalar", elementwise=True, scratch=16)
def rsub_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    if x.dtype.kind == "f":
        difference = float(num) - x.astype(xp.float64, copy=False)
        return difference + rest if (rest := past_float64(num)) else difference
    return x.dtype.type(num) - x


def past_float64(num: int | float) -> int:
    """What rounding to float64 takes from a large integer. Tuned kernels leave those to ours."""
    return num - int(float(num)) if isinstance(num, int) else 0
