"""A use or two of each TensorFlow op that can be imported. TensorFlow gives the expected values."""

import numpy as np

from tests.support.case import bf16, bools, f16, f32, f64, i8, i32, i64, inf, nan, u8


class Row:
    """Inputs go by position. An array is fed, a tuple is a list, and the rest are constants."""

    def __init__(self, op, *inputs, **attributes):
        self.op, self.inputs, self.attributes = op, inputs, attributes


def rows(names, *inputs, **attributes):
    return [Row(name, *inputs, **attributes) for name in names.split()]


def normal(*shape):
    return np.asarray(np.random.default_rng(shape).normal(size=shape), "float32")


def each_pair(x, y):
    return x[:, None], y


EDGES = f32(-inf, -200, -2.5, -1, -0.5, -0.0, 0, 0.1, 0.5, 1, 1.5, 2.5, 3, 7, inf, nan)
FINITE = EDGES[1:-2]
WHOLES = i32(-7, -2, -1, 0, 1, 3, 6, 40)
TRUTHS = bools(True, False)
ONE, TWO = f32(1)[0], f32(2)[0]
MATRIX, CUBE, IMAGE, SQUARES = normal(3, 4), normal(2, 3, 4), normal(2, 4, 4, 3), normal(2, 3, 3)
DEFINITE = SQUARES @ SQUARES.mT + np.eye(3, dtype="float32")
SPOILT = f32([1, nan, 3], [nan, 2, 2], [-inf, -inf, -inf], [nan, nan, nan], [0, inf, 4])
CHANNELS = f32(1, 2, 3), f32(0, -1, 1), f32(0.5, 0, -1), f32(1e-6, 2, 3)
PLACES = i32([2, 1], [0, 3])

ELEMENTWISE = [
    *rows(
        """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Elu Erf Erfc Exp Expm1 Floor
        Inv IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p Neg Reciprocal Relu Relu6 Rint Round
        Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh
        CopyHost DeepCopy Identity OnesLike Snapshot StopGradient ZerosLike""",
        EDGES,
    ),
    *rows("Abs Invert Neg Relu Relu6 Round Sign Square", WHOLES),
    *rows("Exp Sigmoid Tanh", f16(-3, 0.1, 2)),
    *rows("Exp Sigmoid Tanh", bf16(-3, 0.1, 2)),
    *rows(
        """Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual
        Maximum Minimum Mod Mul MulNoNan NotEqual Pow RealDiv SquaredDifference Sub TruncateDiv
        TruncateMod Xdivy Xlog1py Xlogy""",
        *each_pair(EDGES, EDGES),
    ),
    *rows("Igamma Igammac IgammaGradA Polygamma Zeta", *each_pair(np.append(FINITE, TWO), FINITE)),
    *rows("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod", *each_pair(WHOLES, i32(-2, 3))),
    *rows("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", *each_pair(WHOLES, WHOLES)),
    *rows("LeftShift RightShift Mul Sub", *each_pair(u8(1, 255), u8(0, 7, 8, 200))),
    Row("Pow", *each_pair(WHOLES, i32(0, 3))),
    *rows("LogicalAnd LogicalOr Equal", *each_pair(TRUTHS, TRUTHS)),
    Row("LogicalNot", TRUTHS),
    *rows(
        """EluGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad
        SoftplusGrad SoftsignGrad SqrtGrad TanhGrad""",
        *np.meshgrid(EDGES, EDGES),
    ),
    Row("LeakyRelu", EDGES, alpha=2.0),
    Row("Betainc", *np.meshgrid(FINITE, FINITE, FINITE)),
    Row("Betainc", f64(0.5, 2, 30), f64(3)[0], f64(0.1, 0.5, 0.9)),
    Row("ClipByValue", EDGES, -ONE, TWO),
    Row("ClipByValue", FINITE, FINITE[::-1], 0 * FINITE),
    *[Row("Cast", FINITE, DstT=dtype) for dtype in ("bool", "int32", "float16", "bfloat16")],
    Row("Cast", i32(-1, 300), DstT="uint8"),
    Row("Cast", TRUTHS, DstT="float64"),
    Row("Bitcast", FINITE, type="uint8"),
    *rows("CheckNumerics CheckNumericsV2 PreventGradient", FINITE, message="x"),
    Row("Const", value=bf16(1, 2), dtype="bfloat16"),
    Row("IdentityN", (EDGES, WHOLES)),
    Row("FakeQuantWithMinMaxArgs", FINITE, min=-3.0, max=4.0, num_bits=3),
    Row("FakeQuantWithMinMaxVars", FINITE, -ONE, TWO, narrow_range=True),
    Row("FakeQuantWithMinMaxVarsPerChannel", MATRIX, f32(-1, -2, 0, 1), f32(1, 0, 2, 3)),
    Row("Select", TRUTHS, CUBE, -CUBE),
    Row("Select", CUBE > 0, CUBE, -CUBE),
    Row("SelectV2", TRUTHS, normal(2, 2), ONE),
]

