import math

import numpy as np
from scipy import special

from opwire import ops
from tests.ops.cases.loss import MEAN, NONE, SUM, sampled
from tests.support.case import (
    Case,
    Refusal,
    Sample,
    bools,
    f16,
    f32,
    f64,
    i32,
    inf,
    nan,
    positive,
    signed,
    u8,
)

LN2 = math.log(2)
LOGITS, HOT = f64([1, 2, 4], [0, -3, 1]), f64([0, 0, 1], [1, 0, 0])
SURPRISE, CHANCES = -special.log_softmax(LOGITS, 1), special.softmax(LOGITS, 1)
LOSSES = SURPRISE[HOT == 1]

Sigmoid, Softmax = ops.SigmoidCrossEntropyLoss, ops.SoftmaxCrossEntropyLoss
Dense, DenseBp = ops.SoftmaxCrossEntropyWithLogitsLoss, ops.SoftmaxCrossEntropyWithLogitsLossBp
Sparse = ops.SparseSoftmaxCrossEntropyLossWithLogits
SparseBp = ops.SparseSoftmaxCrossEntropyLossWithLogitsBp

CASES = [
    Case(
        ops.LogLoss(f64(0, 1, 0, 0.5, 2), 1, [0, 1, 1, 1, 0], epsilon=0, **NONE),
        want=[[0, 0, inf, LN2, nan]],
        rtol=1e-15,
        nd4j={"iArgs": [0], "tArgs": [0]},
    ),
    Case(ops.LogLoss(f32(0, 1), 1, f32(1, 0)), want=[-math.log(1e-7)], rtol=1e-6),
    Case(
        ops.LogLoss(f32(1e-10, 1e-3, 1, 1), 1, f32(0, 0, 1, 0), **NONE),
        want=[[*-np.log1p(1e-7 - f64(1e-10, 1e-3, 0)), -math.log(1e-7)]],
        rtol=1e-6,
    ),
    Case(ops.LogLoss(f64(1e-30), 1, [0], epsilon=0), want=[1e-30], rtol=1e-15),
    Case(
        ops.LogLossBp(f64(0, 1, 0.5), 1, [0, 1, 1], epsilon=0, **SUM),
        want=[[1, -1, -2], LN2, [0, 0, 0]],
        rtol=1e-15,
    ),
    Case(
        Sigmoid(f32(0, -50, 50, 1e30, -inf, inf, inf), 1, bools(1, 0, 1, 0, 0, 1, 0), **NONE),
        want=[[LN2, math.exp(-50), math.exp(-50), 1e30, 0, 0, inf]],
        rtol=1e-6,
    ),
    Case(
        Sigmoid(f64(1000), 2, [1], label_smoothing=0.5),
        want=[500],
        nd4j={"iArgs": [3], "tArgs": [0.5]},
    ),
    Case(
        ops.SigmoidCrossEntropyLossBp(f64(0, 0, 1000, -inf), 1, [0, 1, 0, 0], **SUM),
        want=[[0.5, -0.5, 1, 0], 1000 + 2 * LN2, [0, 0, -1000, inf]],
        rtol=1e-15,
    ),
    Case(
        ops.WeightedCrossEntropyLoss([[1, 0], [1, 1]], [[0, 0], [-1000, inf]], [3, 5]),
        want=[[[3 * LN2, LN2], [3000, 0]]],
        rtol=1e-15,
    ),
    Case(ops.WeightedCrossEntropyLoss(f16(1), f16(-100), f16([2])), want=[[200]]),
    Case(Softmax(LOGITS, [[1], [2]], HOT, **NONE), want=[(LOSSES * [1, 2])[:, None]], rtol=1e-14),
    Case(
        Softmax(LOGITS, [0, 1], HOT, label_smoothing=0.3),
        want=[SURPRISE[1] @ [0.8, 0.1, 0.1]],
        rtol=1e-14,
    ),
    Case(
        Softmax(LOGITS[None], 1, HOT[None], label_smoothing=1, **NONE),
        want=[[SURPRISE.sum(1) / 2]],
        rtol=1e-14,
    ),
    Case(Softmax(f32(1e30, 0, -inf), 1, i32(0, 1, 0), **NONE), want=[[[1e30]]]),
    Case(
        ops.SoftmaxCrossEntropyLossBp(LOGITS, [1, 1], HOT),
        want=[(CHANCES - HOT) / 2, LOSSES / 2, SURPRISE / 2],
        rtol=1e-14,
    ),
    Case(Dense(LOGITS.T, HOT.T, axis=0), want=[LOSSES], rtol=1e-14, nd4j={"iArgs": [0]}),
    Case(Dense([[0, -inf], [0, -inf], [0, nan]], [[1, 0], [0, 1], [1, 0]]), want=[[0, inf, nan]]),
    Case(Dense(f64([], []), f64([], [])), want=[[0, 0]]),
    Case(DenseBp(f64(0, 0, -inf), [1, 0, 0]), want=[[-0.5, 0.5, 0], [LN2, LN2, inf]], rtol=1e-15),
    Case(Sparse([2, 0], LOGITS), want=[LOSSES], dtype="float64", rtol=1e-14),
    Case(
        Sparse(u8([0, 1], [1, 0]), f32([[50, 0], [1e30, 0]], [[0, -inf], [0, nan]])),
        want=[[[math.exp(-50), 1e30], [inf, nan]]],
        dtype="float32",
        rtol=1e-6,
    ),
    Case(Sparse(1, f16(0, 0)), want=[LN2], dtype="float16"),
    Case(Sparse([], np.zeros((0, 0))), want=[[]], dtype="float64"),
    Case(SparseBp(f32(2, 0), LOGITS), want=[CHANCES - HOT], dtype="float64", rtol=1e-14),
    Case(
        SparseBp([1, 0], f32([0, 0, -inf], [50, 0, 0])),
        want=[[[0.5, -0.5, 0], np.exp(-50) * f64(-2, 1, 1)]],
        dtype="float32",
        rtol=1e-6,
    ),
    Case(SparseBp([], np.zeros((0, 3))), want=[np.zeros((0, 3))], dtype="float64"),
    Case(ops.ScaledLogs(f32(0, -inf), f32(1, -inf)), want=[[0, -inf], 1]),
    Case(
        ops.ScaledLogs(f32([0, -1], [-inf, -2]), f32([2**127, 1], [-(2**127), 0]), axis=0),
        want=[[[0, -1], [-(2.0**127), -2]], [2, 1]],
    ),
]

