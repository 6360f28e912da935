"""The rules for TensorFlow's ops.

Most ops map directly, through `tensorflow_names` in the catalogue. These modules add or replace a
rule where TensorFlow's op takes other arguments or gives other results.
"""

from opwire.importers.base import op_names
from opwire.importers.tensorflow.rules import (  # noqa: F401 - Importing them registers their rules.
    convolution,
    elementwise,
    image,
    indexing,
    layers,
    linalg,
    random,
    recurrent,
    reduction,
    shape,
    special,
)
from opwire.importers.tensorflow.rules.table import RULES as RULES

HINTS = op_names("grad_a grad_b grad_x grad_y message use_locking validate_indices")
"""Attributes that change no value."""

SIZED_BY_VALUES = op_names("BroadcastGradientArgs ListDiff Unique Where")
"""Their output shapes depend on values. Later ranks may too, so constant inputs are evaluated."""

DATA_MOVEMENT = op_names("""
    BatchToSpaceND Bitcast BroadcastTo Concat ConcatV2 DynamicStitch ExpandDims Fill Gather GatherNd
    GatherV2 MirrorPad OneHot OnesLike Pack Pad PadV2 Reshape ReverseV2 Select SelectV2 Slice
    SpaceToBatchND Split SplitV Squeeze StopGradient StridedSlice Tile Transpose Unpack ZerosLike
""")
ARITHMETIC = op_names("""
    Abs Add AddV2 Ceil Div Equal Floor Greater GreaterEqual Less LessEqual Maximum Minimum Mul Neg
    NotEqual RealDiv Reciprocal Rsqrt Sqrt Square Sub
""")
"""On floats, only these two sets are folded. TensorFlow may round other ops differently."""

NEVER_FOLDED = op_names("Cast Empty EuclideanNorm HistogramFixedWidth Mean SegmentMean")
"""Even on integers, TensorFlow rounds or overflows in these, or leaves memory uninitialized."""
NEVER_FOLDED |= op_names("""
    Multinomial RandomPoissonV2 RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt
    TruncatedNormal
""")

COMPUTED_IN_FLOAT32 = op_names("""
    ApplyGradientDescent EluGrad LeakyReluGrad ReciprocalGrad RsqrtGrad SeluGrad SigmoidGrad
    SoftmaxCrossEntropyWithLogits SoftplusGrad Softsign SoftsignGrad
    SparseSoftmaxCrossEntropyWithLogits SqrtGrad TanhGrad Xlog1py Xlogy
""")
"""Their rules take several steps, so they get half types as float32 and round only the result."""
