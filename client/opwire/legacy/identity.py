# mypy: ignore-errors
# ruff: noqa
"""Ops that give their inputs back."""

from typing import Annotated

from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import Many, Role, Values
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.activation import RuleBp


class Identity(Elementwise, name="identity"):
    """x itself."""

    x: Values

    aliases = ("linear",)
    tensorflow_names = ("Identity", "DeepCopy", "CopyHost")
    onnx_names = ("Identity",)
    example = {"tensors": [[1, 2]]}

    def vjp(self, g: Variable) -> Grads:
        return [g]


class IdentityBp(RuleBp, name="identity_bp"):
    """Gradient of Identity."""

    forward = Identity
    widens = False
    aliases = ("LinearGrad",)


class IdentityN(Expansion, name="identity_n"):
    """Each tensor itself, in its own shape and dtype."""

    arrays: Annotated[Many, Role.ANYTHING]

    widens = False
    tensorflow_names = ("IdentityN",)
    example = {"tensors": [[1, 2], [[True]]]}

    def expand(self, arrays: tuple[Variable, ...]) -> Results:
        return arrays


class StopGradient(Elementwise, name="stop_gradient"):
    """x itself, which gradients then take for a constant."""

    x: Values

    aliases = tensorflow_names = ("StopGradient",)
    example = {"tensors": [[1, 2]]}

    def vjp(self, g: Variable) -> Grads:
        return [0]


class OldAssign(Identity, name="old_assign"):
    """x itself."""

    op_type, op_num = OpType.TRANSFORM_ANY, 0
    shared_name = "Assign"
