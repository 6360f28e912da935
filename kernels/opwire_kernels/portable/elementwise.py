import numpy as np

from opwire_kernels.layout import laid_out
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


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
