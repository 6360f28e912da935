import numpy as np

from opwire import ops
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bools,
    f16,
    f32,
    f64,
    i8,
    i32,
    inf,
    nan,
    signed,
    u8,
    u64,
)

X = f32(-3, -2, 1, 2, 2.25, inf, nan)

# In the order of ND4J's numbers, with compare=2 and eps=0.25.
MATCHES = {
    "eps_equals": [0, 0, 0, 1, 1, 0, 0],
    "eps_not_equals": [1, 1, 1, 0, 0, 1, 0],
    "less_than": [1, 1, 1, 0, 0, 0, 0],
    "greater_than": [0, 0, 0, 0, 1, 1, 0],
    "less_than_or_equal": [1, 1, 1, 1, 0, 0, 0],
    "greater_than_or_equal": [0, 0, 0, 1, 1, 1, 0],
    "abs_less_than": [0, 0, 1, 0, 0, 0, 0],
    "abs_greater_than": [1, 0, 0, 0, 1, 1, 0],
    "is_infinite": [0, 0, 0, 0, 0, 1, 0],
    "is_nan": [0, 0, 0, 0, 0, 0, 1],
    "equals": [0, 0, 0, 1, 0, 0, 0],
    "not_equals": [1, 1, 1, 0, 1, 1, 1],
    "abs_greater_than_or_equal": [1, 1, 0, 1, 1, 1, 0],
    "abs_less_than_or_equal": [0, 1, 1, 1, 0, 0, 0],
    "is_finite": [1, 1, 1, 1, 1, 0, 0],
    "not_finite": [0, 0, 0, 0, 0, 1, 1],
}
Match = ops.MatchConditionTransform

MASKS = [
    *(
        Case(Match(X, compare=2, eps=0.25, mode=mode), [want], bool, nd4j={"tArgs": [2, 0.25, k]})
        for k, (mode, want) in enumerate(MATCHES.items())
    ),
    Case(Match(f16(0.1), compare=0.1, mode="equals"), [[1]], bool),
    Case(Match(f32(1, inf), compare=1e300, mode="greater_than"), [[0, 1]], bool),
    Case(Match(i8(-128, 5), i8([127], [-1]), mode="abs_greater_than"), [[[1, 0], [1, 1]]], bool),
    Case(Match(i8(-128, 126), compare=127, eps=1), [[0, 1]], bool),
    Case(Match(u64(2**64 - 1, 2**64 - 2), compare=2**64 - 1), [[1, 0]], bool),
    Case(Match(bools(0, 1), compare=1), [[0, 1]]),
    Case(Match(f32(nan), f32(1, 2), mode="is_nan"), [[1, 1]], bool),
    Case(ops.Eps(f64(1 + 1e-13, 1 - 1e-11, nan), 1), [[1, 0, 0]], bool),
]

GRID, POSITIVE = f32([0, 5, 6], [0, 0, 0], [7, 8, 0]), {"mode": "greater_than"}

REDUCTIONS = [
    Case(op, want=[want], dtype="int64")
    for op, want in [
        (ops.MatchCondition(GRID, **POSITIVE), 4),
        (ops.MatchCondition(GRID, **POSITIVE, axis=0, keep_dims=True), [[1, 2, 1]]),
        (ops.MatchCondition(np.zeros((2, 0)), axis=1), [0, 0]),
        (ops.MatchCondition(0), 1),
        (ops.FirstIndex(GRID, **POSITIVE), 1),
        (ops.FirstIndex(GRID, **POSITIVE, axis=-1), [1, -1, 0]),
        (ops.FirstIndex(VAST), -1),
        (ops.LastIndex(GRID, **POSITIVE, axis=(1, 0)), 7),
        (ops.LastIndex(GRID, **POSITIVE, axis=1), [2, -1, 1]),
    ]
]

ROW, OTHER = f32(1, -2, 3), f32(-7, 8, 9)
CHOSEN = ["float32", "int64"]

CHOICES = [
    Case(ops.CompareAndSet(ROW, compare=3, set=5), [[1, -2, 5]], nd4j={"tArgs": [3, 5, 1e-5, 0]}),
    Case(ops.CompareAndSet(f16(nan, 1), set=1e9, mode="is_nan"), [[inf, 1]]),
    Case(ops.CompareAndSet(ROW, OTHER, **POSITIVE), [[1, 8, 9]]),
    Case(
        ops.CompareAndReplace(ROW, OTHER, **POSITIVE),
        want=[[-7, -2, 9]],
        nd4j={"tArgs": [0, 0, 1e-5, 3]},
    ),
    Case(ops.Choose(GRID, **POSITIVE, scalar=5), [[6, 7, 8], 3], CHOSEN, nd4j={"iArgs": [3]}),
    Case(ops.Choose(ROW, OTHER[None], mode="less_than"), [[-2, 3], 2], CHOSEN),
    Case(ops.Choose(ROW, 9, **POSITIVE), [[], 0], CHOSEN),
    Case(ops.Choose(f32([0]), ROW, **POSITIVE), [[1, 3], 2], CHOSEN),
]

CASES = MASKS + REDUCTIONS + CHOICES

MISTAKES = [
    ("match_condition", [ROW], {"tArgs": [0, 0, 16]}, "mode: expected 'eps_equals'"),
    ("first_index", [i32(1)], {"compare": 0.5}, "compare: .* int32 holds"),
    ("last_index", [ROW], {"axis": 1}, "axes from -1 to 0"),
    ("cas", [i32(1)], {"compare": 0.5}, "compare: .* int32 holds"),
    ("cas", [u8(1)], {"set": -1}, "set: .* uint8 holds"),
    ("car", [ROW, f32(1, 2)], {}, r"broadcast together, got x \[3\], y \[2\]"),
    ("choose", [ROW, f32(1, 2)], {}, "comp: expected one element or the 3 of arg"),
    ("choose", [i32(1)], {"scalar": 0.5}, "scalar: .* int32 holds"),
]

GRADIENTS = [
    Sample(ops.CompareAndSet(signed(6), set=2, **POSITIVE), order=1),
    Sample(ops.CompareAndSet(signed(2, 1), signed(6), **POSITIVE), order=1),
    Sample(ops.CompareAndReplace(signed(6), signed(2, 1), **POSITIVE), order=1),
    ops.Choose(signed(2, 3), signed(2, 3), **POSITIVE),
]
