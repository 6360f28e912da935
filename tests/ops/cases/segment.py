import numpy as np

from opwire import ops
from opwire.ops import UnsortedSegmentProd as Prod
from opwire.ops import UnsortedSegmentProdBp as ProdBp
from opwire.ops import UnsortedSegmentProdHvp as ProdHvp
from opwire.ops import UnsortedSegmentSum as Sum
from opwire.ops import UnsortedSegmentSumBp as SumBp
from tests.support.case import (
    VAST,
    Case,
    Refusal,
    Sample,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    inf,
    nan,
    signed,
    u8,
    u64,
)

ROWS = f32([1, 2], [3, 4], [5, 6])

IDS = [0, 0, 2]
LARGEST = float(np.finfo("float32").max)

NO_GRADIENT = {ops.UnsortedSegmentProdHvp: "it would be a third derivative of a product"}

CASES = [
    Case(Sum(f64(1, 2, 4, 8), [[0, 1], [1, 0]], 2), want=[[9, 6]]),
    Case(SumBp(f64(0, 0, 0, 0), [[0, 1], [1, 0]], f64(5, 7), 2), want=[[5, 7, 7, 5]]),
    Case(Prod(f64(2, 3, 4), [0, 2, 0], 3), want=[[8, 1, 3]], nd4j={"iArgs": [3]}),
    Case(Prod(ROWS, i8(1, -5, 1), 2), want=[[[1, 1], [5, 12]]]),
    Case(Prod(ROWS, [[0, 1], [1, 1], [0, -1]], 2), want=[[5, 24]]),
    Case(Prod(ROWS.T, u8(0, 0), 1), want=[[[2, 12, 30]]]),
    Case(Prod(f64(2, 3), 1, 2), want=[[[1, 1], [2, 3]]]),
    Case(Prod(5, 0, 1), want=[[5]]),
    Case(Prod(f64(2, 3, 4), f32(1, -1e30, 1), 2), want=[[1, 8]]),
    Case(Prod(f64(2, 3), bf16(0, 0), 1), want=[[6]]),
    Case(Prod(f64(), [], 2), want=[[1, 1]]),
    Case(Prod(f64(2), [-1], 0), want=[[]]),
    Case(Prod(np.zeros((1, 0)), [5], 2**40), want=[np.zeros((2**40, 0))]),
    Case(Prod(f64(nan, 2, inf, 0, nan), [0, 0, 1, 1, -1], 3), want=[[nan, nan, 1]]),
    # Partial products are kept wider than the dtype.
    Case(Prod(f32(2.0**100, 2.0**100, 2.0**-90), [0, 0, 0], 1), want=[[2.0**110]]),
    Case(Prod(f16(1024, 1024, 2**-10), [0, 0, 0], 1), want=[[1024]]),
    Case(Prod(i8(16, 9), [0, 0], 1), want=[[-112]]),
    Case(Prod(i64(3**20, 3**19), [0, 0], 1), want=[[3**39]]),
    Case(Prod(u64(2**63 + 1, 3), [0, 0], 1), want=[[2**63 + 3]]),
    Case(
        ProdBp(f64(2, 3, 4, 5), [0, 1, 0, 0], f64(10, 7), 2),
        want=[[200, 7, 100, 80]],
        nd4j={"iArgs": [2]},
    ),
    Case(ProdBp(ROWS, [1, -1, 1], f32([9, 9], [1, 2]), 2), want=[[[5, 12], [0, 0], [1, 4]]]),
    # A quotient would give NaN for these.
    Case(ProdBp(f64(3, 0, 5, 0, 0), [0, 0, 0, 1, 1], f64(1, 1), 2), want=[[0, 15, 0, 0, 0]]),
    Case(ProdBp(f64(inf, 2, nan, 3), [0, 0, 1, 1], f64(1, 1), 2), want=[[2, inf, 3, nan]]),
    Case(ProdBp(f64(1e-200, 1e-200), [0, 0], f64(1), 1), want=[[1e-200, 1e-200]]),
    Case(ProdBp(i32(2, 3), [0, 0], i32(2), 1), want=[[6, 4]], dtype="float64"),
    Case(ProdBp(f16(2, 3), [-1, -1], f16(), 0), want=[[0, 0]]),
    Case(ProdBp(f32(), [], f32(1, 2), 2), want=[[]]),
    Case(
        ProdHvp(f64(2, 3, 4), [0, 0, 0], f64(1, 10, 100), 1),
        want=[[340, 204, 23]],
        nd4j={"iArgs": [1]},
    ),
    Case(
        ProdHvp(f32(0, 0, 5, 7, 9), [1, 1, 1, 0, -1], f32(1, 2, 3, 4, 5), 2),
        want=[[10, 5, 0, 0, 0]],
    ),
    Case(ProdHvp(ROWS, [0, 1, 0], ROWS, 2), want=[[[5, 6], [0, 0], [1, 2]]]),
    # The second derivatives of x y do not depend on x or y.
    Case(ProdHvp(f64(inf, 2), [0, 0], f64(3, 5), 1), want=[[5, 3]]),
    Case(ProdHvp(VAST.T, [], VAST.T, 3), want=[VAST.T]),
    Case(Sum(ROWS, i8(2, -5, 2), 3), want=[[[0, 0], [0, 0], [6, 8]]], nd4j={"iArgs": [3]}),
    Case(Sum(ROWS, [[0, 1], [1, 1], [0, -1]], 2), want=[[6, 9]]),
    Case(Sum(5, 1, 2), want=[[0, 5]]),
    Case(Sum(f64(inf, -inf, inf, 1, nan), [0, 0, 1, 1, -1], 3), want=[[nan, inf, 0]]),
    Case(Sum(f32(2**25, 1, -(2**25)), [0, 0, 0], 1), want=[[1]]),
    Case(Sum(i8(100, 100), [0, 0], 1), want=[[-56]]),
    Case(Sum(i64(2**62, 1), [0, 0], 1), want=[[2**62 + 1]]),
    Case(Sum(VAST[None], [1], 2), want=[np.zeros((2, 2**40, 0))]),
    Case(
        SumBp(ROWS, [1, -1, 1], f32([9, 9], [1, nan]), 2),
        want=[[[1, nan], [0, 0], [1, nan]]],
        nd4j={"iArgs": [2]},
    ),
    Case(SumBp(bf16([0, 0]), [[1, 0]], bf16(3, 4), 2), want=[[[4, 3]]]),
    Case(SumBp(5, 1, f64(3, 4), 2), want=[4]),
    Case(SumBp(VAST[None], [0], VAST[None], 1), want=[VAST[None]]),
    Case(Sum(ROWS, [[1, 0, 1]], 2), want=[[[3, 4], [6, 8]]]),
    Case(Prod(ROWS, [[1], [0], [1]], 2), want=[[[3, 4], [5, 12]]]),
    Case(ops.UnsortedSegmentMean(ROWS, [2, -1, 2], 3), want=[[[0, 0], [0, 0], [3, 4]]]),
    Case(ops.UnsortedSegmentMean(i8(100, 101), [0, 0], 1), want=[[100.5]], dtype="float64"),
    Case(ops.UnsortedSegmentMean(f32(LARGEST, LARGEST), [0, 0], 1), want=[[LARGEST]]),
    Case(ops.UnsortedSegmentSqrtN(f16(1, 2, 3, 4, 7), [2, 2, 2, 2, 0], 3), want=[[7, 0, 5]]),
    Case(ops.UnsortedSegmentMeanBp(ROWS, [1, -1, 1], ROWS, 3), want=[[[1.5, 2], [0, 0], [1.5, 2]]]),
    Case(
        ops.UnsortedSegmentSqrtNBp(np.ones(5), [1, 1, 0, 1, 1], f64(3, 8), 2),
        want=[[4, 4, 3, 4, 4]],
    ),
    Case(ops.UnsortedSegmentMax(ROWS, [1, -1, 1], 2), want=[[[-LARGEST, -LARGEST], [5, 6]]]),
    Case(
        ops.UnsortedSegmentMax(f32(nan, 1, 2, nan, -inf), [0, 0, 1, 1, 2], 4),
        want=[[nan, nan, -inf, -LARGEST]],
    ),
    Case(ops.UnsortedSegmentMax(i8(-3, 2, -128), IDS, 3, zero_if_empty=True), want=[[2, 0, -128]]),
    Case(ops.UnsortedSegmentMax(f16(), [], 1), want=[[-65504]]),
    Case(ops.UnsortedSegmentMax(VAST[None], [0], 1), want=[VAST[None]]),
    Case(ops.UnsortedSegmentMin(f32(1, nan, inf), IDS, 3), want=[[nan, LARGEST, inf]]),
    Case(ops.UnsortedSegmentMin(bf16(-1, 2, 3), IDS, 3), want=[[-1, 255 * 2.0**120, 3]]),
    Case(
        ops.UnsortedSegmentMin(i64(1, -(2**62) - 1, 3), IDS, 3), want=[[-(2**62) - 1, 2**63 - 1, 3]]
    ),
    Case(ops.UnsortedSegmentMin(u8(200, 100, 0), IDS, 3), want=[[100, 255, 0]]),
    Case(
        ops.UnsortedSegmentMaxBp(f64(3, 1, 3, 9, nan, 5), [0, 0, 0, -1, 1, 1], f64(inf, 7), 2),
        want=[[inf, 0, inf, 0, 7, 0]],
    ),
    Case(ops.UnsortedSegmentMinBp(ROWS, [1, 0, 1], ROWS, 3), want=[[[3, 4], [1, 2], [0, 0]]]),
    Case(ops.SegmentCount(u8(1, 1, 255)), want=[256], dtype="int64"),
    Case(ops.SegmentCount([]), want=[0]),
    Case(ops.SegmentSum(ROWS, IDS), want=[[[4, 6], [0, 0], [5, 6]]]),
    Case(ops.SegmentSum(f32(), []), want=[[]]),
    Case(ops.SegmentSum(5, 1), want=[[0, 5]]),
    Case(ops.SegmentMean(i32(1, 2, 7), f32(1, 1, 2)), want=[[0, 1.5, 7]], dtype="float64"),
    Case(ops.SegmentProd(i8(2, 3, 4), [0, 2, 2]), want=[[2, 1, 12]]),
    Case(ops.SegmentMax(-ROWS, IDS), want=[[[-1, -2], [0, 0], [-5, -6]]]),
    Case(ops.SegmentMin(f16(2, 1, inf), IDS), want=[[1, 0, inf]]),
    Case(ops.SegmentSumBp(ROWS, IDS, ROWS), want=[[[1, 2], [1, 2], [5, 6]]]),
    Case(ops.SegmentMeanBp(ROWS, IDS, ROWS), want=[[[0.5, 1], [0.5, 1], [5, 6]]]),
    Case(ops.SegmentProdBp(f64(0, 3, 4), IDS, f64(2, 9, 5)), want=[[6, 0, 5]]),
    Case(ops.SegmentMaxBp(ROWS, IDS, ROWS), want=[[[0, 0], [1, 2], [5, 6]]]),
    Case(ops.SegmentMinBp(ROWS, IDS, ROWS), want=[[[1, 2], [0, 0], [5, 6]]]),
]

