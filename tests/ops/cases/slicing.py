"""NumPy's indexing says what each slice means."""

import numpy as np

from opwire import Spec
from opwire.ops import Slice, SliceBp, StridedAssign, StridedSlice, StridedSliceBp
from tests.support.case import VAST, Case, Sample, bf16, bools, f16, f32, f64, i32, inf, nan, signed

CUBE = np.arange(24).reshape(2, 3, 4)
LINE = f64(1, 2, 3, 4, 5)

CASES = [
    Case(StridedAssign(LINE, f64([7, 8]), -1, 0, -2), want=[[1, 2, 8, 4, 7]]),
    Case(StridedAssign(bools(0, 0), bools(1)[0], 1, 0, 1, shrink_axis_mask=1), want=[[0, 1]]),
    Case(
        Slice(CUBE, (1, 0, 1), (1, -1, 2)),
        want=[CUBE[1:, :, 1:3]],
        nd4j={"iArgs": [1, 0, 1, 1, -1, 2]},
    ),
    Case(Slice(bools(1, 0), 1, 1), want=[[0]]),
    Case(Slice(7, (), ()), want=[7]),
    Case(Slice(LINE, 5, -1), want=[[]]),
    Case(Slice(VAST, (1, 0), (-1, 0)), want=[VAST[1:]]),
    Case(SliceBp(LINE, f64(inf, nan), 1, 2), want=[[0, inf, nan, 0, 0]], nd4j={"iArgs": [1, 2]}),
    Case(
        SliceBp(i32([1, 1], [1, 1]), bf16([7]), (1, 0), (-1, 1)),
        want=[[[0, 0], [7, 0]]],
        dtype=bf16().dtype,
    ),
    Case(SliceBp(LINE, f64([7], [8]), 1, 2), want=[[0, 7, 8, 0, 0]]),
    Case(StridedSliceBp(LINE, f64([7]), 0, 5, 2), want=[[7, 0, 7, 0, 7]]),
    Case(
        SliceBp(np.ones((3, 4)), f64(5, 6, 7, 8), (1, 2), (2, 2)),
        want=[[[0, 0, 0, 0], [0, 0, 5, 6], [0, 0, 7, 8]]],
    ),
    Case(SliceBp(VAST, VAST, (0, 0), (-1, -1)), want=[VAST]),
    Case(
        StridedSlice(CUBE, (0, -1), (1, 0), (1, -1)),
        want=[CUBE[:1, -1:0:-1]],
        nd4j={"iArgs": [0, 0, 0, 0, 0, 0, -1, 1, 0, 1, -1]},
    ),
    Case(
        StridedSlice(
            CUBE,
            (9, 9, 9, 1, -1),
            (1, 9, 9, 0, 9),
            (1, 0, 0, 1, 0),
            begin_mask=1,
            ellipsis_mask=2,
            end_mask=8,
            new_axis_mask=4,
            shrink_axis_mask=16,
        ),
        want=[CUBE[:1, ..., None, 1:, -1]],
        nd4j={"iArgs": [1, 2, 8, 4, 16, 9, 9, 9, 1, -1, 1, 9, 9, 0, 9, 1, 0, 0, 1, 0]},
    ),
    Case(StridedSlice(LINE, 0, 0, -2, begin_mask=1, end_mask=1), want=[[5, 3, 1]]),
    Case(StridedSlice(LINE, -(2**63), 2**63 - 1, 2**63 - 1), want=[[1]]),
    Case(StridedSlice(LINE, 2**63 - 1, -(2**63), -(2**63)), want=[[5]]),
    Case(StridedSlice(LINE, 3, 1, 1), want=[[]]),
    Case(StridedSlice(f16(1, nan), -1, 0, 1, shrink_axis_mask=1), want=[nan]),
    Case(StridedSlice(7, 0, 0, 1, new_axis_mask=1), want=[[7]]),
    Case(StridedSlice(VAST, 0, 0, 2, end_mask=1), want=[VAST[::2]]),
    Case(
        StridedSliceBp(LINE, f64(7, 8), 3, 0, -2),
        want=[[0, 8, 0, 7, 0]],
        nd4j={"iArgs": [0, 0, 0, 0, 0, 3, 0, -2]},
    ),
    Case(StridedSliceBp(f32(1, 1), 7, -1, 0, 1, shrink_axis_mask=1), want=[[0, 7]]),
    Case(StridedSliceBp(1, f64(7), 0, 0, 1, new_axis_mask=1), want=[7]),
    Case(StridedSliceBp(VAST, VAST[::2], 0, 0, 2, end_mask=1), want=[VAST]),
]

