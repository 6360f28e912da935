"""Gradients of the ops between two tensors, each summed back to its input's shape."""

from opwire.composites.arithmetic import floor_divide, floor_mod, squared_difference
from opwire.ir import Definition
from opwire.ops.api import declare, gradient_op
from opwire.ops.families.arithmetic import mod, realdiv, reversedivide, reversemod, reversesubtract
from opwire.ops.families.casting import assign
from opwire.primitives.arithmetic import add, divide, maximum, minimum, multiply, subtract

_NOT_ZEROS = "It gives the true gradients, where ND4J gives zeros."
_SCALAR_Y = "It is right for a scalar y too, for whose gradient ND4J has a wrong formula."
_ONE_AT_A_TIE = "At a tie only x takes the gradient, where ND4J doubles it by crediting both."
_FLOORED = "y's gradient is -eps * floor(x / y), where ND4J gives eps times the remainder."


def _declare(class_name: str, forward: Definition, differs: str = "") -> None:
    doc = f"Gradients of {forward.name} with respect to x and y."
    example = {"tensors": [[1, 2, 3], 2, [1, 1, 1]]}
    declare(class_name, gradient_op(forward, "x y eps", doc, example=example), differs=differs)


_declare("AddBpOp", add)
_declare("SubBpOp", subtract)
_declare("RSubBpOp", reversesubtract)
_declare("SquaredDifferenceBpOp", squared_difference, _SCALAR_Y)
_declare("MulBpOp", multiply)
_declare("DivBpOp", divide, _SCALAR_Y)
_declare("RealDivBp", realdiv, _SCALAR_Y)
_declare("RDivBpOp", reversedivide, _SCALAR_Y)
_declare("FloorDivBpOp", floor_divide)
_declare("FloorModBpOp", floor_mod, _FLOORED)
_declare("ModBpOp", mod, _NOT_ZEROS)
_declare("ReverseModBp", reversemod, _NOT_ZEROS)
_declare("MaximumBp", maximum, _ONE_AT_A_TIE)
_declare("MinimumBp", minimum, _ONE_AT_A_TIE)
_declare("AssignBp", assign)
