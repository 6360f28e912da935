from math import exp, log

import numpy as np

from opwire import ops
from opwire.ops import RectifiedLinear as Relu
from opwire.ops import RectifiedLinearDerivative as ReluBp
from tests.support.case import (
    Case,
    Sample,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i64,
    inf,
    nan,
    positive,
    signed,
    u8,
)

LN2 = log(2)
SELU_SCALE, SELU_FLOOR = 1.0507009873554805, 1.7580993408473768
ENDS = f32(-inf, -2, 0, 3, inf, nan)
MINUS_ONES = -np.ones((1, 2, 3))

CASES = [
    Case(Relu(f32(-inf, -1, 2, nan)), want=[[0, 0, 2, nan]], nd4j={"tArgs": [0]}),
    Case(Relu(f16(0, 1), cutoff=0.5), want=[[0.5, 1]], nd4j={"tArgs": [0.5]}),
    Case(Relu(i64(0, 2**62 + 2), cutoff=2**62 + 1), want=[[2**62 + 1, 2**62 + 2]]),
    Case(Relu(np.int8(-5), cutoff=-3.0), want=[-3]),
    Case(ReluBp(f64(-1, 0, 2, nan), f64(inf, nan, 3, 1)), want=[[0, 0, 3, nan]]),
    Case(
        ReluBp(i8(1, 2), f16([3], [4]), scalar=1),
        want=[[[0, 3], [0, 4]]],
        dtype="float16",
        nd4j={"tArgs": [1]},
    ),
    Case(ops.Relu6(ENDS), want=[[0, 0, 0, 3, 6, nan]]),
    Case(ops.Relu6(u8(0, 3, 200), cutoff=2), want=[[2, 3, 6]], nd4j={"tArgs": [2]}),
    Case(ops.Relu6Derivative(f64(0, 1, 6, nan), f64(inf, 2, 3, 4)), want=[[0, 2, 0, nan]]),
    Case(ops.Relu6Derivative(f16(1, 2), 3, cutoff=1), want=[[0, 3]], nd4j={"tArgs": [1]}),
    Case(ops.ThresholdRelu(ENDS, cutoff=-3), want=[[0, -2, 0, 3, inf, nan]], nd4j={"tArgs": [-3]}),
    Case(ops.ThresholdRelu(u8(2, 200), cutoff=2), want=[[0, 200]]),
    Case(ops.ThresholdReluBp(ENDS, 5, cutoff=-2), want=[[0, 0, 5, 5, 5, nan]]),
    Case(ops.LeakyReLU(ENDS), want=[[-inf, -0.02, 0, 3, inf, nan]], nd4j={"tArgs": [0.01]}),
    Case(ops.LeakyReLU(ENDS, alpha=0), want=[[0, 0, 0, 3, inf, nan]]),
    Case(ops.LeakyReLU(ENDS, alpha=-2), want=[[inf, 4, 0, 3, inf, nan]]),
    Case(ops.Lrelu(i8(-1, 1), alpha=2.5), want=[[-2.5, 1]], dtype="float64"),
    Case(ops.LeakyReLUBp(ENDS, 4, alpha=0.5), want=[[2, 2, 4, 4, 4, nan]], nd4j={"tArgs": [0.5]}),
    Case(ops.LeakyReLUBp(f64(-1, 1), inf, alpha=0), want=[[0, inf]]),
    Case(ops.LeakyReLUDerivative(f64(-1, 0)), want=[[0.01, 1]]),
    Case(
        ops.PRelu(f32([-1, -inf, 2], [inf, nan, -inf]), f32(2, 0, -1)),
        want=[[[-2, 0, 2], [inf, nan, inf]]],
    ),
    Case(ops.PRelu(MINUS_ONES, f64([1, 2], [3, 4], [5, 6])), want=[[[[-1, -2, -3], [-4, -5, -6]]]]),
    Case(
        ops.PRelu(MINUS_ONES, f64(1, 2), axis=(0, 2)),
        want=[[[[-1] * 3, [-2] * 3]]],
        nd4j={"iArgs": [0, 2]},
    ),
    Case(ops.PRelu(MINUS_ONES, f64(1, 2, 3), axis=-1), want=[[[[-1, -2, -3]] * 2]]),
    Case(ops.PRelu(bf16([-1, 2]), 3, axis=1), want=[[[-3, 2]]]),
    Case(
        ops.PReluBp(f64([-1, 0], [-2, inf]), f64([0, 3]), f64([4, 5], [6, 7])),
        want=[[[0, 5], [0, 7]], [[-16, 0]]],
    ),
    Case(ops.PReluBp(np.ones((0, 2)), f64(1, 2), 1), want=[np.ones((0, 2)), [0, 0]]),
    Case(ops.CReLU(f32([-inf, 2], [nan, 0])), want=[[[0, 2, inf, 0], [nan, 0, nan, 0]]]),
    Case(ops.CReLU(-3), want=[[0, 3]]),
    Case(ops.CReluBp(f64(-1, 0, 2), f64(inf, 2, 3, 4, 5, nan)), want=[[-4, 0, 3]]),
    Case(ops.ReluLayer(f32([1, 2]), f32([1, -1], [3, -2]), f32(0.5, 1)), want=[[[7.5, 0]]]),
    Case(
        ops.ReluLayer(f16([1], [2]), f16([1, -1]), f16([1], [2]), cutoff=0.5),
        want=[[[2, 1], [3, 0.5]]],
        nd4j={"tArgs": [0.5]},
    ),
    Case(ops.ELU(f64(-LN2, -1e-30, 1000)), want=[[-0.5, -1e-30, 1000]], rtol=1e-15),
    Case(ops.ELU(f32(-inf, inf, nan), alpha=3), want=[[-3, inf, nan]], nd4j={"tArgs": [3]}),
    Case(
        ops.EluBp(f64(-inf, -700, 0, inf, nan), 2, alpha=3),
        want=[[0, 6 * exp(-700), 2, 2, nan]],
        rtol=1e-15,
    ),
    Case(
        ops.SELU(f64(-inf, -1e-30, 1, inf, nan)),
        want=[[-SELU_FLOOR, -1e-30 * SELU_FLOOR, SELU_SCALE, inf, nan]],
        rtol=1e-15,
    ),
    Case(ops.SeluBp(f64(-LN2, 1000), 2), want=[[SELU_FLOOR, 2 * SELU_SCALE]], rtol=1e-15),
    Case(ops.SELUDerivative(f64(-inf, 0, nan)), want=[[0, SELU_FLOOR, nan]], rtol=1e-15),
]