REFUSALS = [
    Refusal(Sum(f64(2), [1], 1), "unsorted_segment_sum: segment_ids: .* got 1"),
    Refusal(SumBp(f64(2), [1], f64(1), 1), "unsorted_segment_sum_bp: segment_ids: .* got 1"),
    Refusal(ProdHvp(f64(2), [1], f64(1), 1), "unsorted_segment_prod_hvp: segment_ids: .* got 1"),
    Refusal(Prod(f64(2, 3), [0, 2], 2), "segment_ids: expected ids below num_segments, 2, got 2"),
    Refusal(Prod(np.ones((2, 64)), [0, 2**40], 2), f"got {2**40}"),
    Refusal(Prod(f64(2), u64(2**64 - 1), 2), f"got {2**64 - 1}"),
    Refusal(Prod(f64(2), [0], 0), "num_segments, 0, got 0"),
    Refusal(Prod(np.zeros((1, 0)), [3], 2), "got 3"),
    Refusal(Prod(f64(2), f32(0.5), 2), "segment_ids: expected whole numbers, got 0.5"),
    Refusal(Prod(f64(2), f64(nan), 2), "got nan"),
    Refusal(ProdBp(f64(2), [1], f64(1), 1), "unsorted_segment_prod_bp: segment_ids: .* got 1"),
    Refusal(ops.UnsortedSegmentMean(np.ones((2, 16)), [0, 20], 20), "got 20"),
    Refusal(ops.UnsortedSegmentMaxBp(f64(2), [1], f64(1), 1), "segment_ids: .* got 1"),
    Refusal(
        ops.SegmentSum(ROWS, [0, 2, 1]), "segment_sum: segment_ids: .*sorted ids, got 1 after 2"
    ),
    Refusal(ops.SegmentMax(ROWS, [-1, 0, 0]), "segment_ids: expected ids from 0 .* got -1"),
    Refusal(ops.SegmentCount(u64(2**64 - 1)), f"got {2**64 - 1}"),
]

