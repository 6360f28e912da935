from opwire import ops
from tests.support.case import Case, bf16, bools, f16, f32, f64, i32, i64, inf, nan

X = f32(1, 2, 3, nan)

CASES = [
    Case(op, want=[want], dtype=bool)
    for op, want in [
        (ops.ScalarEquals(X, 2), [0, 1, 0, 0]),
        (ops.ScalarNotEquals(X, 2), [1, 0, 1, 1]),
        (ops.ScalarNot(X, 2), [1, 0, 1, 1]),
        (ops.ScalarGreaterThan(X, 2), [0, 0, 1, 0]),
        (ops.ScalarGreaterThanOrEqual(X, 2), [0, 1, 1, 0]),
        (ops.ScalarLessThan(X, 2), [1, 0, 0, 0]),
        (ops.ScalarLessThanOrEqual(X, 2), [1, 1, 0, 0]),
        (ops.ScalarEps(f64(1 + 1e-13, 1 + 1e-11), 1), [1, 0]),
        (ops.ScalarAnd(i32(0, 2), 3), [0, 1]),
        (ops.ScalarOr(f16(0, nan), 0), [0, 1]),
        (ops.ScalarXor(bools(0, 1), 1), [1, 0]),
        (ops.ScalarEquals(bools(0, 1), 2), [0, 0]),
        (ops.ScalarEquals(i64(2**62, 2**62 + 1), 2**62 + 1), [0, 1]),
        # The number is rounded to the dtype, unless it is out of range.
        (ops.ScalarEquals(f16(0.1), 0.1), [1]),
        (ops.ScalarEquals(f32(inf), 1e300), [0]),
        (ops.ScalarEquals(bf16(inf), 3.4e38), [0]),
        (ops.ScalarLessThan(f32(0), 1e-60), [1]),
        (ops.ScalarAnd(f16(1), 1e-60), [1]),
    ]
]

MISTAKES = [("lessthan_scalar", [i32(1)], {"num": 2.5}, "num: .* cast the tensor")]
