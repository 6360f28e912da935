import numpy as np

from opwire import ops
from tests.support.case import VAST, Case, Refusal, Sample, bf16, bools, f32, nan, signed

MASK = bools([0, 1, 1], [1, 0, 0])
X, Y = f32([1, 2, 3], [4, 5, 6]), f32([-1, -2, -3], [-4, -5, -6])

CASES = [
    Case(ops.Where(MASK), want=[[[0, 1], [0, 2], [1, 0]]], dtype="int64"),
    Case(ops.Where(f32(0, nan, -0.0)), want=[[[1]]], dtype="int64"),
    Case(ops.Where(bools([0, 0])), want=[np.zeros((0, 2))], dtype="int64"),
    Case(ops.Where(VAST), want=[np.zeros((0, 2))], dtype="int64"),
    Case(ops.Where(True), want=[np.zeros((1, 0))], dtype="int64"),
    Case(ops.Where(MASK, X, Y), want=[[[-1, 2, 3], [4, -5, -6]]], dtype="float32"),
    Case(ops.Where(bools([0, 1]), X, 0), want=[[[0, 0, 0], [4, 5, 6]]], dtype="float32"),
    Case(ops.Where(False, bf16(1, 2), 3), want=[[3, 3]], dtype=bf16().dtype),
    Case(ops.WhereNumpy(MASK[:, None]), want=[[0, 0, 1], [0, 0, 0], [1, 2, 0]], dtype="int64"),
    Case(ops.WhereNumpy(bools([0])), want=[[], []], dtype="int64"),
    Case(ops.WhereNumpy(MASK, X, Y), want=[[[1, -1, -2], [-3, 5, 6]]], dtype="float32"),
    Case(ops.WhereNumpy(MASK.T, X.T, 0), want=[[[1, 0], [0, 5], [0, 6]]], dtype="float32"),
    Case(ops.WhereNumpy(bools(0, 1), X, Y), want=[[[-1, -2, -3], [4, 5, 6]]], dtype="float32"),
]

REFUSALS = [Refusal(ops.WhereNumpy(MASK, X, f32(1, 2)), "y: .* each of 3 true elements, got 2")]

MISTAKES = [
    ("Where", [MASK, X], {}, "x and y: expected both or neither"),
    ("Where", [MASK[0], X, Y], {}, "condition: .* an element for each of its rows"),
    ("where_np", [True], {}, "condition: expected a rank of at least 1"),
    ("where_np", [bools(0, 1), X, f32(1, 2)], {}, "y: expected a shape that broadcasts"),
]

GRADIENTS = [
    ops.Where(MASK, signed(2, 3), signed(3)),
    ops.Where(bools([0, 1]), signed(2, 3), signed(2, 3)),
    ops.WhereNumpy(MASK, signed(2, 3), signed(2, 2)),
    Sample(ops.WhereNumpy(MASK, signed(2, 3), signed()), order=1),
    Sample(ops.WhereNumpy(bools(0, 1), signed(2, 3), signed(3)), order=1),
]
