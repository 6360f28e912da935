import numpy as np

from opwire import ops
from tests.support.case import Case, Sample, f32, signed

X, Y = f32([1, -4], [2, 8]), f32(2, -4)

ARITHMETIC = {
    ops.BroadcastAddOp: [[3, -2], [-2, 4]],
    ops.BroadcastSubOp: [[-1, -6], [6, 12]],
    ops.BroadcastRSubOp: [[1, 6], [-6, -12]],
    ops.BroadcastMulOp: [[2, -8], [-8, -32]],
    ops.BroadcastDivOp: [[0.5, -2], [-0.5, -2]],
    ops.BroadcastRDivOp: [[2, -0.5], [-2, -0.5]],
    ops.BroadcastCopyOp: [[2, 2], [-4, -4]],
    ops.BroadcastMin: [[1, -4], [-4, -4]],
    ops.BroadcastMax: [[2, 2], [2, 8]],
    ops.BroadcastAMin: [[1, 2], [2, -4]],
    ops.BroadcastAMax: [[2, -4], [-4, 8]],
}
# Of [[1, 2], [2, 8]] with [2, 2.5].
COMPARISONS = {
    ops.BroadcastEqualTo: [[0, 1], [0, 0]],
    ops.BroadcastNotEqual: [[1, 0], [1, 1]],
    ops.BroadcastGreaterThan: [[0, 0], [0, 1]],
    ops.BroadcastGreaterThanOrEqual: [[0, 1], [0, 1]],
    ops.BroadcastLessThan: [[1, 0], [1, 0]],
    ops.BroadcastLessThanOrEqual: [[1, 1], [1, 0]],
}
CUBE, SPREAD = np.zeros((2, 2, 2), "float32"), [[[1, -4], [1, -4]], [[2, 8], [2, 8]]]

CASES = [
    *(Case(op(X, Y, axis=0), [want], nd4j={"iArgs": [0]}) for op, want in ARITHMETIC.items()),
    *(
        Case(op(f32([1, 2], [2, 8]), f32(2, 2.5), axis=0), [want], bool)
        for op, want in COMPARISONS.items()
    ),
    Case(ops.BroadcastAddOp(X, Y), want=[[[3, -8], [4, 4]]]),
    Case(ops.BroadcastAddOp(X, Y[None], axis=0), want=[[[3, -2], [-2, 4]]]),
    Case(ops.BroadcastAddOp(X, Y[:, None], axis=-1), want=[[[3, -8], [4, 4]]]),
    Case(ops.BroadcastAddOp(CUBE, X, axis=(0, 2)), want=[SPREAD]),
    Case(ops.BroadcastAddOp(CUBE, X[:, None], axis=(-1, 0)), want=[SPREAD]),
]

MISTAKES = [
    ("broadcastadd", [X, f32(1, 2, 3)], {"axis": 0}, r"y: .* along axes \[0\], \[2\], got \[3\]"),
    ("broadcastadd", [X, X], {"axis": 0}, "y: expected the sizes of x"),
    ("broadcastadd", [CUBE, Y], {"axis": [0, 1]}, "y: expected the sizes of x"),
    ("broadcastadd", [X, Y], {"axis": 2}, "axes from -2 to 1"),
]

FORMS = [("broadcastmul", [X, Y], {"dimension": 0}, ops.BroadcastMulOp(X, Y, axis=0))]

GRADIENTS = [
    *(Sample(op(signed(2, 3), signed(2), axis=0), order=1) for op in ARITHMETIC),
    Sample(ops.BroadcastMulOp(signed(2, 3), signed(1, 2), axis=0), order=1),
    Sample(ops.BroadcastMulOp(signed(2, 3, 4), signed(2, 4), axis=(0, 2)), order=1),
]
