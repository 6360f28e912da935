import numpy as np

from opwire_kernels.extended import is_on_host
from opwire_kernels.layout import laid_out
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_PAST_ANY_FACTOR = 1500
"""No float times e to this power, or to its negative, is in range."""


def register_transcendental(op_name: str, ufunc: str) -> None:
    @kernel(op_name, elementwise=True, ufunc=ufunc, scratch=8, cost=2)
    def function(xp: Namespace, x: Array) -> Array:
        return getattr(xp, ufunc)(laid_out(xp, x))


def _register_rounding(name: str) -> None:
    @kernel(name, elementwise=True, ufunc=name)
    def function(xp: Namespace, x: Array) -> Array:
        return getattr(xp, name)(x) if x.dtype.kind == "f" else x.copy()


kernel.ufuncs(neg="negative", abs="absolute", sign="sign", square="square")
kernel.ufuncs(sqrt="sqrt", Reciprocal="reciprocal")

for _name in ("exp", "expm1", "log", "log1p", "tanh"):
    register_transcendental(_name, _name)

for _name in ("floor", "ceil", "rint"):
    _register_rounding(_name)


@kernel("exp_bp", elementwise=True, scratch=40)
def exp_bp(xp: Namespace, x: Array, y: Array, gradient: Array) -> Array:
    plain, tiny = gradient * y, np.finfo(y.dtype).tiny
    may_be_plain = is_on_host(y) and x.shape == y.shape
    if may_be_plain and y.size and y.min() >= tiny and y.max() < np.inf:
        return plain
    is_lost = ((y < tiny) | (y == np.inf)) & (xp.abs(x) < _PAST_ANY_FACTOR)
    if may_be_plain and not is_lost.any():
        return plain
    root = xp.exp(x / 4)  # Each factor moves the product the same way, towards the result.
    return xp.where(is_lost & (root < np.inf), gradient * root * root * root * root, plain)


@kernel("round", elementwise=True, scratch=16)
def round_half_away(xp: Namespace, x: Array) -> Array:
    if x.dtype.kind != "f":
        return x.copy()
    # Adding a whole half would carry the float just below it up to 1.
    almost_half = np.nextafter(x.dtype.type(0.5), x.dtype.type(0))
    return xp.trunc(x + xp.copysign(almost_half, x))


@kernel("rsqrt", elementwise=True, scratch=8)
def rsqrt(xp: Namespace, x: Array) -> Array:
    return 1 / xp.sqrt(x)
