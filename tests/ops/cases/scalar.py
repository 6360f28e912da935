import numpy as np

from opwire import ops
from opwire.ops import ScalarReverseSubtraction as RSub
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
    positive,
    signed,
    u8,
    u64,
)

REVERSE_SUBTRACTION = [
    Case(RSub([1, 2, 3], 10), want=[[9, 8, 7]], dtype="float64", nd4j={"tArgs": [10]}),
    Case(RSub(3, 0.5), want=[-2.5]),
    Case(RSub(f64([1, 2], [3, 4]).T, 0), want=[[[-1, -3], [-2, -4]]]),
    Case(RSub(np.broadcast_to(f32(1, 2), (2, 2)), 5), want=[[[4, 3], [4, 3]]]),
    Case(RSub(np.zeros((2**40, 0), "float32"), 1), want=[np.zeros((2**40, 0))]),
    Case(RSub(f32(inf, nan, -inf), 2), want=[[-inf, nan, inf]]),
    Case(RSub(f64(1, inf), inf), want=[[inf, nan]]),
    # num is not narrowed first.
    Case(RSub(f32(2**24), 2**24 + 1), want=[[1]]),
    Case(RSub(f64(2**53, inf), 2**53 + 1), want=[[1, -inf]]),
    Case(RSub(f32(2.0**127), 2.0**128), want=[[2.0**127]]),
    Case(RSub(f16(65504, 0), 70000), want=[[4496, inf]]),
    Case(RSub(bf16(256), 257), want=[[1]]),
    # Integers are exact, and wrap.
    Case(RSub(i64(2), 2**62 + 3), want=[[2**62 + 1]]),
    Case(RSub(u64(1, 2**64 - 1), 2**64 - 1), want=[[2**64 - 2, 0]]),
    Case(RSub(u8(1, 200), 0), want=[[255, 56]]),
    Case(RSub(i8(-128, 1), 127), want=[[-1, 126]]),
    Case(RSub(i32(1, 2), 5.0), want=[[4, 3]]),
]

ARITHMETIC = [
    Case(ops.ScalarAdd(f32(1, inf, nan), 2), want=[[3, inf, nan]], nd4j={"tArgs": [2]}),
    Case(ops.ScalarAdd(i8(127, -3), 1.0), want=[[-128, -2]]),
    Case(ops.ScalarAdd(VAST, 0.1), want=[VAST]),
    Case(ops.ScalarSubtraction(u64(0, 2**64 - 1), 2**63), want=[[2**63, 2**63 - 1]]),
    Case(ops.ScalarMultiplication(i64(3, -1), 2**61 + 1), want=[[3 * 2**61 + 3, -(2**61) - 1]]),
    Case(ops.ScalarDivision(i32(7, -7), 2), want=[[3, -3]]),
    Case(ops.ScalarDivision(f32(1, 0), 0), want=[[inf, nan]]),
    Case(ops.ScalarReverseDivision(i32(2, -2), 7), want=[[3, -3]]),
    Case(ops.ScalarRemainder(f64(5.5, 5, 7), 2), want=[[-0.5, 1, -1]]),
    Case(ops.ScalarFMod(i32(7, -7), -2), want=[[1, -1]]),
    Case(ops.ScalarPow(f64(4, -4, 0), -0.5), want=[[0.5, nan, inf]]),
    Case(ops.ScalarPow(i8(3, -12), 2), want=[[9, -112]]),
    Case(ops.PowDerivative(f64(2, -1, 0), 3), want=[[12, 3, 0]]),
    Case(ops.PowDerivative(f32(0, 2), 0), want=[[0, 0]]),
    Case(ops.PowDerivative(u8(0, 2), 1), want=[[1, 1]]),
    Case(ops.LogX(i32(8, 0, -1), 2), want=[[3, -inf, nan]], dtype="float64", rtol=1e-15),
    Case(ops.LogX(f16(2), -2), want=[[nan]]),
]

