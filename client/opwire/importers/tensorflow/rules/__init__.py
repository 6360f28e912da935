"""The catalogue's `tensorflow_names`, and rules for where TensorFlow means something else."""

from opwire.importers.tensorflow.rules import (
    elementwise,
    indexing,
    layers,
    linalg,
    reduce,
    shape,
    special,
)
from opwire.importers.tensorflow.rules.table import RULES

HINTS = frozenset(
    {"grad_a", "grad_b", "grad_x", "grad_y", "message", "use_locking", "validate_indices"}
)
"""Attributes that change no value."""

SIZED_BY_VALUES = frozenset({"BroadcastGradientArgs", "ListDiff", "Unique", "Where"})
"""Of constants, only evaluating these tells their shapes, and later ranks may hang on those."""

MOVES = frozenset(
    [
        "BatchToSpaceND",
        "Bitcast",
        "BroadcastTo",
        "Concat",
        "ConcatV2",
        "DynamicStitch",
        "ExpandDims",
        "Fill",
        "Gather",
        "GatherNd",
        "GatherV2",
        "MirrorPad",
        "OneHot",
        "OnesLike",
        "Pack",
        "Pad",
        "PadV2",
        "Reshape",
        "ReverseV2",
        "Select",
        "SelectV2",
        "Slice",
        "SpaceToBatchND",
        "Split",
        "SplitV",
        "Squeeze",
        "StopGradient",
        "StridedSlice",
        "Tile",
        "Transpose",
        "Unpack",
        "ZerosLike",
    ]
)
ARITHMETIC = frozenset(
    [
        "Abs",
        "Add",
        "AddV2",
        "Ceil",
        "Div",
        "Equal",
        "Floor",
        "Greater",
        "GreaterEqual",
        "Less",
        "LessEqual",
        "Maximum",
        "Minimum",
        "Mul",
        "Neg",
        "NotEqual",
        "RealDiv",
        "Reciprocal",
        "Rsqrt",
        "Sqrt",
        "Square",
        "Sub",
    ]
)
"""Of floats only these two kinds are folded, since TensorFlow's other values may not be ours."""

NEVER_FOLDED = frozenset(
    {"Cast", "Empty", "HistogramFixedWidth", "Mean", "EuclideanNorm", "SegmentMean"}
)
"""Even of integers, TensorFlow rounds or wraps on the way to these, or leaves memory unwritten."""

OF_SEVERAL_STEPS = frozenset(
    [
        "ApplyGradientDescent",
        "EluGrad",
        "LeakyReluGrad",
        "ReciprocalGrad",
        "RsqrtGrad",
        "SeluGrad",
        "SigmoidGrad",
        "SoftmaxCrossEntropyWithLogits",
        "SoftplusGrad",
        "Softsign",
        "SoftsignGrad",
        "SparseSoftmaxCrossEntropyWithLogits",
        "SqrtGrad",
        "TanhGrad",
        "Xlog1py",
        "Xlogy",
    ]
)
"""Their rules are given half types as float32, so that only the result is rounded."""

__all__ = [
    "ARITHMETIC",
    "HINTS",
    "MOVES",
    "NEVER_FOLDED",
    "OF_SEVERAL_STEPS",
    "RULES",
    "SIZED_BY_VALUES",
    "elementwise",
    "indexing",
    "layers",
    "linalg",
    "reduce",
    "shape",
    "special",
]