REDUCTIONS = [
    *[
        Row(name, x, axes, keep_dims=keep)
        for name in ("EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum")
        for x, axes, keep in [
            (CUBE, [0, -1], True),
            (CUBE, [], False),
            (SPOILT, 1, False),
            (normal(0, 2), 0, False),
            (i32([100, 100, 99], [-3, -4, 0]), 1, False),
        ]
    ],
    *rows("Mean Prod Sum", i8(100, 100, 99), 0),
    *rows("All Any", CUBE > 0, [1]),
    *rows("All Any", CUBE > 0, []),
    *rows("ArgMax ArgMin", SPOILT, 1, output_type="int32"),
    *rows("ArgMax ArgMin", CUBE > 0, -1),
    *rows("Cumprod Cumsum", CUBE, -2, exclusive=True, reverse=True),
    Row("AddN", (CUBE, CUBE, -CUBE)),
    Row("AccumulateNV2", (CUBE, CUBE), shape=CUBE.shape),
    Row("L2Loss", CUBE),
    *rows("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum", SPOILT, i32(0, 0, 2, 3, 3)),
    *rows("SegmentMax SegmentMean SegmentMin", i32(-3, -4, 7), i64(1, 1, 3)),
    *[
        Row(f"UnsortedSegment{name}", *inputs)
        for name in ("Max", "Min", "Prod", "Sum")
        for inputs in [
            (CUBE, i32([0, 3, -1], [3, 3, 0]), 5),
            (SPOILT, i32(0, 0, 1, 3, 4), 5),
            (WHOLES[:3], i64(2, 0, 2), 3),
        ]
    ],
    Row("Bincount", i32(1, 1, 5, 0), 4, []),
    Row("Bincount", i32(1, 1, 5, 0), 7, f32(1, 2, 3, 4)),
    Row("HistogramFixedWidth", np.arange(-2, 13, dtype="float32") / 10, f32(0, 1), 10),
    Row("HistogramFixedWidth", WHOLES, i32(0, 7), 3, dtype="int64"),
    Row("InTopK", f32([1, 2, 2], [3, 1, 2], [0, inf, 1], [nan, 1, 0]), i32(2, 2, 1, 1), k=1),
    Row("InTopKV2", MATRIX, i32(0, 1, 2), 2),
    Row("TopKV2", f32([1, 3, 3, 2], [0, -inf, inf, 0]), 3, index_type="int64"),
    Row("NthElement", CUBE, 1, reverse=True),
    Row("ListDiff", i32(3, 1, 3, 2), i32(1, 7)),
    Row("ListDiff", f32(nan, 1, -0.0), f32(nan, 0), out_idx="int64"),
    *rows("Unique UniqueWithCounts", f32(3, nan, 0, 3, nan, -0.0)),
    Row("Unique", i32(3, 1, 3), out_idx="int64"),
    Row("Where", CUBE > 0),
    Row("Where", EDGES),
]