NOT_NARROWED_FIRST = [
    Case(ops.ScalarAdd(f32(-(2**24)), 2**24 + 1), want=[[1]]),
    Case(ops.ScalarAdd(f16(-65504), 70000), want=[[4496]]),
    Case(ops.ScalarSubtraction(f32(2.0**127), 2.0**128), want=[[-(2.0**127)]]),
    Case(ops.ScalarSubtraction(f64(2**53), 2**53 + 1), want=[[-1]]),
    Case(ops.ScalarMultiplication(f32(2.0**-100, 0), 2.0**200), want=[[2.0**100, 0]]),
    Case(ops.ScalarMultiplication(f16(2**-10), 2**20), want=[[1024]]),
    Case(ops.ScalarDivision(f32(2.0**-100, 0), 2.0**-200), want=[[2.0**100, 0]]),
    Case(ops.ScalarReverseDivision(bf16(2.0**100, inf), 2.0**200), want=[[2.0**100, 0]]),
    Case(ops.ScalarFMod(f32(2**25), 2**24 + 1), want=[[2**24 - 1]]),
    Case(ops.ScalarRemainder(f32(2**25), 2**24 + 1), want=[[-2]]),
    Case(ops.ScalarPow(f32(-1), 2**24 + 1), want=[[-1]]),
    Case(ops.ScalarPow(f32(2.0**100), 1.1), want=[[2.0**110]]),
    Case(ops.PowDerivative(f32(-1), 2**25), want=[[-(2**25)]]),
    Case(ops.Step(f32(0, inf), cutoff=1e300), want=[[0, 1]]),
]

CHOICES = [
    Case(ops.ScalarMax(f32(1, 3, nan), 2), want=[[2, 3, nan]]),
    Case(ops.ScalarMin(f16(1, inf), 1e6), want=[[1, inf]]),
    Case(ops.ScalarSetValue(i32(1, 3), 2), want=[[2, 2]]),
    Case(ops.ScalarSet(f32([1, nan]), 0.1), want=[[[0.1, 0.1]]]),
    Case(ops.ReplaceNans(bf16(1, nan, inf), 5), want=[[1, 5, inf]]),
    Case(ops.ReplaceNans(i32(1), 5), want=[[1]]),
    Case(ops.Step(i8(-1, 0, 1)), want=[[0, 0, 1]]),
    Case(ops.Step(f32(0.1, 0.2, nan), cutoff=0.1), want=[[0, 1, 0]], nd4j={"tArgs": [0.1]}),
]

CASES = REVERSE_SUBTRACTION + ARITHMETIC + NOT_NARROWED_FIRST + CHOICES

REFUSALS = [Refusal(ops.ScalarReverseDivision(i32(0), 1), "x: expected no integer division")]

MISTAKES = [
    ("add_scalar", [u8(1)], {"num": -1}, "num: .* uint8 holds"),
    ("mul_scalar", [i32(1)], {"num": 0.5}, "num: .* cast the tensor"),
    ("replace_nans", [i32(1)], {"set": nan}, "set: .* int32 holds"),
    ("div_scalar", [i32(1)], {"num": 0}, "num: expected no integer division by zero"),
    ("pow", [i32(1)], {"pow": -1}, "pow: expected no negative power"),
]

SMOOTH = [
    ops.ScalarAdd,
    ops.ScalarSubtraction,
    ops.ScalarMultiplication,
    ops.ScalarDivision,
    ops.ScalarReverseDivision,
    ops.ScalarRemainder,
    ops.ScalarFMod,
    ops.ScalarMax,
    ops.ScalarMin,
    ops.ScalarSetValue,
    ops.ScalarSet,
    ops.ReplaceNans,
    ops.ScalarPow,
    ops.PowDerivative,
    ops.LogX,
]

GRADIENTS = [
    Sample(RSub(signed(2, 3), 2), order=3),
    *(Sample(op(positive(2, 3), 0.6), order=1) for op in SMOOTH),
    Sample(ops.Step(signed(3)), order=1),
]
