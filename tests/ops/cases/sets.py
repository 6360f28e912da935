from opwire.ops import ListDiff, Unique, UniqueWithCounts
from tests.support.case import VAST, Case, Sample, bools, c64, f16, f32, f64, i8, i64, nan, signed


def indexed(op, *want):
    return Case(op, list(want), dtype=[op.typed.dtype, *["int64"] * (len(want) - 1)])


CASES = [
    indexed(Unique(f64([5, 3], [5, 1])), [5, 3, 1], [0, 1, 0, 2]),
    indexed(Unique(bools(True, False, True)), [True, False], [0, 1, 0]),
    indexed(Unique(7), [7], [0]),
    indexed(UniqueWithCounts(i64(2**62 + 1, 2**62, 2**62)), [2**62 + 1, 2**62], [0, 1, 1], [1, 2]),
    indexed(UniqueWithCounts(f16(nan, 0, -0.0, nan)), [nan, 0, nan], [0, 1, 1, 2], [1, 2, 1]),
    indexed(UniqueWithCounts(VAST), [], [], []),
    indexed(ListDiff(f32(4, 1, nan, 4, 2), f32(2, nan, 1)), [4, nan, 4], [0, 2, 3]),
    indexed(ListDiff(f64(1, -nan, 2, 3), f64(-nan, 2, -nan, 1)), [nan, 3], [1, 3]),
    indexed(Unique(f32(2, -nan, 1, nan, 2)), [2, nan, 1, nan], [0, 1, 2, 3, 0]),
    indexed(ListDiff(i8(-128, 127), i8(127, -128)), [], []),
    indexed(ListDiff(i8(1, 2), i64()), [1, 2], [0, 1]),
    indexed(Unique(c64(1j, 1, 1j)), [1j, 1], [0, 1, 0]),
    indexed(UniqueWithCounts(c64(1 + 1j, 1, 1 + 1j)), [1 + 1j, 1], [0, 1, 0], [2, 1]),
]

MISTAKES = [("listdiff", [[[1]], [1]], {}, "x: expected a rank of 1")]

GRADIENTS = [
    UniqueWithCounts(signed(2, 2)),
    Sample(Unique(signed(3)), order=1),
    ListDiff(signed(3), signed(2)),
]
