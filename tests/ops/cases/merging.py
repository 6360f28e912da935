import numpy as np

from opwire.ops import (
    MergeAddBp,
    MergeAddOp,
    MergeAvg,
    MergeAvgBp,
    MergeMax,
    MergeMaxBp,
    MergeMaxIndex,
    MergeSum,
)
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i8, i64, inf, nan, signed

TIED = [f32(1, 5, 2, -inf), f32(4, 5, 3, -inf), f32(4, 2, 7, -inf)]
GRADIENT = f32(3, 6, 9, 12)

CASES = [
    Case(MergeAddOp(TIED), want=[[9, 12, 12, -inf]]),
    Case(MergeAddOp([i8([100], [1]), i8(100, 2), 1]), want=[[[-55, 103], [102, 4]]]),
    Case(MergeAddOp([f16(2048), f16(1), f16(1), f16(2)]), want=[[2052]]),
    Case(MergeAddOp([VAST, VAST]), want=[VAST]),
    Case(MergeSum([np.int64(3)]), want=[3]),
    Case(MergeAvg(TIED), want=[[3, 4, 4, -inf]]),
    Case(MergeAvg([f16(60000), f16(60000)]), want=[[60000]]),
    Case(MergeAvg([f32(3e38, 2e-38, inf), f32(3e38, 2e-38, -inf)]), want=[[3e38, 2e-38, nan]]),
    Case(MergeAvg([f64(5e-324), f64(5e-324)]), want=[[5e-324]]),
    Case(MergeAvg([f32(1e-45), f32(1e-45)]), want=[[1e-45]]),
    Case(MergeAvg([f64(1e308), f64(1e308), f64(-1e308), f64(-1e308, 0)]), want=[[0, 2.5e307]]),
    Case(MergeAvg([np.float32(2)]), want=[2]),
    Case(MergeAvg([i8(127), i8(2)]), want=[[64.5]], dtype="float64"),
    Case(MergeMax(TIED), want=[[4, 5, 7, -inf]]),
    Case(MergeMax([f16(nan, 1), f16(1, nan)]), want=[[nan, nan]]),
    Case(MergeMaxIndex(TIED), want=[[1, 0, 2, 0]], dtype="int32"),
    Case(MergeMaxIndex([f64(9, nan), f64(nan, 9), f64(nan, nan)]), want=[[1, 0]], dtype="int32"),
    Case(
        MergeMaxIndex([i64(2**62), i64(2**62 + 1)], data_type="int64"),
        want=[[1]],
        nd4j={"iArgs": [10]},
    ),
    Case(MergeMaxIndex([f16(1, 2)]), want=[[0, 0]], dtype="int32"),
    Case(MergeAddBp([f32(0, 0, 0, 0), f32(0)], GRADIENT), want=[GRADIENT, [30]]),
    Case(MergeAvgBp(TIED, GRADIENT), want=[[1, 2, 3, 4]] * 3),
    Case(MergeMaxBp(TIED, GRADIENT), want=[[0, 6, 0, 12], [3, 0, 0, 0], [0, 0, 9, 0]]),
]

MISTAKES = [
    ("mergeadd", [[1, 2], [1, 2, 3]], {}, "broadcast together, got arrays"),
    ("mergemax", [], {}, "tensors: expected"),
    ("mergemaxindex", [[1]], {"dtype": "int8"}, "data_type: expected int32 or int64"),
    ("mergeavg_bp", [[1, 2], [1, 2, 3]], {}, "broadcasts to"),
]

FORMS = [
    ("add_n", TIED, {}, MergeAddOp(TIED)),
    ("MergeMaxIndex", TIED, {"dArgs": [10]}, MergeMaxIndex(TIED, data_type="int64")),
]

ARRAYS = [signed(2, 3), signed(3), signed(2, 1)]

GRADIENTS = [
    *(Sample(op(ARRAYS), order=1) for op in (MergeAddOp, MergeSum, MergeAvg, MergeMax)),
    *(Sample(op(ARRAYS, signed(2, 3)), order=1) for op in (MergeAddBp, MergeAvgBp, MergeMaxBp)),
]
