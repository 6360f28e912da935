from collections.abc import Callable

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("rsub_scalar", elementwise=True, scratch=16)
def rsub_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    if x.dtype.kind == "f":
        difference = float(num) - x.astype(xp.float64, copy=False)
        return difference + rest if (rest := past_float64(num)) else difference
    return x.dtype.type(num) - x


@kernel("add_scalar", elementwise=True, scratch=16)
def add_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    return _shifted(xp, xp.add, x, num)


@kernel("sub_scalar", elementwise=True, scratch=16)
def sub_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    return _shifted(xp, xp.subtract, x, num)


def _shifted(xp: Namespace, shift: Callable[..., Array], x: Array, num: int | float) -> Array:
    if x.dtype.kind != "f":
        return shift(x, x.dtype.type(num))
    if (held := x.dtype.type(float(num))).item() == num:
        return shift(x, held)
    result = shift(x.astype(xp.float64, copy=False), float(num))
    return shift(result, float(rest)) if (rest := past_float64(num)) else result


def past_float64(num: int | float) -> int:
    """What rounding to float64 takes from a large integer. Tuned kernels leave those to ours."""
    return num - int(float(num)) if isinstance(num, int) else 0
