# mypy: ignore-errors
# ruff: noqa
"""Ops between two tensors that broadcast, other than arithmetic."""

from dataclasses import KW_ONLY
from typing import Annotated

from opwire.legacy._adapter import ops
from opwire.legacy._adapter import Expansion
from opwire.legacy._families import Elementwise, Pairwise
from opwire.legacy._fields import (
    ABSENT,
    Floats,
    Maybe,
    OptionalNumber,
    Role,
    ShapeOnly,
    TArg,
    Values,
)
from opwire.legacy._adapter import Grads
from opwire.ops.api.op_type import OpType
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import share_extreme
from opwire.legacy.scaling import affine, product


class Assign(Expansion, Pairwise, name="assign"):
    """y, in the shape to which x and y broadcast."""

    x: Annotated[Values, ShapeOnly()]
    y: Values

    widens = False

    def expand(self, x: Variable, y: Variable) -> Variable:
        return ops.BroadcastAs(y, x == y).result  # Read only for its shape, so it never runs.


class CopyOp(Expansion, name="copy"):
    """A copy of x or, with a y, what assign gives."""

    x: Values
    y: Annotated[Maybe, Role.VALUES] = ABSENT

    op_type, op_num, widens = OpType.TRANSFORM_SAME, 1, False
    example = {"tensors": [[1, 2, 3]]}

    def expand(self, x: Variable, y: Variable | None) -> Variable:
        return x if y is None else Assign(x, y).result


class Set(CopyOp, name="set"):
    """A copy of x or, with a y, what assign gives."""

    op_type, op_num = OpType.TRANSFORM_ANY, 1


class ByMagnitude(Pairwise):
    op_type = OpType.TRANSFORM_SAME
    example = {"tensors": [[-3, 1, 2], 2]}

    def vjp(self, g: Variable) -> Grads:
        return share_extreme(g, self.result != self.y, self.operands)


class AMaxPairwise(ByMagnitude, name="amax_pairwise"):
    """Whichever of x and y is further from 0, or at a tie y."""

    shared_name, op_num = "AMax", 34


class AMinPairwise(ByMagnitude, name="amin_pairwise"):
    """Whichever of x and y is nearer to 0, or at a tie y."""

    shared_name, op_num = "AMin", 35


class ATan2(Elementwise, name="tf_atan2"):
    """The angle of the point (x, y), from -pi to pi."""

    y: Floats
    x: Floats

    tensorflow_names = ("Atan2",)
    example = {"tensors": [[1, 1, -1], [1, -1, 0]]}

    def vjp(self, g: Variable) -> Grads:
        y, x = self.operands
        # The plain squares could overflow or underflow.
        scale = ops.StopGradient(ops.Maximum(abs(x), abs(y)).result).result
        u, v = x / scale, y / scale
        weight = g / (u**2 + v**2)
        return [weight * u / scale, -weight * v / scale]


class OfFloats(Pairwise):
    x: Floats
    y: Floats

    op_type = OpType.TRANSFORM_SAME


class RelativeError(OfFloats, name="RelativeError"):
    """|x - y| / (|x| + |y|), and 0 where both are 0."""

    op_num = 26

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        mean = affine(abs(x), origin=-abs(y), gain=0.5)  # The sum itself could overflow.
        signs = ops.Sign(x).result * ops.Sign(y).result
        side = ops.Sign(x - y).result * (1 + signs)  # With opposite signs the error is always 1.
        return [product(g, side, size, 0.25, over=[mean, mean]) for size in (abs(y), -abs(x))]


class BinaryRelativeError(Expansion, OfFloats, name="BinaryRelativeError"):
    """1 where the relative error is above the threshold, and 0 elsewhere."""

    _: KW_ONLY
    threshold: TArg[OptionalNumber] = 0

    op_num = 27

    def expand(self, x: Variable, y: Variable) -> Variable:
        return ops.Step(RelativeError(x, y).result, cutoff=self.threshold).result


class BinaryMinimalRelativeError(Expansion, OfFloats, name="BinaryMinimalRelativeError"):
    """1 where the relative error is above one threshold and |x - y| reaches the other, or 0."""

    _: KW_ONLY
    threshold_relative: TArg[OptionalNumber] = 0
    threshold_absolute: TArg[OptionalNumber] = 0

    op_num = 28

    def expand(self, x: Variable, y: Variable) -> Variable:
        relative = ops.ScalarGreaterThan(RelativeError(x, y).result, self.threshold_relative)
        absolute = ops.ScalarGreaterThanOrEqual(abs(x - y), self.threshold_absolute)
        return (relative.result & absolute.result).astype(x.dtype)
