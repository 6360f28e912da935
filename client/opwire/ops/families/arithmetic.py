"""Arithmetic, element by element. Two operands broadcast."""

from opwire.composites import arithmetic as formulas
from opwire.core.dtypes import is_float
from opwire.ir import COMPLEX, Value, elementwise
from opwire.ir.params import Floats, Numbers
from opwire.ops.api import OpType, declare, gradient_op
from opwire.primitives import arithmetic
from opwire.primitives.checks import checked_divisor


@elementwise
def oneminus(x: Numbers) -> Value:
    """1 - x."""
    return 1 - x


@elementwise
def timesoneminus(x: Numbers) -> Value:
    """x (1 - x)."""
    return x * (1 - x)


@elementwise
def cubederivative(x: Floats) -> Value:
    """The derivative of Cube."""
    return x * x * 3


@elementwise(**COMPLEX)
def reversesubtract(x: Numbers, y: Numbers) -> Value:
    """y - x."""
    return y - x


@elementwise(**COMPLEX)
def reversedivide(x: Numbers, y: Numbers) -> Value:
    """y / x. Integers are truncated towards zero."""
    return arithmetic.divide(y, checked_divisor("x", x))


@elementwise
def mod(x: Numbers, y: Numbers) -> Value:
    """The remainder of x / y. As in ND4J, floats take the sign of y and integers that of x."""
    return x % y if is_float(x.dtype) else formulas.fmod(x, y)


@elementwise
def reversemod(x: Numbers, y: Numbers) -> Value:
    """The remainder of y / x, with the sign of y."""
    return formulas.fmod(y, checked_divisor("x", x))


realdiv = arithmetic.divide.renamed("realdiv")

declare("Negative", arithmetic.negative, OpType.TRANSFORM_SAME, 3, tensorflow="Neg", onnx="Neg")
declare("Abs", arithmetic.absolute, OpType.TRANSFORM_SAME, 0, tensorflow="Abs", onnx="Abs")
declare("Sign", arithmetic.sign, OpType.TRANSFORM_SAME, 1, tensorflow="Sign", onnx="Sign")
declare("OneMinus", oneminus, OpType.TRANSFORM_SAME, 7)
declare("TimesOneMinus", timesoneminus, OpType.TRANSFORM_SAME, 5)
declare(
    "Reciprocal",
    arithmetic.reciprocal,
    OpType.TRANSFORM_SAME,
    11,
    tensorflow="Reciprocal Inv",
    onnx="Reciprocal",
    differs="Integers give float64, since a truncated reciprocal is nearly always 0.",
)
declare("Square", arithmetic.square, OpType.TRANSFORM_SAME, 12, tensorflow="Square")
declare("Cube", formulas.cube, OpType.TRANSFORM_SAME, 6)
declare("CubeBp", gradient_op(formulas.cube, "x gradient", "Gradient of Cube."))
declare("CubeDerivative", cubederivative, OpType.TRANSFORM_STRICT, 21)

declare("AddOp", arithmetic.add, tensorflow="Add AddV2", onnx="Add")
declare("SubOp", arithmetic.subtract, aliases="Sub sub", tensorflow="Sub", onnx="Sub")
declare("RSubOp", reversesubtract, aliases="RSub")
declare(
    "SquaredDifferenceOp",
    formulas.squared_difference,
    aliases="squareddifference",
    tensorflow="SquaredDifference",
)
declare("MulOp", arithmetic.multiply, aliases="Mul", tensorflow="Mul", onnx="Mul")

declare("DivOp", arithmetic.divide, aliases="Div", tensorflow="Div", onnx="Div")
declare("RealDivOp", realdiv, aliases="RealDiv", tensorflow="RealDiv")
declare("RDivOp", reversedivide, aliases="RDiv")
declare("DivideNoNan", formulas.divide_no_nan, tensorflow="DivNoNan")
declare(
    "FloorDivOp",
    formulas.floor_divide,
    tensorflow="FloorDiv",
    differs="It rounds the exact quotient down, to agree with floormod. ND4J truncates integers, "
    "and rounds a quotient of floats first, so that 1 / 0.1 gives 10 rather than 9.",
)
declare(
    "TruncateDivOp",
    formulas.truncate_divide,
    tensorflow="TruncateDiv",
    differs="It truncates the quotient, where ND4J first casts both operands to int32.",
)

declare("FloorModOp", formulas.floor_mod, tensorflow="FloorMod")
declare("ModOp", mod)
declare("FModOp", formulas.fmod, OpType.TRANSFORM_SAME, 15, tensorflow="Mod TruncateMod")
declare("RemainderOp", formulas.remainder, OpType.TRANSFORM_ANY, 14)
declare(
    "ReverseMod",
    reversemod,
    differs="Fractions are kept, where ND4J first casts both operands to int32.",
)
