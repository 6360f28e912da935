from opwire import ops
from tests.support.case import VAST, Case, Refusal, bf16, bools, f16, f32, i8, inf, nan, signed

GRID = f32([0, -0.0, 0], [nan, 0, 2], [-inf, 1, 1])

CASES = [
    Case(ops.All(GRID, axis=1), want=[[False, False, True]], dtype="bool"),
    Case(ops.All(VAST), want=[True], dtype="bool"),
    Case(ops.Any(GRID, axis=1), want=[[False, True, True]], dtype="bool"),
    Case(ops.Any(bools(False, True), keep_dims=True), want=[[True]]),
    Case(ops.Any(VAST), want=[False], dtype="bool"),
    Case(ops.HasNan(GRID, axis=1), want=[[False, True, False]], dtype="bool"),
    Case(ops.HasNan(i8(1)), want=[False], dtype="bool"),
    Case(ops.HasInf(GRID, axis=1), want=[[False, False, True]], dtype="bool"),
    Case(ops.CountNonZero(GRID, axis=1), want=[[0, 2, 3]], dtype="int64"),
    Case(ops.CountNonZero(bools([True, False]), keep_dims=True), want=[[[1]]], dtype="int64"),
    Case(ops.CountNonZero(7), want=[1], dtype="int64"),
    Case(ops.CountZero(GRID, axis=1), want=[[3, 1, 0]], dtype="int64"),
    Case(ops.CountZero(VAST), want=[0], dtype="int64"),
    Case(ops.ZeroFraction(GRID), want=[4 / 9], dtype="float64"),
    Case(ops.ZeroFraction(VAST), want=[nan]),
    Case(ops.CheckNumerics(bf16(1, -2)), want=[[1, -2]]),
    Case(ops.CheckNumerics(i8(1)), want=[[1]]),
    Case(ops.CheckNumerics(VAST), want=[VAST]),
]

REFUSALS = [
    Refusal(ops.CheckNumerics(GRID), "x: expected finite values, got nan at flat index 3"),
    Refusal(ops.CheckNumerics(f16(-inf)), "got -inf"),
]

GRADIENTS = [ops.CheckNumerics(signed(3))]
