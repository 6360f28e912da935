"""The ops, under ND4J's class names."""

from typing import TYPE_CHECKING

from opwire.declare import registry
from opwire.ops.activation import (
    Identity,
    LogSoftMax,
    RectifiedLinear,
    RectifiedLinearDerivative,
    Sigmoid,
    SigmoidBp,
    SoftMax,
    StopGradient,
    Tanh,
    TanhBp,
)
from opwire.ops.beta import BetaDensity, BetaInc, BetaIncDerivative
from opwire.ops.broadcast import (
    AddOp,
    DivideNoNan,
    DivOp,
    FloorDivOp,
    FloorModOp,
    Maximum,
    Minimum,
    MulOp,
    Pow,
    PowBp,
    SubOp,
)
from opwire.ops.compare import (
    EqualTo,
    GreaterThan,
    GreaterThanOrEqual,
    IsFinite,
    IsInf,
    IsNaN,
    LessThan,
    LessThanOrEqual,
    LogicalAnd,
    LogicalNot,
    LogicalOr,
    LogicalXor,
    NotEqualTo,
    Select,
)
from opwire.ops.elementwise import Abs, Cast, Exp, Log, Log1p, Negative, Sign, Sqrt, Square
from opwire.ops.gather import Gather, GatherBp
from opwire.ops.linalg import Mmul
from opwire.ops.reduce import ArgMax, Mean, ReduceMax, ReduceMin, Sum
from opwire.ops.reduce_bp import MaxBp, MeanBp, MinBp, SumBp
from opwire.ops.scalar import ScalarReverseSubtraction
from opwire.ops.scan import CumSum, CumSumBp
from opwire.ops.segment import (
    UnsortedSegmentProd,
    UnsortedSegmentProdBp,
    UnsortedSegmentProdHvp,
    UnsortedSegmentSum,
    UnsortedSegmentSumBp,
)
from opwire.ops.shape import BroadcastAs, BroadcastTo, Permute, Reshape, Reshapeas, SumAs
from opwire.ops.slicing import Slice, SliceBp, StridedSlice, StridedSliceBp
from opwire.ops.smooth import LogSigmoid, SoftPlus
from opwire.ops.special import Digamma, Lgamma, Polygamma

__all__ = [
    "Abs",
    "AddOp",
    "ArgMax",
    "BetaDensity",
    "BetaInc",
    "BetaIncDerivative",
    "BroadcastAs",
    "BroadcastTo",
    "Cast",
    "CumSum",
    "CumSumBp",
    "Digamma",
    "DivOp",
    "DivideNoNan",
    "EqualTo",
    "Exp",
    "FloorDivOp",
    "FloorModOp",
    "Gather",
    "GatherBp",
    "GreaterThan",
    "GreaterThanOrEqual",
    "Identity",
    "IsFinite",
    "IsInf",
    "IsNaN",
    "LessThan",
    "LessThanOrEqual",
    "Lgamma",
    "Log",
    "Log1p",
    "LogSigmoid",
    "LogSoftMax",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "LogicalXor",
    "MaxBp",
    "Maximum",
    "Mean",
    "MeanBp",
    "MinBp",
    "Minimum",
    "Mmul",
    "MulOp",
    "Negative",
    "NotEqualTo",
    "Permute",
    "Polygamma",
    "Pow",
    "PowBp",
    "RectifiedLinear",
    "RectifiedLinearDerivative",
    "ReduceMax",
    "ReduceMin",
    "Reshape",
    "Reshapeas",
    "ScalarReverseSubtraction",
    "Select",
    "Sigmoid",
    "SigmoidBp",
    "Sign",
    "Slice",
    "SliceBp",
    "SoftMax",
    "SoftPlus",
    "Sqrt",
    "Square",
    "StopGradient",
    "StridedSlice",
    "StridedSliceBp",
    "SubOp",
    "Sum",
    "SumAs",
    "SumBp",
    "Tanh",
    "TanhBp",
    "UnsortedSegmentProd",
    "UnsortedSegmentProdBp",
    "UnsortedSegmentProdHvp",
    "UnsortedSegmentSum",
    "UnsortedSegmentSumBp",
]

if not TYPE_CHECKING:  # Or a checker would let any name through.

    def __getattr__(name: str) -> None:
        raise AttributeError(f"opwire.ops has no class {name}{registry.class_hint(name)}")
