import numpy as np

from opwire.ops import FakeQuantWithMinMaxArgs as ByArgs
from opwire.ops import FakeQuantWithMinMaxVars as ByVars
from opwire.ops import FakeQuantWithMinMaxVarsPerChannel as PerChannel
from opwire.ops import MatmulInteger
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i8, inf, nan, positive, signed

X = f32(-inf, -0.6, 0.4, 0.5, 1.6, 9, nan)

BYTES = np.uint8([[255, 0, 7], [1, 2, 3]]), i8([-128, 1], [127, 2], [0, 3])

CASES = [
    Case(
        MatmulInteger(*BYTES, np.uint8(0), i8(0)), want=[[[-32640, 276], [126, 14]]], dtype="int32"
    ),
    Case(
        MatmulInteger(*BYTES, np.uint8([[255], [1]]), i8(0, 1)),
        want=[[[-32385, -751], [127, 5]]],
        dtype="int32",
    ),
    Case(MatmulInteger([2**16, 1], [2**16, 3], 0, 1), want=[2 - 2**16], dtype="int32"),
    Case(
        ByVars(X, 0, 3, num_bits=2),
        want=[[0, 0, 0, 1, 2, 3, nan]],
        nd4j={"iArgs": [2], "bArgs": [False]},
    ),
    # The levels shift to take in 0.
    Case(ByVars(X, f32(-0.5), f32([2.5]), num_bits=2), want=[[-1, -1, 0, 1, 2, 2, nan]]),
    Case(ByVars(X, 1, 4, num_bits=2), want=[[0, 0, 0, 1, 2, 3, nan]]),
    Case(ByVars(X, -1, 1, num_bits=2, narrow=True), want=[[-1, -1, 0, 1, 1, 1, nan]]),
    Case(ByVars(f16(0.1, 1), 0, 1, num_bits=16), want=[[0.1, 1]]),
    Case(ByVars(np.int8(4), i8(0), i8(9), num_bits=2), want=[3], dtype="float64"),
    Case(ByVars(X, 3, 0), want=[[nan] * 7]),
    Case(ByVars(VAST, 0, 1), want=[VAST]),
    Case(ByArgs(f64(-1, 0.3, 99), 0, 63.75), want=[[0, 0.25, 63.75]], nd4j={"tArgs": [0, 63.75]}),
    Case(
        PerChannel(f32([0.4, 0.4], [1.6, 1.6]), f32(0, 0), f32(3, 1.5), num_bits=2),
        want=[[[0, 0.5], [2, 1.5]]],
    ),
]

VARS = ByVars.op_name

MISTAKES = [
    ("matmul_integer", [X, BYTES[1], 0, 0], {}, "x: expected integers"),
    ("matmul_integer", [*BYTES, [1, 2, 3], 0], {}, "x_zero: expected a shape that broadcasts"),
    ("matmul_integer", [*BYTES, 0, [[1], [2], [3]]], {}, "y_zero: expected a shape that"),
    (VARS, [X, 0, 1], {"num_bits": 1}, "num_bits: expected 2 to 16"),
    (VARS, [X, 0, 1], {"num_bits": 10**9}, "num_bits: expected 2 to 16"),
    (VARS, [X, 0, X], {}, "max: expected one value"),
    (VARS, [X], {"tArgs": [0]}, "tensors: expected 3"),
    (ByArgs.op_name, [X], {"min": 1, "max": 0}, "min: expected at most max"),
    (PerChannel.op_name, [X, [0], X], {}, "min: expected the shape of x's last axis"),
    (PerChannel.op_name, [1, [0], [1]], {}, "x: expected a rank of at least 1"),
]

FORMS = [
    (VARS, [X], {"tArgs": [0, 3], "iArgs": [2]}, ByVars(X, 0, 3, num_bits=2)),
    (ByArgs.op_name, [X, 0, 3], {"narrowRange": True}, ByArgs(X, 0, 3, narrow=True)),
]

GRADIENTS = [
    Sample(ByVars(signed(6), -positive(), positive(1), num_bits=3), order=1),
    Sample(ByArgs(signed(6), -0.5, 0.7), order=1),
    Sample(PerChannel(signed(4, 2), -positive(2), positive(2), num_bits=3), order=1),
]