REFUSALS = [
    Refusal(Sparse([0, 3], LOGITS), "labels: expected values from 0 to 2, got 3"),
    Refusal(SparseBp([-1, 0], LOGITS), "labels: expected values from 0 to 2, got -1"),
    Refusal(Sparse(f64(0, 0.5), LOGITS), "labels: expected whole numbers"),
]

MISTAKES = [
    (Softmax.op_name, [LOGITS, [1, 2, 3], HOT], {}, "weights: expected a shape"),
    (Softmax.op_name, [1, 1, 1], {}, "predictions: expected a rank of at least 1"),
    (Dense.op_name, [LOGITS, HOT.T], {}, "labels: expected the shape of logits"),
    (Dense.op_name, [LOGITS, HOT], {"classesDim": 2}, "axis: expected axes from -2 to 1"),
    (Sparse.op_name, [[0, 1, 2], LOGITS], {}, "labels: expected the shape of logits without"),
    ("weighted_cross_entropy_with_logits", [HOT, LOGITS, [1, 2]], {}, "weights: expected a shape"),
]

GRADIENTS = [
    ops.ScaledLogs(signed(2, 3), signed(2, 3), axis=0),
    ops.SigmoidCrossEntropyLoss(f64(0, 0), positive(2), f64(0, 1), **NONE),
    Sample(ops.SigmoidCrossEntropyLossBp(f64(0, 2), positive(), f64(0, 1)), order=1),
    Sample(ops.LogLoss(positive(3), positive(3), positive(3), **NONE), tolerance=1e-6),
    Sample(ops.LogLossBp(positive(3), positive(3), positive(3), epsilon=0, **SUM), order=1),
    *sampled(Softmax, ops.SoftmaxCrossEntropyLossBp, label_smoothing=0.2, **MEAN),
    ops.WeightedCrossEntropyLoss(positive(2, 3), signed(2, 3), positive(3)),
    Dense(signed(2, 3), HOT, axis=0),
    Sample(DenseBp(signed(2, 3), positive(2, 3)), order=1),
    Sparse([[2], [0]], signed(2, 1, 3)),
    Sample(SparseBp([2, 0], signed(2, 3)), order=1),
]