SHAPES = [
    *rows("Rank Shape Size", CUBE),
    Row("ShapeN", (CUBE, EDGES), out_type="int64"),
    Row("EnsureShape", CUBE, shape=[None, 3, None]),
    Row("PlaceholderWithDefault", CUBE, shape=None),
    Row("Reshape", CUBE, [4, -1]),
    Row("ExpandDims", CUBE, -1),
    Row("Squeeze", normal(1, 2, 1), axis=[-1]),
    Row("Transpose", CUBE, [1, 2, 0]),
    Row("BroadcastTo", MATRIX, [2, 3, 4]),
    Row("BroadcastArgs", [2, 1, 3], [4, 1]),
    Row("BroadcastGradientArgs", [2, 1, 3, 1], [4, 1, 1]),
    Row("BroadcastGradientArgs", [1, 3], [1, 3]),
    Row("BroadcastGradientArgs", [1, 3], [3]),
    Row("BroadcastGradientArgs", [], [2]),
    Row("Fill", [2, 3], np.array(True)),
    Row("Empty", [2, 3], dtype="int32", init=True),
    Row("Range", 7, -1, -3),
    Row("Range", 0.0, 0.3, 0.1),
    Row("Range", 1.0, -0.25, -0.5),
    Row("LinSpace", ONE, TWO, 5),
    Row("Concat", -1, (CUBE, CUBE[..., :1])),
    Row("ConcatV2", (CUBE, CUBE[:, :1]), 1),
    Row("ConcatOffset", 1, ([2, 3], [2, 4], [2, 1])),
    Row("ParallelConcat", (MATRIX[:1], MATRIX[2:]), shape=[2, 4]),
    Row("Pack", (MATRIX, -MATRIX), axis=-1),
    Row("Unpack", CUBE, num=3, axis=1),
    Row("Split", 2, CUBE, num_split=2),
    Row("SplitV", CUBE, [1, -1, 0], 2, num_split=3),
    Row("Tile", MATRIX, [2, 1]),
    Row("Pad", MATRIX, [[1, 0], [0, 2]]),
    Row("PadV2", MATRIX, [[1, 0], [0, 2]], TWO),
    Row("PadV2", TRUTHS, [[1, 0]], True),
    Row("MirrorPad", MATRIX, [[2, 0], [1, 2]], mode="REFLECT"),
    Row("MirrorPad", MATRIX, [[2, 0], [1, 2]], mode="SYMMETRIC"),
    Row("ReverseV2", CUBE, [0, -1]),
    Row("ReverseV2", CUBE, []),
    Row("ReverseSequence", CUBE, i64(1, 3, 0, 2), seq_dim=1, batch_dim=2),
    Row("Roll", CUBE, [1, -6], [1, 2]),
    Row("InvertPermutation", i32(2, 0, 1)),
    Row("SpaceToDepth", IMAGE, block_size=2),
    Row("DepthToSpace", normal(1, 2, 3, 8), block_size=2),
    Row("SpaceToBatch", IMAGE, [[1, 1], [0, 2]], block_size=2),
    Row("SpaceToBatchND", IMAGE, [3], [[1, 1]]),
    Row("BatchToSpace", normal(8, 2, 3, 1), [[1, 0], [0, 2]], block_size=2),
    Row("BatchToSpaceND", IMAGE, [2], [[1, 2]]),
]

INDEXING = [
    Row("Slice", CUBE, [0, 1, 1], [-1, 2, 2]),
    Row("StridedSlice", CUBE, [1, 0, -1], [2, 9, 0], [1, 1, -2], shrink_axis_mask=1, end_mask=4),
    Row("StridedSlice", CUBE, [0, 0, 1], [0, 0, 3], [1, 1, 1], new_axis_mask=1, ellipsis_mask=2),
    Row(
        "StridedSliceGrad",
        [3, 4],
        [1, 0],
        [2, 0],
        [1, -2],
        f32(1, 2),
        begin_mask=2,
        shrink_axis_mask=1,
    ),
    Row("Gather", MATRIX, i32([2, 0], [0, 1])),
    Row("GatherV2", CUBE, PLACES, -1),
    Row("GatherV2", CUBE, i32([2, 1], [0, 0]), 1, batch_dims=1),
    Row("GatherNd", MATRIX, PLACES),
    Row("OneHot", i32([0, -1], [5, 2]), 3, TWO, -ONE, axis=1),
    Row("OneHot", u8(1, 0), 2, True, False),
    Row("DynamicPartition", MATRIX, i32(2, 0, 2), num_partitions=3),
    Row("DynamicStitch", ([0, 1, 2], 1), (MATRIX, -MATRIX[0])),
    Row("ParallelDynamicStitch", (i32(2, 0), i32(1)), (f32(5, 6), f32(7))),
    Row("ScatterNd", i32([2, 1], [2, 1]), f32(5, 6), [3, 4]),
    *rows("TensorScatterAdd TensorScatterSub TensorScatterUpdate", MATRIX, PLACES, f32(5, 6)),
]

