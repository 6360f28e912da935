"""Gradients of the ops between two tensors, each summed back to its input's shape."""

from opwire.autodiff.pullback import pullback
from opwire.ir.definition import by_name, composite
from opwire.ir.node import Value
from opwire.ir.params import Floats
from opwire.ops.api.declare import declare

_NOT_ZEROS = "It gives the true gradients, where ND4J gives zeros."
_SCALAR_Y = "It is right for a scalar y too, for whose gradient ND4J has a wrong formula."
_ONE_AT_A_TIE = "At a tie only x takes the gradient, where ND4J doubles it by crediting both."
_FLOORED = "y's gradient is -eps * floor(x / y), where ND4J gives eps times the remainder."


def _declare(class_name: str, forward: str, differs: str = "") -> None:
    def gradients(x: Floats, y: Floats, eps: Floats) -> list[Value]:
        return pullback(by_name(forward)(x, y), [x, y], eps=eps)

    doc = f"Gradients of {forward} with respect to x and y."
    example = {"tensors": [[1, 2, 3], 2, [1, 1, 1]]}
    declare(
        class_name,
        composite(gradients, name=f"{forward}_bp", doc=doc, example=example),
        differs=differs,
    )


_declare("AddBpOp", "add")
_declare("SubBpOp", "subtract")
_declare("RSubBpOp", "reversesubtract")
_declare("SquaredDifferenceBpOp", "squaredsubtract", _SCALAR_Y)
_declare("MulBpOp", "multiply")
_declare("DivBpOp", "divide", _SCALAR_Y)
_declare("RealDivBp", "realdiv", _SCALAR_Y)
_declare("RDivBpOp", "reversedivide", _SCALAR_Y)
_declare("FloorDivBpOp", "floordiv")
_declare("FloorModBpOp", "floormod", _FLOORED)
_declare("ModBpOp", "mod", _NOT_ZEROS)
_declare("ReverseModBp", "reversemod", _NOT_ZEROS)
_declare("MaximumBp", "maximum", _ONE_AT_A_TIE)
_declare("MinimumBp", "minimum", _ONE_AT_A_TIE)
_declare("AssignBp", "assign")
