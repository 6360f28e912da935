from opwire import ops
from tests.support.case import VAST, Case, bools, f16, f32, f64, i64, inf, nan, u8

CASES = [
    Case(op, want=[want], dtype=bool)
    for op, want in [
        (ops.EqScalar(f32([2, 1]), 2), True),
        (ops.NeqScalar(i64(2**62), 2**62 + 1), True),
        (ops.GtScalar(2, 2), False),
        (ops.GteScalar(2, 2), True),
        (ops.LtScalar(f32(1, 9), f32(2, 0, 0)), True),
        (ops.LteScalar(3, 2), False),
        (ops.IsNonDecreasing(u8([1, 2], [2, 3])), True),
        (ops.IsNonDecreasing(u8([1, 2], [3, 4]).T), False),
        (ops.IsNonDecreasing(f16(1, nan)), False),
        (ops.IsStrictlyIncreasing(f64(1, 2, 2)), False),
        (ops.IsStrictlyIncreasing(f64(-inf, 2, inf)), True),
        (ops.IsStrictlyIncreasing(VAST), True),
        (ops.IsStrictlyIncreasing(1), True),
        (ops.IsNumericTensor(u8(1)), True),
        (ops.IsNumericTensor(bools(1)), False),
    ]
]

MISTAKES = [("eq_scalar", [1, f32()], {}, "y: expected an element")]
