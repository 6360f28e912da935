"""Exponentials, logarithms, powers and square roots."""

from opwire.ops.api import OpType, declare
from opwire.primitives.exponential import exp, expm1, log, log1p, rsqrt, sqrt
from opwire.primitives.power import power, power_bp

declare("Exp", exp, OpType.TRANSFORM_STRICT, 23, tensorflow="Exp", onnx="Exp")
declare("Expm1", expm1, OpType.TRANSFORM_STRICT, 51, tensorflow="Expm1")
declare("Log", log, OpType.TRANSFORM_STRICT, 24, tensorflow="Log", onnx="Log")
declare("Log1p", log1p, OpType.TRANSFORM_STRICT, 44, aliases="Log1p", tensorflow="Log1p")
declare("Sqrt", sqrt, OpType.TRANSFORM_FLOAT, 1, tensorflow="Sqrt", onnx="Sqrt")
declare("RSqrt", rsqrt, OpType.TRANSFORM_FLOAT, 3, tensorflow="Rsqrt")
declare("Pow", power, tensorflow="Pow", onnx="Pow")
declare("PowPairwise", power.renamed("pow_pairwise"), OpType.TRANSFORM_ANY, 4)
declare(
    "PowBp",
    power_bp,
    differs="dldz broadcasts too, y's gradient is 0 at x = 0, where ND4J multiplies by ln 0, and "
    "an overflow of x^y spoils no gradient that is in range.",
)
