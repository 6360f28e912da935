# mypy: ignore-errors
# ruff: noqa
"""Normalization by the neighbors along the last axis."""

from dataclasses import KW_ONLY
from typing import Any

from opwire.legacy._adapter import ops
from opwire.core.spec import Spec, spec_of
from opwire.legacy._fields import (
    Count,
    Floats,
    IArg,
    OptionalNumber,
    TArg,
)
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree_loosely, check_ndim, check_broadcasts
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.loose_gradient import is_one_value


class NeighborSum(Op, name="neighbor_sum"):
    """The sum of each element and those within `depth` places of it along the last axis."""

    x: Floats
    depth: IArg[Count]

    example = {"args": {"depth": 1}, "tensors": [[1, 2, 3, 4]]}

    def infer(self) -> Spec:
        check_ndim("x", self.x, 1)
        return spec_of(self.x.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return NeighborSum(g, self.depth).results


class LocalResponse(Op):
    x: Floats
    _: KW_ONLY
    depth: IArg[Count] = 5
    bias: TArg[OptionalNumber] = 1
    alpha: TArg[OptionalNumber] = 1
    beta: TArg[OptionalNumber] = 0.5

    def infer(self) -> Spec:
        check_ndim("x", self.x, 1)
        return spec_of(self.x.shape, self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return self.args | {name: float(self.args[name]) for name in ("bias", "alpha", "beta")}


class LocalResponseNormalization(LocalResponse, name="lrn"):
    """x / (bias + alpha s)^beta, where s sums the squares within `depth` along the last axis."""

    aliases = ("local_response_normalization",)
    tensorflow_names = ("LRN",)
    onnx_names = ("LRN",)
    example = {"args": {"depth": 1}, "tensors": [[[[[1, 2, 3, 4]]]]]}

    def vjp(self, g: Variable) -> Grads:
        return LocalResponseNormalizationDerivative(self.x, g, **self.args).results


class LocalResponseNormalizationDerivative(LocalResponse, Fused, name="lrn_bp"):
    """Gradient of LocalResponseNormalization."""

    gradient: Floats

    differs = (
        "Each neighbor's term takes that neighbor's gradient. ND4J applies the gradient last, "
        "which is right only if it is the same in every channel."
    )
    example = {"args": {"depth": 1}, "tensors": [[[[[1, 2, 3]]]], [[[[1, 0, 0]]]]]}

    def infer(self) -> Spec:
        if not (self._is_reshaped or is_one_value(self.gradient)):
            check_broadcasts("gradient", self.gradient.shape, self.x.shape)
        return super().infer()

    def expand(self, x: Variable, g: Variable) -> Variable:
        if is_one_value(g):
            g = g.reshape(())
        elif self._is_reshaped:
            g = ops.Reshapeas(g, x).result
        base = self.bias + self.alpha * NeighborSum(x**2, self.depth).result
        direct = g / base**self.beta
        through_base = NeighborSum(direct * x / base, self.depth).result
        return direct - through_base * x * (2.0 * self.alpha * self.beta)

    @property
    def _is_reshaped(self) -> bool:
        """Whether the gradient has the shape of x, but for axes of size 1."""
        given, shape = self.gradient.shape, self.x.shape
        return None not in (*given, *shape) and agree_loosely(given, shape)
