"""NumPy's indexing says what each slice means."""

import numpy as np

from opwire.ops import Slice, SliceBp, StridedSlice, StridedSliceBp
from tests.support.case import VAST, Case, bf16, bools, f16, f32, f64, i32, inf, nan

CUBE = np.arange(24).reshape(2, 3, 4)
LINE = f64(1, 2, 3, 4, 5)

CASES = [
    Case(
        Slice(CUBE, (1, 0, 1), (1, -1, 2)),
        want=[CUBE[1:, :, 1:3]],
        nd4j={"iArgs": [1, 0, 1, 1, -1, 2]},
    ),
    Case(Slice(bools(1, 0), 1, 1), want=[[0]]),
    Case(Slice(LINE, 5, -1), want=[[]]),
    Case(Slice(VAST, (1, 0), (-1, 0)), want=[VAST[1:]]),
    Case(SliceBp(LINE, f64(inf, nan), 1, 2), want=[[0, inf, nan, 0, 0]], nd4j={"iArgs": [1, 2]}),
    Case(
        SliceBp(i32([1, 1], [1, 1]), bf16([7]), (1, 0), (-1, 1)),
        want=[[[0, 0], [7, 0]]],
        dtype=bf16().dtype,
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
