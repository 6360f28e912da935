"""Launches the kernels of the regularized incomplete beta function and its derivatives."""

from opwire_kernels import beta
from opwire_kernels.cuda.launch import FLOATS, one_thread_each, operand
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.cuda.walk import MAX_AXES, walk_of
from opwire_kernels.table import Array, Namespace

_CONSTANTS = {name: value for name, value in vars(beta).items() if name.isupper()}
MODULE, DERIVATIVE_MODULE = (
    Module(f"{name}.cu", {name: [(t,) for t in FLOATS]}, MAX_AXES=MAX_AXES, **_CONSTANTS)
    for name in ("betainc", "beta_derivative")
)


@kernel("betainc")
def betainc(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    shape, walk = walk_of(a, b, x)
    out = xp.empty(shape, x.dtype)
    evaluate = MODULE.function(xp, "betainc", x.dtype)
    evaluate(*one_thread_each(out.size), (*(operand(xp, v) for v in (a, b, x)), walk, out))
    return out


@kernel("betainc_derivative", "beta_density", scratch=8, cost=64)
def derivative(
    xp: Namespace, a: Array, b: Array, x: Array, *, a_order: int = 0, b_order: int = 0
) -> Array:
    shape, walk = walk_of(a, b, x)
    out = xp.empty(shape, xp.float64)
    args = *(operand(xp, v) for v in (a, b, x)), walk, a_order, b_order, out
    DERIVATIVE_MODULE.function(xp, "beta_derivative", x.dtype)(*one_thread_each(out.size), args)
    return out
