# mypy: ignore-errors
# ruff: noqa
"""Gradients of the ops between two tensors, each summed back to its input's shape."""

from opwire.legacy._adapter import Backward
from opwire.legacy._fields import Floats
from opwire.legacy import broadcast, pairwise

_NOT_ZEROS = "It gives the true gradients, where ND4J gives zeros."
_SCALAR_Y = "It is right for a scalar y too, for whose gradient ND4J has a wrong formula."
_ONE_AT_A_TIE = "At a tie only x takes the gradient, where ND4J doubles it by crediting both."


class PairwiseBp(Backward):
    x: Floats
    y: Floats
    eps: Floats

    example = {"tensors": [[1, 2, 3], 2, [1, 1, 1]]}


class AddBpOp(PairwiseBp, name="add_bp"):
    """Gradients of add with respect to x and y."""

    forward = broadcast.AddOp


class SubBpOp(PairwiseBp, name="subtract_bp"):
    """Gradients of subtract with respect to x and y."""

    forward = broadcast.SubOp


class RSubBpOp(PairwiseBp, name="reversesubtract_bp"):
    """Gradients of reversesubtract with respect to x and y."""

    forward = broadcast.RSubOp


class SquaredDifferenceBpOp(PairwiseBp, name="squaredsubtract_bp"):
    """Gradients of squaredsubtract with respect to x and y."""

    forward = broadcast.SquaredDifferenceOp
    differs = _SCALAR_Y


class MulBpOp(PairwiseBp, name="multiply_bp"):
    """Gradients of multiply with respect to x and y."""

    forward = broadcast.MulOp


class DivBpOp(PairwiseBp, name="divide_bp"):
    """Gradients of divide with respect to x and y."""

    forward = broadcast.DivOp
    differs = _SCALAR_Y


class RealDivBp(PairwiseBp, name="realdiv_bp"):
    """Gradients of realdiv with respect to x and y."""

    forward = broadcast.RealDivOp
    differs = _SCALAR_Y


class RDivBpOp(PairwiseBp, name="reversedivide_bp"):
    """Gradients of reversedivide with respect to x and y."""

    forward = broadcast.RDivOp
    differs = _SCALAR_Y


class FloorDivBpOp(PairwiseBp, name="floordiv_bp"):
    """Gradients of floordiv with respect to x and y."""

    forward = broadcast.FloorDivOp


class FloorModBpOp(PairwiseBp, name="floormod_bp"):
    """Gradients of floormod with respect to x and y."""

    forward = broadcast.FloorModOp
    differs = "y's gradient is -eps * floor(x / y), where ND4J gives eps times the remainder."


class ModBpOp(PairwiseBp, name="mod_bp"):
    """Gradients of mod with respect to x and y."""

    forward = broadcast.ModOp
    differs = _NOT_ZEROS


class ReverseModBp(PairwiseBp, name="reversemod_bp"):
    """Gradients of reversemod with respect to x and y."""

    forward = broadcast.ReverseMod
    differs = _NOT_ZEROS


class MaximumBp(PairwiseBp, name="maximum_bp"):
    """Gradients of maximum with respect to x and y."""

    forward = broadcast.Maximum
    differs = _ONE_AT_A_TIE


class MinimumBp(PairwiseBp, name="minimum_bp"):
    """Gradients of minimum with respect to x and y."""

    forward = broadcast.Minimum
    differs = _ONE_AT_A_TIE


class AssignBp(PairwiseBp, name="assign_bp"):
    """Gradients of assign with respect to x and y."""

    forward = pairwise.Assign
