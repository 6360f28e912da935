"""Comparisons, logic, and choosing between two tensors."""

from opwire.autodiff.backward import Grads
from opwire.ir import Value, elementwise
from opwire.ir.params import Floats, Numbers, Scalar
from opwire.ops.api import OpType, declare
from opwire.ops.families.legacy_logic import exceeds, reaches
from opwire.primitives import comparison
from opwire.primitives.arithmetic import magnitude, maximum, minimum, sign
from opwire.primitives.comparison import isinf, isnan, route_extreme, where
from opwire.primitives.scaling import affine, product

_by_magnitude = elementwise(example={"tensors": [[-3, 1, 2], 2]})


@_by_magnitude
def amax_pairwise(x: Numbers, y: Numbers) -> Value:
    """Whichever of x and y is further from 0, or at a tie y."""
    return where((magnitude(x) > magnitude(y)) | isnan(x), x, y)


@_by_magnitude
def amin_pairwise(x: Numbers, y: Numbers) -> Value:
    """Whichever of x and y is nearer to 0, or at a tie y."""
    return where((magnitude(x) < magnitude(y)) | isnan(x), x, y)


@amax_pairwise.defvjp
@amin_pairwise.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    return route_extreme(g, out != y, x, y)


@elementwise(name="RelativeError")
def relative_error(x: Floats, y: Floats) -> Value:
    """|x - y| / (|x| + |y|), and 0 where both are 0."""
    overflows = isinf(abs(x) + abs(y))
    x, y = where(overflows, x * 0.5, x), where(overflows, y * 0.5, y)
    total = abs(x) + abs(y)
    return abs(x - y) / where(total == 0, 1, total)


@relative_error.defvjp
def _(g: Value, out: Value, x: Value, y: Value) -> Grads:
    mean = affine(abs(x), origin=-abs(y), gain=0.5)  # The sum itself could overflow.
    side = sign(x - y) * (1 + sign(x) * sign(y))  # With opposite signs the error is always 1.
    return [product(g, side, size, 0.25, over=[mean, mean]) for size in (abs(y), -abs(x))]


@elementwise(name="BinaryRelativeError")
def binary_relative_error(x: Floats, y: Floats, *, threshold: Scalar = 0) -> Value:
    """1 where the relative error is above the threshold, and 0 elsewhere."""
    return exceeds(relative_error(x, y), threshold).astype(x.dtype)


@elementwise(name="BinaryMinimalRelativeError")
def binary_minimal_relative_error(
    x: Floats, y: Floats, *, threshold_relative: Scalar = 0, threshold_absolute: Scalar = 0
) -> Value:
    """1 where the relative error is above one threshold and |x - y| reaches the other, or 0."""
    is_above = exceeds(relative_error(x, y), threshold_relative)
    return (is_above & reaches(abs(x - y), threshold_absolute)).astype(x.dtype)


declare("EqualTo", comparison.equal, aliases="equal", tensorflow="Equal", onnx="Equal")
declare("NotEqualTo", comparison.not_equal, tensorflow="NotEqual")
declare("GreaterThan", comparison.greater, tensorflow="Greater", onnx="Greater")
declare(
    "GreaterThanOrEqual", comparison.greater_equal, tensorflow="GreaterEqual", onnx="GreaterOrEqual"
)
declare("LessThan", comparison.less, tensorflow="Less", onnx="Less")
declare("LessThanOrEqual", comparison.less_equal, tensorflow="LessEqual", onnx="LessOrEqual")

declare("IsNaN", isnan, OpType.TRANSFORM_BOOL, 2, tensorflow="IsNan", onnx="IsNaN")
declare("IsInf", isinf, OpType.TRANSFORM_BOOL, 1, tensorflow="IsInf", onnx="IsInf")
declare("IsFinite", comparison.isfinite, OpType.TRANSFORM_BOOL, 3, tensorflow="IsFinite")

_NOT_BITWISE = (
    "Any number but 0 is true, where ND4J casts numbers to int32 and combines their bits."
)
declare(
    "LogicalAnd", comparison.logical_and, tensorflow="LogicalAnd", onnx="And", differs=_NOT_BITWISE
)
declare("LogicalOr", comparison.logical_or, tensorflow="LogicalOr", onnx="Or", differs=_NOT_BITWISE)
declare("LogicalXor", comparison.logical_xor, onnx="Xor", differs=_NOT_BITWISE)
declare(
    "LogicalNot",
    comparison.logical_not,
    tensorflow="LogicalNot",
    onnx="Not",
    differs="A second input is an error, where ND4J ignores it.",
)
declare(
    "Select",
    where,
    tensorflow="SelectV2",
    onnx="Where",
    differs="A smaller cond broadcasts as in NumPy, where ND4J's picks rows; Where does that.",
)

declare("Maximum", maximum, shared_name="Max", tensorflow="Maximum", onnx="Max")
declare("Minimum", minimum, shared_name="Min", tensorflow="Minimum", onnx="Min")
declare("MaxPairwise", maximum.renamed("max_pairwise"), OpType.TRANSFORM_SAME, 7, shared_name="Max")
declare("MinPairwise", minimum.renamed("min_pairwise"), OpType.TRANSFORM_SAME, 8, shared_name="Min")
declare("AMaxPairwise", amax_pairwise, OpType.TRANSFORM_SAME, 34, shared_name="AMax")
declare("AMinPairwise", amin_pairwise, OpType.TRANSFORM_SAME, 35, shared_name="AMin")

declare("RelativeError", relative_error, OpType.TRANSFORM_SAME, 26)
declare("BinaryRelativeError", binary_relative_error, OpType.TRANSFORM_SAME, 27)
declare("BinaryMinimalRelativeError", binary_minimal_relative_error, OpType.TRANSFORM_SAME, 28)