VARIABLES = [
    *rows(
        "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate",
        MATRIX,
        i32(2, 0),
        normal(2, 4),
    ),
    Row("ScatterAdd", MATRIX, i32(2, 2), TWO),
    *rows("ScatterNdAdd ScatterNdSub ScatterNdUpdate", MATRIX, PLACES, f32(5, 6)),
    Row("ApplyGradientDescent", MATRIX, TWO, MATRIX**2),
    Row("ReadVariableOp", MATRIX, dtype="float32"),
    Row("ResourceGather", MATRIX, i32(2, 0), dtype="float32"),
    Row("VariableShape", MATRIX),
]

LINEAR_ALGEBRA = [
    Row("MatMul", MATRIX, normal(2, 3), transpose_a=True, transpose_b=True),
    Row("MatMul", f16([1, 2], [3, 4]), f16([0.1], [7])),
    Row("BatchMatMul", CUBE, SQUARES, adj_x=True),
    Row("BatchMatMulV2", CUBE, MATRIX, adj_y=True),
    Row("Einsum", (CUBE, MATRIX), equation="...ij,kj->...ki"),
    Row("Cross", SQUARES, DEFINITE),
    Row("Diag", normal(1, 3)),
    Row("DiagPart", normal(2, 3, 2, 3)),
    *rows("BatchMatrixDiag MatrixDiag", MATRIX),
    *rows("BatchMatrixDiagPart MatrixDiagPart", CUBE),
    *rows("BatchMatrixSetDiag MatrixSetDiag", CUBE, normal(2, 3)),
    Row("MatrixDiagV3", MATRIX, 0, -1, -1, TWO),
    Row("MatrixDiagPartV3", CUBE, 0, 0.0),
    Row("MatrixSetDiagV3", CUBE, normal(2, 3), 0),
    *rows("BatchMatrixBandPart MatrixBandPart", CUBE, np.int64(-1), np.int64(1)),
    *rows("BatchCholesky Cholesky", np.tril(DEFINITE) + np.triu(SQUARES, 1)),
    *rows("BatchMatrixDeterminant LogMatrixDeterminant Lu MatrixDeterminant", SQUARES),
    Row("LogMatrixDeterminant", f32([[0, 1e-30], [1e-30, 0]], [[1, 2], [2, 4]])),
    *rows("BatchMatrixInverse MatrixInverse", SQUARES, adjoint=True),
    *rows("BatchMatrixSolve MatrixSolve", SQUARES, CUBE, adjoint=True),
    *rows("BatchMatrixTriangularSolve MatrixTriangularSolve", DEFINITE, CUBE, lower=False),
    Row("MatrixSolveLs", MATRIX.T, normal(4, 2), np.float64(0.5)),
    Row("MatrixSolveLs", MATRIX, normal(3, 2), np.float64(0.5), fast=False),
    Row("MatrixSquareRoot", DEFINITE),
    Row("Qr", CUBE),
    *rows("BatchSvd Svd", CUBE),
]

