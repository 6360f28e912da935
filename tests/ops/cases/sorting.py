import numpy as np

from opwire.ops import Argsort, BottomK, InTopK, NthElement, Percentile, Searchsorted, Sort, TopK
from tests.support.case import (
    VAST,
    Case,
    Refusal,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i64,
    inf,
    nan,
    signed,
    u64,
)

GRID = f64([1, 7, 3, 5], [8, 2, 6, 4])
WITH_INDICES = ["float64", "int64"]

CASES = [
    Case(Sort(GRID, axis=0), want=[[[1, 2, 3, 4], [8, 7, 6, 5]]]),
    Case(Sort(f16(-nan, 0, inf, -0.0, -1)), want=[[-1, 0, -0.0, inf, nan]]),
    Case(Sort(VAST), want=[VAST]),
    Case(Argsort(f64(nan, 0, -nan, -0.0, -inf)), want=[[4, 1, 3, 0, 2]], dtype="int64"),
    Case(Argsort(u64([2**64 - 1, 1], [1, 1], [0, 0]), axis=0), [[[2, 2], [1, 0], [0, 1]]], "int64"),
    Case(Searchsorted(f32(1, 3, 3, nan), f32([3], [nan])), want=[[[1], [3]]], dtype="int64"),
    Case(Searchsorted(i8(1, 3, 3), 3, side="right"), want=[3], dtype="int64"),
    Case(
        BottomK(f32([nan, inf, 2, -nan], [3, 0, -0.0, 0]), 3),
        want=[[[2, inf, nan], [0, 0, 0]], [[2, 1, 0], [1, 2, 3]]],
        dtype=["float32", "int64"],
    ),
    Case(BottomK(i8(5, -127, -128), 2, sorted=False), [[-127, -128], [1, 2]], ["int8", "int64"]),
    Case(TopK(GRID), want=[[[7], [8]], [[1], [0]]], dtype=WITH_INDICES),
    Case(
        TopK(GRID, 3, sorted=False),
        want=[[[7, 3, 5], [8, 6, 4]], [[1, 2, 3], [0, 2, 3]]],
        dtype=WITH_INDICES,
        nd4j={"iArgs": [3], "bArgs": [False]},
    ),
    Case(
        TopK(f16([2, 2, 9, 2], [1, 2, 3, 4], [inf, nan, 1, nan], [nan] * 4), 2),
        want=[[[9, 2], [4, 3], [nan, nan], [nan, nan]], [[2, 0], [3, 2], [1, 3], [0, 1]]],
        dtype=["float16", "int64"],
    ),
    Case(TopK(i8(-128, 5, 5), 3), want=[[5, 5, -128], [1, 2, 0]], dtype=["int8", "int64"]),
    Case(TopK(u64(0, 2**64 - 1), 1), want=[[2**64 - 1], [1]], dtype=["uint64", "int64"]),
    Case(TopK(VAST, 0), want=[VAST, VAST], dtype=WITH_INDICES),
    Case(InTopK(GRID, [3, 3], 2), want=[[True, False]], dtype="bool"),
    Case(InTopK(f32([2, 2], [nan, 1]), f32(1, 1), 1), want=[[True, False]], dtype="bool"),
    Case(InTopK(np.zeros((0, 3)), i64(), 5), want=[[]], dtype="bool"),
    Case(NthElement(GRID, 1), want=[[3, 4]]),
    Case(NthElement(GRID, 0, reverse=True), want=[[7, 8]], nd4j={"iArgs": [1, 0]}),
    Case(NthElement(bf16([2, nan, 1], [2, 2, 1]), 1), want=[[nan, 2]]),
    Case(NthElement(i64(2**62 + 1, 2**62), 1), want=[2**62 + 1]),
    Case(NthElement(VAST.T, 5), want=[[]]),
    *(
        Case(
            Percentile(GRID, q, interpolation=how, axis=1), [np.percentile(GRID, q, 1, method=how)]
        )
        for how, q in [("lower", 60), ("higher", 40), ("nearest", 60), ("nearest", 100)]
    ),
    Case(Percentile(GRID, 50, keep_dims=True), want=[[[4]]], nd4j={"tArgs": [50, 2, 1]}),
    Case(Percentile(np.arange(11), 70, interpolation="higher"), want=[7]),
    Case(Percentile(f32(1, nan, 2), 0), want=[nan]),
    Case(Percentile(7, 30), want=[7]),
]

REFUSALS = [
    Refusal(InTopK(GRID, [0, 4], 1), "targets: expected values from 0 to 3, got 4"),
    Refusal(InTopK(GRID, [0, -1], 1), "targets: expected values from 0 to 3, got -1"),
]

MISTAKES = [
    ("top_k", [GRID, 5], {}, "k: expected at most 4"),
    ("top_k", [7], {}, "x: expected a rank of at least 1"),
    ("in_top_k", [GRID, [0], 1], {}, "targets: expected the shape"),
    ("nth_element", [GRID, 4], {}, "n: expected at most 3"),
    ("percentile", [GRID], {"q": 101}, "q: expected"),
    ("percentile", [VAST], {"q": 50}, "not empty"),
]

FORMS = [("nth_element", [GRID, 2], {"iArgs": [1]}, NthElement(GRID, 2, reverse=True))]

GRADIENTS = [
    Sort(signed(3, 2), axis=0),
    BottomK(signed(2, 4), 2),
    TopK(signed(2, 2, 4), 2),
    NthElement(signed(2, 4), 1, reverse=True),
    Percentile(signed(2, 3, 2), 40, axis=(2, 0), keep_dims=True),
]
