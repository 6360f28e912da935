from opwire_kernels.portable.elementwise import register_transcendental
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

for _name in ("sin", "cos", "tan", "sinh", "cosh"):
    register_transcendental(_name, _name)

for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    register_transcendental(f"a{_name}", f"arc{_name}")


@kernel("asin_bp", elementwise=True, scratch=24)
def asin_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gradient / xp.sqrt(_one_minus_square(x))


@kernel("atanh_bp", elementwise=True, scratch=24)
def atanh_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gradient / _one_minus_square(x)


@kernel("atan_bp", elementwise=True, scratch=40)
def atan_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    divisor = 1 + x * x
    if (is_huge := xp.isinf(divisor)).any():
        return xp.where(is_huge, gradient / x / x, gradient / divisor)
    return gradient / divisor


def _one_minus_square(x: Array) -> Array:
    """Factored, so that it keeps its digits near 1 and -1."""
    return (1 - x) * (1 + x)