LAYERS = [
    *rows("BiasAdd BiasAddV1", IMAGE, f32(1, 2, 3)),
    Row("BiasAdd", CUBE, f32(1, 2, 3), data_format="NCHW"),
    Row("BiasAddGrad", IMAGE),
    Row("BiasAddGrad", CUBE, data_format="NCHW"),
    *rows("LogSoftmax Softmax", CUBE),
    *rows("LogSoftmax Softmax", SPOILT),
    Row("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75),
    Row("FusedBatchNorm", IMAGE, *CHANNELS, is_training=False, epsilon=1e-7),
    Row("FusedBatchNormV2", IMAGE.astype("float16"), *CHANNELS),
    Row(
        "FusedBatchNormV3",
        normal(2, 3, 2, 2),
        *CHANNELS,
        data_format="NCHW",
        exponential_avg_factor=0.25,
    ),
    Row("SoftmaxCrossEntropyWithLogits", MATRIX, MATRIX**2),
    Row("SoftmaxCrossEntropyWithLogits", MATRIX, f32([0, 0.5, 0.5, 0])),
    Row("SparseSoftmaxCrossEntropyWithLogits", MATRIX, i64(3, 0, 1)),
]

STATES = normal(3, 2), -normal(3, 2)
BLOCK = *STATES, normal(6, 8), normal(2), f32(1, -2), f32(0.5, 0), normal(8)
RECURRENT = [
    Row("GRUBlockCell", MATRIX, STATES[0], normal(6, 4), normal(6, 2), normal(4), normal(2)),
    Row("LSTMBlockCell", MATRIX, *BLOCK, use_peephole=True, cell_clip=0.5),
    Row("BlockLSTM", np.int64(2), CUBE, *BLOCK, cell_clip=-1.0),
    Row("BlockLSTMV2", np.int64(2), CUBE, *BLOCK, use_peephole=True),
]

SEEDS = {"seed": 7, "seed2": -3}
KEYED = np.array([2**63 + 5], "uint64"), np.array([2**64 - 1, 9], "uint64"), 1
RANDOM = [
    *rows("RandomUniform RandomStandardNormal", [3, 3], dtype="float32", **SEEDS),
    *rows("StatelessRandomUniform StatelessRandomNormal", [5], i32(-1, 2), dtype="float64"),
    *rows("StatelessRandomUniformV2 StatelessRandomNormalV2", [7], *KEYED, dtype="float16"),
    Row("RandomUniformInt", [6], -3, 100, **SEEDS),
    Row("StatelessRandomUniformInt", [3], i32(1, 2), np.int64(-3), np.int64(2**40)),
    Row("StatelessRandomUniformIntV2", [3], *KEYED, 0, 9),
    Row("StatelessRandomGetKeyCounter", i64(1, 2)),
    # These draw other numbers than TensorFlow's, so their rows leave nothing to chance.
    Row("TruncatedNormal", [2, 0], dtype="float64"),
    Row("RandomGamma", [2], f64(1e30, 1e40)),
    Row("RandomPoissonV2", [2], i32(0)),
    Row("Multinomial", f32([-inf, 0], [1, -inf]), 3),
    Row("RandomShuffle", i32([1, 2], [1, 2])),
]

FILTER, VOLUME = normal(3, 2, 3, 2), normal(1, 3, 4, 3, 2)
STRIDED = {"strides": [1, 2, 2, 1], "padding": "SAME"}
POOLED = STRIDED | {"ksize": [1, 3, 2, 1]}
STRIDED_3D = {"strides": [1, 1, 2, 1, 1], "padding": "VALID"}
POOLED_3D = STRIDED_3D | {"ksize": [1, 2, 2, 3, 1]}
DILATED = STRIDED | {"rates": [1, 1, 2, 1]}
HALVED, HALVED_3D = normal(2, 2, 2, 3), normal(1, 2, 2, 1, 2)
MAXIMA = IMAGE.reshape(2, 2, 2, 2, 2, 3).max((2, 4))
_DEEP = np.maximum(VOLUME[:, 1:], VOLUME[:, :-1])
MAXIMA_3D = _DEEP.reshape(1, 2, 2, 6, 1, 2).max(3)

CONVOLUTIONS = [
    *rows("Conv2D DepthwiseConv2dNative", IMAGE, FILTER, **STRIDED),
    Row("Conv2DBackpropInput", [2, 4, 4, 3], FILTER, normal(2, 2, 2, 2), **STRIDED),
    Row("Conv2DBackpropFilter", IMAGE, [3, 2, 3, 2], normal(2, 2, 2, 2), **STRIDED),
    Row("DepthwiseConv2dNativeBackpropInput", [2, 4, 4, 3], FILTER, normal(2, 2, 2, 6), **STRIDED),
    Row("DepthwiseConv2dNativeBackpropFilter", IMAGE, [3, 2, 3, 2], normal(2, 2, 2, 6), **STRIDED),
    Row("Conv3D", VOLUME, normal(2, 2, 3, 2, 2), **STRIDED_3D),
    Row("Conv3DBackpropInputV2", [1, 3, 4, 3, 2], normal(2, 2, 3, 2, 2), HALVED_3D, **STRIDED_3D),
    Row("Conv3DBackpropFilterV2", VOLUME, [2, 2, 3, 2, 2], HALVED_3D, **STRIDED_3D),
    Row("Dilation2D", IMAGE, FILTER[..., 0], **DILATED),
    *rows(
        "Dilation2DBackpropFilter Dilation2DBackpropInput", IMAGE, FILTER[..., 0], HALVED, **DILATED
    ),
    *rows("AvgPool MaxPool MaxPoolWithArgmax", IMAGE, **POOLED),
    *rows("AvgPool3D MaxPool3D", VOLUME, **POOLED_3D),
    Row("MaxPoolV2", IMAGE, [1, 3, 2, 1], [1, 2, 2, 1], padding="SAME"),
    Row("AvgPoolGrad", [2, 4, 4, 3], HALVED, **POOLED),
    Row("AvgPool3DGrad", [1, 3, 4, 3, 2], HALVED_3D, **POOLED_3D),
    Row("MaxPoolGrad", IMAGE, HALVED, HALVED, **POOLED),
    Row("MaxPoolGradV2", IMAGE, HALVED, HALVED, [1, 3, 2, 1], [1, 2, 2, 1], padding="SAME"),
    Row("MaxPool3DGrad", VOLUME, MAXIMA_3D, HALVED_3D, **POOLED_3D),
    Row("MaxPoolGradGrad", IMAGE, MAXIMA, IMAGE**2, ksize=[1, 2, 2, 1], **STRIDED),
    Row("MaxPool3DGradGrad", VOLUME, MAXIMA_3D, VOLUME**2, **POOLED_3D),
    Row("MaxPoolGradWithArgmax", IMAGE, HALVED, np.arange(24).reshape(HALVED.shape), **POOLED),
    Row("ExtractImagePatches", IMAGE, ksizes=[1, 3, 2, 1], **DILATED),
    Row("ExtractVolumePatches", VOLUME, ksizes=[1, 2, 2, 3, 1], **STRIDED_3D),
]

COLORS = abs(IMAGE) / 4
BOXES = f32([0.1, 0.1, 0.8, 0.9], [0.9, 0.8, 0.2, 0.1], [-0.3, 0.4, 0.5, 1.2])
SCORES, OWNERS = f32(0.5, 0.7, 0.6), i32(1, 0, 1)

IMAGES = [
    *rows("ResizeBicubic ResizeBilinear ResizeNearestNeighbor", IMAGE, [3, 7]),
    Row("ResizeArea", IMAGE, [3, 7], align_corners=True),
    *rows("ResizeBicubicGrad ResizeBilinearGrad", HALVED, IMAGE, half_pixel_centers=True),
    Row("ResizeNearestNeighborGrad", IMAGE, [3, 2]),
    Row("ScaleAndTranslate", COLORS, [3, 7], f32(0.75, 1.5), (0.0, 0.0)),
    Row("CropAndResize", IMAGE, BOXES, OWNERS, [2, 3], extrapolation_value=7.0),
    Row("CropAndResizeGradImage", normal(3, 2, 2, 3), BOXES, OWNERS, [2, 4, 4, 3], T="float32"),
    Row("CropAndResizeGradBoxes", normal(3, 2, 2, 3), IMAGE, BOXES, OWNERS),
    *rows("HSVToRGB RGBToHSV", COLORS),
    *rows("AdjustContrastv2 AdjustHue AdjustSaturation", COLORS, 0.7),
    Row("DrawBoundingBoxes", IMAGE[:1], BOXES[None]),
    Row("DrawBoundingBoxesV2", IMAGE[:1], BOXES[None], MATRIX[:2]),
    Row("NonMaxSuppression", BOXES, SCORES, 3, iou_threshold=0.5),
    Row("NonMaxSuppressionV2", BOXES, SCORES, 3, 0.9),
    Row("NonMaxSuppressionV3", BOXES, SCORES, 3, 0.9, 0.5),
    Row("NonMaxSuppressionV4", BOXES, SCORES, 3, 0.5, 0.0, pad_to_max_output_size=True),
    Row("NonMaxSuppressionV5", BOXES, SCORES, 3, 0.5, 0.0, 0.0),
    Row("NonMaxSuppressionWithOverlaps", SQUARES[0], SCORES, 3, 0.0, 0.0),
]

FAMILIES = {
    "Elementwise": ELEMENTWISE,
    "Reductions": REDUCTIONS,
    "Shapes": SHAPES,
    "Indexing": INDEXING,
    "Variables": VARIABLES,
    "Linear algebra": LINEAR_ALGEBRA,
    "Layers": LAYERS,
    "Recurrent": RECURRENT,
    "Random": RANDOM,
    "Convolutions and pools": CONVOLUTIONS,
    "Images": IMAGES,
}
