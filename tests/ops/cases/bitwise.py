import numpy as np

from opwire.ops import (
    BitsHammingDistance,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    CyclicRShiftBits,
    CyclicShiftBits,
    RShiftBits,
    ShiftBits,
    ToggleBits,
)
from tests.support.case import VAST, Case, bools, f32, i8, i32, i64, u8, u64

COUNTS = i8(0, 1, 7, 8, 33, -1, -128)
NOTHING = VAST.astype("int8")

CASES = [
    Case(BitwiseAnd(i8([12], [-1]), i8(10, -128)), want=[[[8, 0], [10, -128]]]),
    Case(BitwiseOr(u8(12, 128), i8(10, -1)), want=[[14, -1]], dtype="int16"),
    Case(BitwiseXor(u64(12, 2**64 - 1), 10), want=[[6, 2**64 - 11]]),
    Case(ShiftBits(np.int8(3), COUNTS), want=[[3, 6, -128, 0, 0, 0, 0]]),
    Case(ShiftBits(u64(3), u64(63, 64, 2**32)), want=[[2**63, 0, 0]]),
    Case(ShiftBits(np.int32(-1), 4), want=[-16]),
    Case(ShiftBits(NOTHING, 1), want=[NOTHING]),
    Case(
        RShiftBits(i8([100], [-100]), COUNTS), want=[[[100, 50] + [0] * 5, [-100, -50] + [-1] * 5]]
    ),
    Case(RShiftBits(np.uint8(255), u8(1, 7, 8, 255)), want=[[127, 1, 0, 0]]),
    Case(RShiftBits(-16, 2), want=[-4]),
    Case(CyclicShiftBits(np.int8(-127), COUNTS), want=[[-127, 3, -64, -127, 3, -64, -127]]),
    Case(CyclicShiftBits(u8(0x81), [4, 260, -4]), want=[[0x18] * 3]),
    Case(CyclicShiftBits(i64(-(2**63)), i8(1, -1)), want=[[1, 2**62]]),
    Case(CyclicRShiftBits(np.int8(-127), COUNTS), want=[[-127, -64, 3, -127, -64, 3, -127]]),
    Case(CyclicRShiftBits(np.int32(1), 1), want=[-(2**31)]),
    Case(ToggleBits(i32(2, -1)), want=[[-3, 0]]),
    Case(
        ToggleBits([np.uint8(1), i64([0]), i8()]), want=[254, [[-1]], []], dtype=["u1", "i8", "i1"]
    ),
    Case(BitsHammingDistance(i8([-1, 5], [-128, 0]).T, i8(0, 0, 6, 0)), want=[11], dtype="int64"),
    Case(
        BitsHammingDistance(np.zeros(5, "uint64"), u64(*[2**64 - 1] * 5)), want=[320], dtype="int64"
    ),
    Case(BitsHammingDistance(NOTHING, i8()), want=[0], dtype="int64"),
]

MISTAKES = [
    ("bitwise_and", [f32(1), 1], {}, "x: expected integers"),
    ("bitwise_or", [bools(1), bools(1)], {}, "x: expected integers"),
    ("shift_bits", [[1, 2], [1, 2, 3]], {}, "broadcast together"),
    ("cyclic_shift_bits", [[1], f32(1)], {}, "y: expected integers"),
    ("toggle_bits", [[1], f32(1)], {}, "expected integers"),
    ("bits_hamming_distance", [[1, 2], [1]], {}, "y: expected as many elements as x"),
]
