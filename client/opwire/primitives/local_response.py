"""Normalization by the neighbors along the last axis.

Its kernels work with a wider exponent where a square is out of range, which a formula could not.
"""

from typing import Any

from opwire.autodiff.pullback import fitted
from opwire.ir import KernelCall, Spec, Value, primitive
from opwire.ir.params import Count, Floats, Scalar
from opwire.ir.rules import check_ndim


@primitive(example={"args": {"depth": 1}, "tensors": [[1, 2, 3, 4]]})
def neighbor_sum(x: Floats, depth: Count) -> Spec:
    """The sum of each element and those within `depth` places of it along the last axis."""
    check_ndim("x", x, 1)
    return x.spec


neighbor_sum.defvjp(lambda g, out, x, depth: neighbor_sum(g, depth))


@primitive(example={"args": {"depth": 1}, "tensors": [[[[[1, 2, 3, 4]]]]]})
def lrn(
    x: Floats, *, depth: Count = 5, bias: Scalar = 1, alpha: Scalar = 1, beta: Scalar = 0.5
) -> KernelCall:
    """x / (bias + alpha s)^beta, where s sums the squares within `depth` along the last axis."""
    return _call(x, depth, bias=bias, alpha=alpha, beta=beta)


@primitive(example={"args": {"depth": 1}, "tensors": [[[[[1, 2, 3]]]], [[[[1, 0, 0]]]]]})
def lrn_bp(
    x: Floats,
    gradient: Floats,
    *,
    depth: Count = 5,
    bias: Scalar = 1,
    alpha: Scalar = 1,
    beta: Scalar = 0.5,
) -> KernelCall:
    """Gradient of LocalResponseNormalization."""
    fitted("gradient", gradient, x)  # Only as a check: the kernel reshapes or broadcasts it.
    return _call(x, depth, bias=bias, alpha=alpha, beta=beta)


lrn.defvjp(lambda g, out, x, **attrs: lrn_bp(x, g, **attrs))


@lrn_bp.defformula
def _(x: Value, gradient: Value, *, depth: int, bias: float, alpha: float, beta: float) -> Value:
    base = bias + alpha * neighbor_sum(x**2, depth)
    direct = fitted("gradient", gradient, x) / base**beta
    return direct - neighbor_sum(direct * x / base, depth) * x * (2.0 * alpha * beta)


def _call(x: Value, depth: int, **scalars: float) -> KernelCall:
    check_ndim("x", x, 1)
    floats: dict[str, Any] = {name: float(number) for name, number in scalars.items()}
    return KernelCall(x.spec, depth=depth, **floats)