# It has points on each side of every kink.
SPREAD = f64([-1.5, 0.3, 7], [-0.2, 2, 0.9])
GRID, CUBE = signed(2, 3), signed(2, 3, 4)

GRADIENTS = [
    Sample(Relu(positive(3, 3), cutoff=0.6), order=3),
    Sample(ReluBp(signed(2, 1, 3), signed(4, 1)), order=3),
    *(op(SPREAD, cutoff=0.5) for op in (ops.Relu6, ops.ThresholdRelu)),
    *(op(SPREAD, alpha=0.3) for op in (ops.LeakyReLU, ops.ELU)),
    *(op(SPREAD) for op in (ops.SELU, ops.CReLU)),
    ops.PRelu(CUBE, signed(4), axis=1),
    ops.ReluLayer(GRID, signed(3, 4), signed(1, 4), cutoff=0.1),
    *(
        Sample(op(SPREAD), order=1)
        for op in (ops.Lrelu, ops.LeakyReLUDerivative, ops.SELUDerivative)
    ),
    *(
        Sample(op(SPREAD, signed(4, 1, 1)), order=1)
        for op in (ops.Relu6Derivative, ops.ThresholdReluBp, ops.LeakyReLUBp, ops.EluBp, ops.SeluBp)
    ),
    Sample(ops.PReluBp(CUBE, signed(12), signed(2, 3, 4)), order=1),
    Sample(ops.CReluBp(SPREAD, signed(2, 6)), order=1),
]

MISTAKES = [
    ("relu", [u8(1)], {"cutoff": -1}, "cutoff: .* uint8 holds"),
    ("relu6", [i8(1)], {"cutoff": 0.5}, "cutoff: .* int8 holds"),
    ("prelu", [f64(1), f64(1)], {}, "x: expected a rank of at least 2"),
    ("prelu", [CUBE, f64(1)], {}, r"alpha: expected the 12 element.* \[3, 4\], got shape \[1\]"),
    ("prelu", [CUBE, f64(1)], {"axis": -2}, "axis: expected axes from -1 to 2"),
    ("prelu_bp", [CUBE, f64(1), CUBE], {"axis": 3}, "axis: expected axes from -1 to 2"),
    ("crelu_bp", [GRID, GRID], {}, r"gradient: expected a shape that broadcasts to \[2, 6\]"),
    ("relu_layer", [CUBE, GRID, f64(1)], {}, "x: expected a rank of 2"),
    ("relu_layer", [GRID, GRID, f64(1, 2, 3)], {}, "weights: expected the shape"),
    ("relu_layer", [GRID, GRID.T, f64(1)], {}, "bias: expected the shape"),
]

FORMS = [
    ("prelu", [GRID, f64(1)], {"sharedAxes": [1]}, ops.PRelu(GRID, f64(1), axis=1)),
    ("ReluGrad", [GRID, GRID], {"cutoff": 1}, ReluBp(GRID, GRID, scalar=1)),
]
