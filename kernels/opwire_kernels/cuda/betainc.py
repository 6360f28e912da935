"""Launches betainc.cu: the regularized incomplete beta function."""

from opwire_kernels import beta
from opwire_kernels.cuda.launch import FLOATS, one_thread_each, operand
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.cuda.walk import MAX_AXES, walk_of
from opwire_kernels.table import Array, Namespace

MODULE = Module(
    "betainc.cu",
    {"betainc": [(t,) for t in FLOATS]},
    MAX_AXES=MAX_AXES,
    **{name: value for name, value in vars(beta).items() if name.isupper()},
)


@kernel("betainc")
def betainc(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    shape, walk = walk_of(a, b, x)
    out = xp.empty(shape, x.dtype)
    evaluate = MODULE.function(xp, "betainc", x.dtype)
    evaluate(*one_thread_each(out.size), (*(operand(xp, v) for v in (a, b, x)), walk, out))
    return out