MISTAKES = [
    ("unsorted_segment_sum", [ROWS, [0, 0], 1], {}, "segment_ids: expected the shape"),
    ("unsorted_segment_sum", [ROWS, IDS, -1], {}, "num_segments: expected"),
    ("unsorted_segment_sum_bp", [ROWS, IDS, ROWS, 2], {}, "gradient: expected the shape"),
    ("unsorted_segment_prod_hvp", [ROWS, IDS, ROWS.T, 1], {}, "direction: expected the shape"),
    ("segment_mean", [ROWS, [0, 0]], {}, "segment_ids: expected the shape"),
    ("segment_max_bp", [ROWS, IDS, ROWS.T], {}, "gradient: expected the shape"),
    ("segment_sum_bp", [ROWS, IDS, 1], {}, "gradient: expected a rank"),
]

POINT, SLOPES = signed(6, 2), signed(4, 2)
MIXED, SORTED = [2, 0, 2, -1, 2, 0], [0, 0, 2, 2, 2, 3]

GRADIENTS = [
    Sample(Sum(POINT, MIXED, 4), order=3),
    Sample(SumBp(POINT, MIXED, SLOPES, 4), order=3),
    Prod(POINT, MIXED, 4),
    Sample(ProdBp(POINT, MIXED, SLOPES, 4), order=1),
    Sample(ProdBp(POINT, MIXED, SLOPES, 4), fixed=("data",)),
    *(op(POINT, MIXED, 4) for op in (ops.UnsortedSegmentMean, ops.UnsortedSegmentSqrtN)),
    *(
        op(POINT, MIXED, 4, zero_if_empty=True)
        for op in (ops.UnsortedSegmentMax, ops.UnsortedSegmentMin)
    ),
    *(
        Sample(op(POINT, MIXED, SLOPES, 4), order=1)
        for op in (
            ops.UnsortedSegmentMeanBp,
            ops.UnsortedSegmentSqrtNBp,
            ops.UnsortedSegmentMaxBp,
            ops.UnsortedSegmentMinBp,
        )
    ),
    *(
        Sample(op(POINT, SORTED), order=1)
        for op in (ops.SegmentSum, ops.SegmentMean, ops.SegmentProd, ops.SegmentMax, ops.SegmentMin)
    ),
    *(
        Sample(op(POINT, SORTED, SLOPES), order=1)
        for op in (
            ops.SegmentSumBp,
            ops.SegmentMeanBp,
            ops.SegmentProdBp,
            ops.SegmentMaxBp,
            ops.SegmentMinBp,
        )
    ),
]
