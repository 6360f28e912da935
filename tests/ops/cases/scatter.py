import numpy as np

from opwire import ops
from tests.support.case import (
    VAST,
    Case,
    Refusal,
    Sample,
    bf16,
    bools,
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

REF = f32([1, 2], [3, 4], [5, 6])
UPDATES = f32([2, 8], [4, 1], [-4, 2])
AT = [2, 0, -1]
CUBE = np.arange(8.0).reshape(2, 2, 2)

CASES = [
    Case(
        ops.ScatterAdd(REF, AT, UPDATES),
        want=[[[5, 3], [3, 4], [3, 16]]],
        nd4j={"bArgs": [False, False]},
    ),
    Case(ops.ScatterAdd(REF, 1, f32(1, 1), lock=True), want=[[[1, 2], [4, 5], [5, 6]]]),
    Case(ops.ScatterAdd(REF, [AT], UPDATES), want=[[[5, 3], [3, 4], [3, 16]]]),
    Case(
        ops.ScatterAdd(i32(0, 0), f32([0, 1], [1, 1]), f16([1, 2], [3, 4])),
        want=[[1, 9]],
        dtype="float16",
    ),
    Case(ops.ScatterAdd(f32(2**25), [0, 0], f32(1, -(2**25))), want=[[1]]),
    Case(ops.ScatterAdd(i8(100), [0], i8(100)), want=[[-56]]),
    Case(ops.ScatterAdd(f32(1, 2), [], f32()), want=[[1, 2]]),
    Case(ops.ScatterAdd(VAST, [7], VAST[:1]), want=[VAST]),
    Case(ops.ScatterSub(REF, AT, UPDATES), want=[[[-3, 1], [3, 4], [7, -4]]]),
    Case(ops.ScatterSub(u8(1, 1), [0, 0], u8(1, 2)), want=[[254, 1]]),
    Case(ops.ScatterMul(REF, AT, UPDATES), want=[[[4, 2], [3, 4], [-40, 96]]]),
    Case(ops.ScatterMul(i64(3**20), [0], i64(-(3**19))), want=[[-(3**39)]]),
    Case(ops.ScatterDiv(REF, AT, UPDATES), want=[[[0.25, 2], [3, 4], [-0.625, 0.375]]]),
    Case(ops.ScatterDiv(f64(1, 0, 1, nan), [0, 1, 2], f64(0, 0, inf)), want=[[inf, nan, 0, nan]]),
    # The updates' own product is out of range.
    Case(
        ops.ScatterMul(f64(0, 2.0**-900, 3), [0, 0, 1, 1], np.full(4, 2.0**600)),
        want=[[0, 2.0**300, 3]],
    ),
    Case(
        ops.ScatterDiv(f64(0, 2.0**-900, 3), [0, 0, 1, 1], np.full(4, 2.0**-600)),
        want=[[0, 2.0**300, 3]],
    ),
    Case(
        ops.ScatterDiv(i8(-100, 100, -128, -7), [0, 0, 1, 1, 2], i8(3, -2, 16, 16, -1)),
        want=[[16, 0, -128, -7]],
    ),
    Case(
        ops.ScatterDiv(
            u64(2**64 - 1, 2**64 - 1), [0, 0, 1, 1], u64(2**32 + 1, 2**32 - 1, 2**32 + 1, 2**32)
        ),
        want=[[1, 0]],
    ),
    Case(ops.ScatterMax(REF, AT, UPDATES), want=[[[4, 2], [3, 4], [5, 8]]]),
    Case(ops.ScatterMax(f64(nan, 1, -inf), [0, 1, 1], f64(1, nan, 2)), want=[[nan, nan, -inf]]),
    Case(ops.ScatterMax(i8(-5, -5), [0, 1], i8(3, -9)), want=[[3, -5]]),
    Case(ops.ScatterMin(REF, AT, UPDATES), want=[[[1, 1], [3, 4], [-4, 2]]]),
    Case(ops.ScatterMin(i32(-5, 5, 7), [0, 1], i32(3, -9)), want=[[-5, -9, 7]]),
    Case(ops.ScatterUpd(REF, AT, UPDATES), want=[[[4, 1], [3, 4], [-4, 2]]]),
    Case(ops.ScatterUpd(REF[:2], [0, 0, 0], UPDATES), want=[[[-4, 2], [3, 4]]]),
    Case(ops.ScatterUpd(bf16(1, 2), [1, 1, 1], bf16(3, 4, 5)), want=[[1, 5]]),
    Case(ops.ScatterUpd(bf16(nan, 2), [0, 0], bf16(3, 4)), want=[[4, 2]]),
    Case(ops.ScatterUpd(bools(0, 0), 1, True), want=[[False, True]]),
    Case(
        ops.ScatterNdAdd(REF, [[2, 1], [0, -2], [-1, 1]], f32(1, 2, 3)),
        want=[[[3, 2], [3, 4], [5, 10]]],
    ),
    Case(ops.ScatterNdAdd(7, np.zeros((2, 0), int), f64(1, 2)), want=[10]),
    Case(ops.ScatterNdSub(REF, [[[1]]], f32([[1, 2]])), want=[[[1, 2], [2, 2], [5, 6]]]),
    Case(
        ops.ScatterNdUpdate(CUBE, [[1, 0], [1, 0]], f64([9, 9], [8, 7])),
        want=[[[[0, 1], [2, 3]], [[8, 7], [6, 7]]]],
    ),
    Case(
        ops.ScatterNd([[1], [2], [1]], UPDATES, (3, 2)),
        want=[[[0, 0], [-2, 10], [4, 1]]],
        dtype="float32",
    ),
    Case(ops.ScatterNd([1, 0], 5, (2, 2)), want=[[[0, 0], [5, 0]]], dtype="float64"),
    Case(ops.ScatterNd(np.zeros((0, 1), int), i8(), 2), want=[[0, 0]], dtype="int8"),
]

REFUSALS = [
    Refusal(ops.ScatterAdd(REF, [0, 3, 0], UPDATES), "indices: 3 is outside an axis of size 3"),
    Refusal(ops.ScatterUpd(REF, [0, -4, 0], UPDATES), "indices: -4 is outside"),
    Refusal(ops.ScatterMax(f32(), [0], f32(1)), "indices: 0 is outside"),
    Refusal(ops.ScatterMul(f32(1), f32(0.5), f32(1)), "indices: expected whole numbers"),
    Refusal(ops.ScatterDiv(i32(1), [0], i32(0)), "updates: expected no integer division by zero"),
    Refusal(ops.ScatterNdAdd(REF, [0, 2], 1), "indices: 2 is outside an axis of size 2"),
    Refusal(ops.ScatterNd([[2]], f32(1), 2), "indices: 2 is outside"),
]

MISTAKES = [
    ("scatter_add", [1, 0, 1], {}, "ref: expected a rank of at least 1"),
    ("scatter_add", [REF, [0, 1], UPDATES], {}, "updates: expected the shape of the slices"),
    ("scatter_nd_add", [REF, [0, 0, 0], 1], {}, "indices: expected a last axis of at most 2"),
    ("scatter_nd_sub", [REF, 0, 1], {}, "indices: expected a rank of at least 1"),
    ("scatter_nd", [[[0]], [1], [2, 2]], {}, "updates: expected the shape of the slices"),
    ("scatter_nd", [[[0]], [1], [-2]], {}, "shape: expected"),
]

FORMS = [
    (
        "ScatterUpdate",
        [REF, AT, UPDATES],
        {"bArgs": [True]},
        ops.ScatterUpd(REF, AT, UPDATES, lock=True),
    ),
]

POINT, ROWS, REPEATED = signed(4, 2), signed(2, 2, 2), [[3, 0], [-1, 3]]
COORDINATES = [[3, 1], [0, 0], [-1, 1]]

GRADIENTS = [
    *(
        op(POINT, REPEATED, ROWS)
        for op in (
            ops.ScatterAdd,
            ops.ScatterSub,
            ops.ScatterDiv,
            ops.ScatterMax,
            ops.ScatterMin,
            ops.ScatterUpd,
        )
    ),
    ops.ScatterMul(POINT, REPEATED, ROWS * [[[0, 1]], [[1, 1]]]),
    *(
        Sample(op(POINT, [[3], [3]], ROWS[0]), order=1, needs_sizes=True)
        for op in (ops.ScatterMul, ops.ScatterUpd)
    ),
    *(
        Sample(op(POINT, COORDINATES, signed(3)), needs_sizes=True)
        for op in (ops.ScatterNdAdd, ops.ScatterNdSub, ops.ScatterNdUpdate)
    ),
    Sample(ops.ScatterNd(COORDINATES, signed(3), (4, 2)), needs_sizes=True),
]
