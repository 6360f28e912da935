from math import sqrt

import numpy as np

from opwire.ops import (
    ClipByAvgNorm,
    ClipByAvgNormBp,
    ClipByGlobalNorm,
    ClipByNorm,
    ClipByNormBp,
    ClipByValue,
    ClipStraightThrough,
    MaxOut,
    SetRange,
    Stabilize,
)
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i8, i64, inf, nan, signed, u64

ROWS = f64([3, 4], [0.3, 0.4], [0, 0])
FIRST = f64([1, 0], [1, 0], [1, 0])
CUTOFF = 3.79297773665

CASES = [
    Case(ClipStraightThrough(f64(-2, 0.5, 3), -1, 1), want=[[-1, 0.5, 1]]),
    Case(
        ClipByValue(f32(-inf, -1, 0.5, 3, nan), -1, 2),
        want=[[-1, -1, 0.5, 2, nan]],
        nd4j={"tArgs": [-1, 2]},
    ),
    Case(ClipByValue(f16(-5, 5), 0.1, 1e300), want=[[0.1, 5]]),
    Case(ClipByValue(np.int8(-128), 3.0, 3), want=[3]),
    Case(ClipByValue(u64(0, 2**64 - 1), 1, 2**64 - 2), want=[[1, 2**64 - 2]]),
    Case(ClipByValue(VAST, 0, 1), want=[VAST]),
    Case(Stabilize(f64(-5, 1, 5, nan), -2), want=[[-CUTOFF / 2, 1, CUTOFF / 2, nan]]),
    Case(Stabilize(i8(100), 0), want=[[100]], dtype="float64"),
    Case(MaxOut(f32(-1, 3, inf, nan), 2), want=[[2, 3, inf, nan]]),
    Case(SetRange(f32(-3, 0, 0.25, 1, 3, 100, nan)), want=[[0, 0, 0.25, 1, 0, 1, nan]]),
    Case(SetRange(f64(0.75, 2.5, 5), min=2, max=4), want=[[3, 2.5, 12]], nd4j={"tArgs": [2, 4]}),
    Case(
        ClipByNorm(ROWS, 1, axis=1),
        want=[[[0.6, 0.8], [0.3, 0.4], [0, 0]]],
        rtol=1e-15,
        nd4j={"iArgs": [1], "tArgs": [1]},
    ),
    Case(ClipByNorm(ROWS, 2), want=[2 * ROWS / sqrt(25.25)], rtol=1e-15),
    Case(ClipByNorm(ROWS, 0, axis=-1), want=[0 * ROWS]),
    Case(ClipByNorm(f32(3, 4), 1e300), want=[[3, 4]]),
    Case(ClipByNorm(f32(3e30, 4e30), 5), want=[[3, 4]], rtol=2e-7),
    Case(ClipByNorm(f16(45000, 60000), 5), want=[[3, 4]]),
    Case(ClipByNorm(f32(0.1, nan), 5), want=[[nan, nan]]),
    Case(ClipByNorm(np.int8(-4), 2), want=[-2], dtype="float64"),
    Case(ClipByNorm(VAST, 1), want=[VAST]),
    Case(ClipByAvgNorm(ROWS, 1, axis=1), want=[[[1.2, 1.6], [0.3, 0.4], [0, 0]]], rtol=1e-15),
    Case(ClipByAvgNorm(f32(3, 4, 0, 0), 1), want=[[2.4, 3.2, 0, 0]], rtol=2e-7),
    Case(ClipByAvgNorm(f32(), 1), want=[[]]),
    # A clipped row loses the part of its gradient that lies along it.
    Case(
        ClipByNormBp(ROWS, FIRST, 1, axis=1), want=[[[0.128, -0.096], [1, 0], [1, 0]]], rtol=1e-14
    ),
    Case(
        ClipByAvgNormBp(ROWS, FIRST, 1, axis=1),
        want=[[[0.256, -0.192], [1, 0], [1, 0]]],
        rtol=1e-14,
    ),
    Case(ClipByGlobalNorm([f32(3, 4), f32([12]), f32()], 6.5), want=[[1.5, 2], [[6]], [], 13]),
    Case(ClipByGlobalNorm([i64(3, 4)], 6), want=[[3, 4], 5], dtype="float64"),
]

MISTAKES = [
    ("clipbyvalue", [ROWS], {"tArgs": [2, 1]}, "clip_value_min: expected at most clip_value_max"),
    ("clipbyvalue", [ROWS], {"tArgs": [0, nan]}, "clip_value_min: expected at most"),
    ("clipbyvalue", [i8(1)], {"tArgs": [0, 0.5]}, "clip_value_max: expected a value that int8"),
    ("stabilize", [ROWS], {"k": nan}, "k: expected a number"),
    ("maxout", [ROWS], {"max": nan}, "max: expected a number"),
    ("setrange", [ROWS], {"min": 2}, "min: expected at most max"),
    ("clipbynorm", [ROWS], {"clip_value": -1}, "clip_value: expected a number that is not neg"),
    ("clipbyavgnorm", [ROWS], {"clip_value": 1, "axis": 2}, "axis: expected axes from -2 to 1"),
    ("clipbynorm_bp", [ROWS, f64(1, 2, 3)], {"clip_value": 1}, "broadcasts to"),
    ("clip_by_global_norm", [ROWS], {"clip_norm": nan}, "clip_norm: expected a number"),
]

FORMS = [
    ("ClipByValue", [ROWS, 0, f32(1)], {}, ClipByValue(ROWS, 0, 1.0)),
    ("clipbynorm", [ROWS], {"clipNorm": 2}, ClipByNorm(ROWS, 2)),
]

UNEVEN = signed(3, 4) * f64([0.1], [1], [5])

GRADIENTS = [
    ClipStraightThrough(signed(2, 3), -1, 1),
    ClipByValue(UNEVEN, -1, 0.2),
    *(Sample(op(UNEVEN, 2), order=1) for op in (Stabilize, MaxOut)),
    Sample(SetRange(UNEVEN, min=-1), order=1),
    ClipByNorm(UNEVEN, 2, axis=1),
    Sample(ClipByAvgNorm(UNEVEN, 0.1, axis=1), order=1),
    *(Sample(op(UNEVEN, signed(3, 4), 0.1), order=1) for op in (ClipByNormBp, ClipByAvgNormBp)),
    Sample(ClipByGlobalNorm([UNEVEN, signed(2)], 2), order=1),
]