ROW, MATRIX = Spec((3,), "float32"), Spec((2, 3), "float32")


def strided(*lists, **masks):
    return dict(zip(("begin", "end", "strides"), lists, strict=True)) | masks


MISTAKES = [
    ("slice", [MATRIX, [0], [1]], {}, "each of 2 axes"),
    ("slice", [MATRIX, [0, 0], [1]], {}, "lists of one length"),
    ("slice", [ROW, 2, 2], {}, "a slice inside"),
    ("slice", [ROW, -1, 1], {}, "a slice inside"),
    ("slice", [ROW, 4, -1], {}, "a slice inside"),
    ("slice", [ROW], {"iArgs": [0, 1, 2]}, "as many entries"),
    ("slice_bp", [ROW, 0, 2, ROW], {}, "gradient: expected the shape"),
    ("strided_slice", [ROW], strided(0, 1, 0), "no stride of 0"),
    ("strided_slice", [ROW], strided(0, 2**63, 1), "end: expected"),
    ("strided_slice", [ROW], strided([0, 0], [1, 1], [1, 1]), "at most 1 indices"),
    ("strided_slice", [ROW], strided(3, 4, 1, shrink_axis_mask=1), "3 is outside"),
    ("strided_slice", [MATRIX], strided([0, 0], [1, 1], [1, 1], ellipsis_mask=3), "one ellipsis"),
    ("strided_slice", [ROW], strided(0, 1, 1, begin_mask=-1), "begin_mask: expected"),
    ("strided_slice", [ROW], {"iArgs": [0, 0]}, "begin: expected this arg"),
    ("strided_slice_bp", [ROW, ROW], strided(0, 3, 2), "gradient: expected the shape"),
]

FORMS = [
    ("slice", [7, i32(), i32()], {}, Slice(7)),
    ("strided_slice", [LINE, i32(1), i32(3)], {"iArgs": [0] * 5}, StridedSlice(LINE, 1, 3)),
    (
        "strided_slice",
        [LINE],
        {"iArgs": StridedSlice(LINE, 1, 3).i_args},
        StridedSlice(LINE, 1, 3, 1),
    ),
]

BLOCK = signed(2, 3, 4)
SPANS = strided(
    (1, 0, 0, 3), (0, 0, 0, 0), (1, 1, 1, -2), shrink_axis_mask=1, ellipsis_mask=2, new_axis_mask=4
)

GRADIENTS = [
    Sample(StridedAssign(BLOCK, signed(1, 1, 3, 1), 1, 2)),
    Sample(Slice(BLOCK, (1, 0, 1), (1, -1, 2)), order=3),
    Sample(SliceBp(BLOCK, signed(1, 3, 2), (1, 0, 1), (1, -1, 2)), order=3),
    Sample(SliceBp(BLOCK, signed(3, 2, 1), (1, 0, 1), (1, -1, 2)), needs_sizes=True),
    Sample(SliceBp(BLOCK, signed(), (1, 0, 1), (1, -1, 2))),
    Sample(StridedSlice(BLOCK, **SPANS), order=3),
    Sample(StridedSliceBp(BLOCK, signed(3, 1, 2), **SPANS), order=3),
    Sample(StridedSlice(BLOCK, (0, 1), (1, 3)), order=1),
]
