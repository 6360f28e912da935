import numpy as np

from opwire import ops
from tests.support.case import (
    VAST,
    Case,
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

# Less, equal, greater, unordered, and equal twice more.
X, Y = f64(1, 2, inf, nan, -0.0, inf), f64(2, 2, 2, nan, 0, inf)
P, Q = bools(0, 0, 1, 1), bools(0, 1, 0, 1)

CASES = [
    Case(ops.EqualTo(X, Y), want=[[0, 1, 0, 0, 1, 1]], dtype=bool),
    Case(ops.NotEqualTo(X, Y), want=[[1, 0, 1, 1, 0, 0]], dtype=bool),
    Case(ops.GreaterThan(X, Y), want=[[0, 0, 1, 0, 0, 0]], dtype=bool),
    Case(ops.GreaterThanOrEqual(X, Y), want=[[0, 1, 1, 0, 1, 1]], dtype=bool),
    Case(ops.LessThan(X, Y), want=[[1, 0, 0, 0, 0, 0]], dtype=bool),
    Case(ops.LessThanOrEqual(X, Y), want=[[1, 1, 0, 0, 1, 1]], dtype=bool),
    Case(ops.EqualTo(i64(2**62, 2**62 + 1), 2**62), want=[[1, 0]], dtype=bool),
    Case(ops.EqualTo(bf16(0.1), 0.1), want=[[1]], dtype=bool),
    Case(ops.NotEqualTo(P, Q), want=[[0, 1, 1, 0]]),
    Case(ops.GreaterThan(u8([255], [0]), i8(-1, 0)), want=[[[1, 1], [1, 0]]], dtype=bool),
    Case(ops.LessThan(1, 2), want=[1], dtype=bool),
    Case(ops.LessThanOrEqual(VAST, 0), want=[VAST], dtype=bool),
    Case(ops.IsNaN(f16(1, -inf, nan)), want=[[0, 0, 1]], dtype=bool),
    Case(ops.IsInf(bf16(1, -inf, nan)), want=[[0, 1, 0]], dtype=bool),
    Case(ops.IsFinite(f64(1, -inf, nan)), want=[[1, 0, 0]], dtype=bool),
    Case(ops.IsFinite(i8(127)), want=[[1]], dtype=bool),
    Case(ops.IsNaN(True), want=[0]),
    Case(ops.LogicalNot(Q), want=[[1, 0, 1, 0]]),
    Case(ops.LogicalAnd(P, Q), want=[[0, 0, 0, 1]]),
    Case(ops.LogicalOr(P, Q), want=[[0, 1, 1, 1]]),
    Case(ops.LogicalXor(P, Q), want=[[0, 1, 1, 0]]),
    Case(ops.LogicalNot(bf16(0, -0.0, 0.5, nan)), want=[[1, 1, 0, 0]]),
    Case(ops.LogicalAnd(i32(1, 2, 0), i32(2)), want=[[1, 1, 0]]),
    Case(ops.LogicalOr(f32(0, -3), bools([0], [1])), want=[[[0, 1], [1, 1]]]),
    Case(ops.LogicalXor(2, 3), want=[0]),
    Case(
        ops.Select(bools([1], [0]), f32(1, nan), inf),
        want=[[[1, nan], [inf, inf]]],
        dtype="float32",
    ),
    Case(
        ops.Select(f16(0, 0.5, nan), u64(2**64 - 1), 0),
        want=[[0, 2**64 - 1, 2**64 - 1]],
        dtype="uint64",
    ),
    Case(ops.Select(i32(256, 0), bf16(2.0**100), 3), want=[[2.0**100, 3]], dtype=bf16().dtype),
    Case(ops.Select(P, Q, True), want=[[1, 1, 0, 1]]),
    Case(ops.Select(False, np.int8(1), np.float16(2)), want=[2], dtype="float16"),
    Case(ops.Select(VAST, 1, 2), want=[VAST]),
]

MISTAKES = [
    ("less", [u64(1), i8(1)], {}, "no integer dtype holds both"),
    ("select", [[True, False], f32(1, 2, 3), f32(1, 2, 3)], {}, "broadcast together"),
]

GRADIENTS = [
    Sample(ops.LogicalNot(signed(2, 3)), order=3),
    *(
        Sample(op(signed(2, 1, 3), signed(4, 1)), order=3)
        for op in (ops.LogicalAnd, ops.LogicalOr, ops.LogicalXor)
    ),
    Sample(ops.Select([[True], [False]], signed(3), signed(4, 1, 1)), order=3),
]

DIFFERENCES = {
    "ParityOpsTests.Test_Select_1": "a [1, 3] mask broadcasts as in NumPy, where ND4J picks rows",
    "DeclarableOpsTests10.Test_Not_1": "a surplus input is an error, where ND4J ignores it",
}
