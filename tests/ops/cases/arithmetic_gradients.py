import numpy as np

from opwire import ops
from tests.support.case import Case, Sample, f16, f64, signed

X, Y, EPS = f64(7, -3, 2), f64(2), f64(1, 2, 4)

# y is broadcast, so its gradient is a sum of three terms.
WANT = {
    ops.AddBpOp: [[1, 2, 4], [7]],
    ops.SubBpOp: [[1, 2, 4], [-7]],
    ops.RSubBpOp: [[-1, -2, -4], [7]],
    ops.SquaredDifferenceBpOp: [[10, -20, 0], [10]],
    ops.MulBpOp: [[2, 4, 8], [9]],
    ops.DivBpOp: [[0.5, 1, 2], [-9 / 4]],
    ops.RealDivBp: [[0.5, 1, 2], [-9 / 4]],
    ops.RDivBpOp: [[-2 / 49, -4 / 9, -2], [1 / 7 - 2 / 3 + 2]],
    ops.FloorDivBpOp: [[0, 0, 0], [0]],
    ops.FloorModBpOp: [[1, 2, 4], [-3 + 4 - 4]],
    ops.ModBpOp: [[1, 2, 4], [-3 + 4 - 4]],
    ops.ReverseModBp: [[0, 0, -4], [7]],
    ops.MaximumBp: [[1, 0, 4], [2]],
    ops.MinimumBp: [[0, 2, 4], [1]],
    ops.AssignBp: [[0, 0, 0], [7]],
}

CASES = [
    *(Case(op(X, Y, EPS), want, rtol=1e-15) for op, want in WANT.items()),
    Case(ops.MulBpOp(f16([1], [2]), f16(3, 4), 1), want=[[[7], [7]], [3, 3]]),
    Case(ops.MulBpOp(f64([1], [2]), 3, f64(4, 5)), want=[[[12], [15]], 14]),
    Case(ops.SubBpOp(f64([1], [2]), f64(3, 4), f64(1, 2, 3, 4)), want=[[[3], [7]], [-4, -6]]),
    Case(ops.AddBpOp(X, Y, f64([5])), want=[[5, 5, 5], [15]]),
    Case(ops.AddBpOp(np.zeros((0, 2)), f64(1, 2), 1), want=[np.zeros((0, 2)), [0, 0]]),
]

MISTAKES = [
    ("add_bp", [X, Y, f64(1, 2)], {}, "eps: expected a shape that broadcasts to"),
    ("add_bp", [np.ones((2, 3)), Y, np.ones((3, 2))], {}, "eps: expected a shape that broadcasts"),
]

GRADIENTS = [Sample(op(signed(2, 1), signed(3), signed(2, 3)), order=1) for op in WANT]

DIFFERENCES = {
    "DeclarableOpsTests6.TestMod_BP_1": "x's gradient is eps, where ND4J gives zeros",
    "DeclarableOpsTests9.Floormod_BP_Test_4": "ND4J gives the remainder as y's gradient",
}
