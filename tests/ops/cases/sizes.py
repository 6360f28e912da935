from opwire import Spec
from opwire.ops import (
    BroadcastDynamicShape,
    BroadcastGradientArgs,
    Rank,
    ReductionShape,
    Shape,
    ShapeN,
    Size,
    SizeAt,
)
from tests.support.case import VAST, Case, Refusal, bools, f32, f64, i8, i32, i64

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(Shape(GRID, dtype="int32"), want=[[2, 3]], dtype="int32", nd4j={"iArgs": [9]}),
    Case(Shape(7), want=[[]], dtype="int64"),
    Case(Shape(VAST), want=[[2**40, 0]], dtype="int64"),
    Case(ShapeN([GRID, bools(1), 7]), want=[[2, 3], [1], []], dtype="int64"),
    Case(Size(GRID), want=[6], dtype="int64"),
    Case(Size(7), want=[1], dtype="int64"),
    Case(SizeAt(GRID, -1), want=[3], dtype="int64", nd4j={"iArgs": [-1]}),
    Case(SizeAt(VAST, 0), want=[2**40], dtype="int64"),
    Case(Rank(GRID), want=[2], dtype="int32"),
    Case(BroadcastDynamicShape(i32(2, 1, 1), i32(0, 3)), want=[[2, 0, 3]]),
    Case(BroadcastDynamicShape(i8(), i64(300)), want=[[300]], dtype="int64"),
    Case(BroadcastDynamicShape(f32([4, 1]), f32(2)), want=[[4, 2]]),
    Case(BroadcastGradientArgs([1, 2, 1, 1], [4, 1]), want=[[2], [0, 1]]),
    Case(BroadcastGradientArgs([], []), want=[[], []]),
    Case(ReductionShape([5, 3, 4], -2), want=[[5, 4]], nd4j={"iArgs": [-2]}),
    Case(
        ReductionShape(i32(5, 3, 4), (0, 2), keep_dims=True),
        want=[[1, 3, 1]],
        dtype="int64",
        nd4j={"bArgs": [True, False]},
    ),
    Case(ReductionShape([5, 3]), want=[[]]),
    Case(ReductionShape([5, 3], 0, old_format=True), want=[[1, 3]]),
    Case(ReductionShape([5, 3], 1, old_format=True), want=[[5, 1]]),
    Case(ReductionShape([5, 3], old_format=True), want=[[1, 1]]),
]

REFUSALS = [
    Refusal(BroadcastDynamicShape([2, 3], [2]), r"broadcast together, got \[2, 3\] and \[2\]"),
    Refusal(BroadcastGradientArgs([1], [-1]), "y: expected values from 0"),
    Refusal(ReductionShape(f64(0.5)), "shape: expected whole numbers"),
]

MISTAKES = [
    ("shape_of", [Spec((2049,), "int8")], {"dtype": "float16"}, "counts up to 2049"),
    ("shape_of", [VAST], {"dtype": "int32"}, "int32 holds"),
    ("shape_of", [GRID], {"dtype": "bool"}, "dtype: expected a dtype of numbers"),
    ("size_at", [GRID, 2], {}, "axes from -2 to 1"),
    ("broadcast_dynamic_shape", [GRID, [1]], {}, "x: expected a rank of 1"),
    ("evaluate_reduction_shape", [[2, 3], 2], {}, "axes from -2 to 1"),
    ("evaluate_reduction_shape", [[2], Spec((2,), "int32")], {}, "at most 1 axes"),
]
