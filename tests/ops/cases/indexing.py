import numpy as np

from opwire import Spec
from opwire.ops import AssignAt, Gather, GatherAt, GatherBp, GatherNd, MaskIndices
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
    i64,
    inf,
    nan,
    signed,
    u8,
    u64,
)

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(Gather(GRID, [1, -2, 1]), want=[[[4, 5, 6], [1, 2, 3], [4, 5, 6]]], nd4j={"iArgs": [0]}),
    Case(Gather(GRID, [[2], [0]], axis=-1), want=[[[[3], [1]], [[6], [4]]]], nd4j={"iArgs": [-1]}),
    Case(Gather(GRID.T, 1, axis=1), want=[[4, 5, 6]]),
    Case(Gather(i64(0, 2**62 + 1), -1), want=[2**62 + 1]),
    Case(Gather(bf16(nan, inf), f16(-1, 0)), want=[[inf, nan]]),
    Case(Gather(bools(0, 1), u8(1)), want=[[1]]),
    # The axis is longer than the indices' dtype can count.
    Case(Gather(np.arange(300), i8(-1, 127)), want=[[299, 127]]),
    Case(Gather(GRID, [], axis=1), want=[[[], []]]),
    Case(Gather(VAST, [-(2**40)]), want=[[[]]]),
    Case(Gather(VAST, [], axis=1), want=[VAST]),
    Case(GatherBp(f64(0, 0, 0), [2, 0, -1], f64(1, inf, 3)), want=[[inf, 0, 4]]),
    Case(
        GatherBp(GRID, [[2], [2]], f64([[1], [2]], [[3], [4]]), axis=1),
        want=[[[0, 0, 3], [0, 0, 7]]],
        nd4j={"iArgs": [1]},
    ),
    Case(GatherBp(f32(0, 0), -1, 5), want=[[0, 5]]),
    Case(GatherBp(f16(0), [0, 0, 0], f16(2048, 1, 1)), want=[[2050]]),
    Case(GatherBp(f32(9, 9), [], f32()), want=[[0, 0]]),
    Case(GatherBp(VAST, [5], f64([])), want=[VAST]),
    Case(GatherBp(VAST, [], VAST, axis=1), want=[VAST]),
    Case(GatherNd(GRID, [[1, 0], [0, -1]]), want=[[4, 3]]),
    Case(GatherNd(GRID.T, f32([[2]], [[0]])), want=[[[[3, 6]], [[1, 4]]]]),
    Case(GatherNd(bools(0, 1), u8(1)), want=[1]),
    Case(GatherNd(bf16(nan, inf), [[], []]), want=[[[nan, inf]] * 2]),
    Case(GatherNd(GRID, np.zeros((0, 2), int)), want=[[]]),
    Case(GatherNd(VAST, [[5]]), want=[[[]]]),
    Case(GatherAt(GRID, [i8([2], [0]), u64(1, 0)], axes=(-1, 0)), want=[[[6, 3], [4, 1]]]),
    Case(GatherAt(GRID, [f32(-1, 0)], axes=1), want=[[[3, 6], [1, 4]]]),
    Case(AssignAt(GRID, [i8(2, 0, -1)], f64([7], [8], [9]), axes=1), [[[8, 2, 9], [8, 5, 9]]]),
    Case(AssignAt(GRID, [i64(0, 1), i64(1)], 0, axes=(0, 1)), want=[[[1, 0, 3], [4, 0, 6]]]),
    Case(MaskIndices(bools(1, 0, 1), GRID, axis=1), want=[[0, 2]], dtype="int64"),
]

REFUSALS = [
    Refusal(GatherAt(GRID, [i8(0), u64(2**64 - 1)], axes=(0, 1)), "outside an axis of size 3"),
    Refusal(AssignAt(GRID, [i8(2)], 0, axes=0), "2 is outside an axis of size 2"),
    Refusal(Gather(GRID, [0, 2]), "gather: indices: 2 is outside an axis of size 2"),
    Refusal(Gather(GRID, [-4], axis=1), "-4 is outside an axis of size 3"),
    Refusal(Gather(GRID, u64(2**64 - 1)), f"{2**64 - 1} is outside"),
    Refusal(Gather(GRID, f64(1e300)), "is outside"),
    Refusal(Gather(GRID, f32(0.5)), "indices: expected whole numbers, got 0.5"),
    Refusal(Gather(GRID, bf16(nan)), "got nan"),
    Refusal(Gather(f64(), 0), "0 is outside an axis of size 0"),
    Refusal(Gather(VAST, [2**40]), "is outside"),
    Refusal(GatherBp(f64(0), [-2], f64(1)), "gather_bp: indices: -2 is outside"),
    Refusal(GatherNd(GRID, [0, 3]), "gather_nd: indices: 3 is outside an axis of size 3"),
]

SCALAR, ROW, MATRIX = (Spec(shape, "float32") for shape in [(), (3,), (2, 3)])
MASK = Spec((3,), "bool")

MISTAKES = [
    ("gather", [SCALAR, 0], {}, "x: expected a tensor with an axis"),
    ("gather", [MATRIX, 0], {"axis": -(2**70)}, "axes from -2 to 1"),
    ("gather", [MATRIX, MASK], {}, "indices: expected indices"),
    ("gather", [MATRIX, 0, [0, 1]], {}, "axis: expected one value"),
    ("gather_bp", [MATRIX, [0], ROW], {}, "gradient: expected the shape"),
    ("gather", [MATRIX], {"iArgs": [0]}, "tensors: expected 2"),
    ("gather", [MATRIX], {"iArgs": [0, 0.5]}, "indices: expected"),
    ("gather_nd", [MATRIX, [0, 0, 0]], {}, "indices: expected a last axis .* at most 2"),
    ("gather_nd", [MATRIX, 0], {}, "indices: expected a last axis"),
]

FORMS = [
    ("gather", [GRID], {"iArgs": [1, 2]}, Gather(GRID, 2, axis=1)),
    ("gather", [GRID], {"iArgs": [1, 2, 0], "bArgs": [True]}, Gather(GRID, [2, 0], axis=1)),
    ("gather", [GRID, [1]], {"iArgs": [1, 2, 0]}, Gather(GRID, [1], axis=1)),
]

GRADIENTS = [
    Sample(GatherAt(signed(2, 3, 2), [i64(1, 1), i64([0], [-1])], axes=(2, 0))),
    Sample(AssignAt(signed(2, 3), [i64(2, 0, -1)], signed(3, 1), axes=1)),
    Sample(Gather(signed(2, 3, 4), [[2, 0], [-1, 2]], axis=-2), order=3),
    Sample(Gather(signed(2, 3), 1), order=3),
    Sample(GatherBp(signed(2, 3), [2, 0, -1, 2], signed(2, 4), axis=1), order=3),
    Sample(GatherNd(signed(2, 3, 2), [[1, 2], [0, 0], [-1, -1]]), needs_sizes=True),
]
