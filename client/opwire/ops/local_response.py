"""Normalization by the neighbors along the last axis."""

from dataclasses import KW_ONLY

from opwire.declare.expansion import Backward, Expansion
from opwire.declare.fields import (
    Count,
    Floats,
    IArg,
    OptionalNumber,
    TArg,
)
from opwire.declare.op import Grads, Op
from opwire.declare.rules import check_ndim
from opwire.graph.variable import Variable
from opwire.tensors.spec import Spec, spec_of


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


class LocalResponseNormalization(LocalResponse, Expansion, name="lrn"):
    """x / (bias + alpha s)^beta, where s sums the squares within `depth` along the last axis."""

    aliases = ("local_response_normalization",)
    tensorflow_names = ("LRN",)
    onnx_names = ("LRN",)
    example = {"args": {"depth": 1}, "tensors": [[[[[1, 2, 3, 4]]]]]}

    def expand(self, x: Variable) -> Variable:
        return x / (self.bias + self.alpha * NeighborSum(x**2, self.depth).result) ** self.beta


class LocalResponseNormalizationDerivative(LocalResponse, Backward, name="lrn_bp"):
    """Gradient of LocalResponseNormalization."""

    gradient: Floats

    forward = LocalResponseNormalization
    differs = (
        "Each neighbor's term takes that neighbor's gradient. ND4J applies the gradient last, "
        "which is right only if it is the same in every channel."
    )
    example = {"args": {"depth": 1}, "tensors": [[[[[1, 2, 3]]]], [[[[1, 0, 0]]]]]}
