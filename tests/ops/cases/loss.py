import math

import numpy as np
from scipy import special, stats

from opwire import ops
from tests.support.case import (
    VAST,
    Case,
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
)

GRID, ZEROS = f64([1, -2], [3, 4]), np.zeros((2, 2))
NONE, SUM, MEAN = ({"loss_reduce": mode} for mode in ("none", "sum", "mean_by_weight"))
Absolute, Pairwise = ops.AbsoluteDifferenceLoss, ops.MeanPairwiseSquaredErrorLoss

CASES = [
    Case(Absolute(GRID, [2, 0], ZEROS, **NONE), want=[[[2, 0], [6, 0]]], nd4j={"iArgs": [0]}),
    Case(Absolute(GRID, [[2], [1]], ZEROS, **SUM), want=[13], nd4j={"iArgs": [1]}),
    Case(Absolute(GRID, [[3], [1]], ZEROS, **MEAN), want=[2], nd4j={"iArgs": [2]}),
    Case(Absolute(GRID, [3, 0], ZEROS), want=[6], nd4j={"iArgs": [3]}),
    Case(Absolute(GRID, [[[2]]], ZEROS), want=[5]),
    Case(Absolute(GRID, 0, ZEROS), want=[0]),
    Case(Absolute(GRID, [1, -1], ZEROS, **MEAN), want=[0]),
    Case(Absolute(f32(inf, 3), bools(0, 1), i32(0, 1)), want=[2]),
    Case(Absolute(f32(nan, 3), f32(0, 1), f32(0, 1)), want=[2]),
    Case(Absolute(f32(nan, 3), f32(1, 0), f32(0, 1)), want=[nan]),
    Case(Absolute(f32(3e38, 3e38), 1, f32(0, 0)), want=[3e38]),
    Case(Absolute(5, 2, 1), want=[8]),
    Case(Absolute(VAST, 1, VAST), want=[0]),
    Case(
        ops.AbsoluteDifferenceLossBp(f64(1, -2, 0), f64(2, 0, 4), f64(0, 0, 0)),
        want=[[1, 0, 0], [0.5, 1, 0], [-1, 0, 0]],
    ),
    Case(ops.AbsoluteDifferenceLossBp(GRID, 0, ZEROS, **MEAN), want=[ZEROS, 0, ZEROS]),
    Case(ops.AbsoluteDifferenceLossBp(f64(), 1, f64(), **MEAN), want=[[], 0, []]),
    # The square is past float16, but the mean is not.
    Case(ops.MeanSquaredErrorLoss(f16(256, 0), 1, f16(0, 0)), want=[32768]),
    Case(
        ops.MeanSquaredErrorLossBp(GRID, [[1], [2]], ZEROS, **NONE),
        want=[[[2, -4], [12, 16]], [[5], [25]], [[-2, 4], [-12, -16]]],
    ),
    Case(Pairwise(f32([1, 2, 4]) + 1e6, 3, f32([0, 0, 0])), want=[28], rtol=2e-3),
    Case(Pairwise(f64([[1, 2], [4, 5]]), 3, ZEROS[None], **NONE), want=[[[[40]]]]),
    Case(Pairwise(f64([1], [2]), 1, f64([0], [0]), **NONE), want=[[[0], [0]]]),
    Case(Pairwise(f64(1, 2), 1, f64(0, 0)), want=[0]),
    Case(
        ops.MeanPairwiseSquaredErrorLossBp(f64([1, 4]), 1, f64([0, 0])),
        want=[[[-12, 12]], 18, [[12, -12]]],
    ),
    Case(
        ops.HuberLoss(f32(-1, 3, 1e30, -inf), 1, f32(0, 0, 0, 0), delta=2, **NONE),
        want=[special.huber(2, [-1, 3, 1e30, -inf])],
        nd4j={"iArgs": [0], "tArgs": [2]},
    ),
    Case(
        ops.HuberLossBp(f64(0, 0.5, 1, -3), 1, np.zeros(4), **SUM),
        want=[[0, 0.5, 1, -1], 3.125, [0, -0.5, -1, 1]],
    ),
    Case(ops.HingeLoss(f64(0.5, 0.5, inf), 1, [1, 0, 1], **NONE), want=[[0.5, 1.5, 0]]),
    Case(ops.HingeLossBp(f64(0, 0.5, 1), 1, [1, 0, 1], **SUM), want=[[-1, 1, 0], 2.5, [0, -1, 0]]),
    Case(
        ops.CosineDistanceLoss(np.eye(2), [[1, 2]], [[1, 1], [0, 0]], axis=0, **NONE),
        want=[[[0, 2]]],
        nd4j={"iArgs": [0, 0]},
    ),
    Case(ops.CosineDistanceLoss(np.eye(2), [[1], [1]], [[1, 0], [1, 0]]), want=[0.5]),
    Case(ops.CosineDistanceLossBp(f64(1, 0), 2, [0, 1]), want=[[0, -2], 1, [-2, 0]]),
    Case(ops.LogPoissonLoss(f64(0, -inf, -inf), 1, [3, 0, 1], **NONE), want=[[1, 0, inf]]),
    Case(
        ops.LogPoissonLoss(f64(1, 7), 1, [0, 1000], full=True, **NONE),
        want=[-stats.poisson.logpmf([0, 1000], np.exp([1, 7]))],
        atol=1e-4,
        nd4j={"iArgs": [0, 1]},
    ),
    Case(
        ops.LogPoissonLossBp(f64(0, 0), 1, [0, 1], full=True, **SUM),
        want=[[1, 0], 1 + math.log(math.tau) / 2, [0, 0.5]],
        rtol=1e-15,
    ),
    Case(ops.L2Loss(GRID), want=[15]),
    Case(ops.L2Loss(f32()), want=[0]),
    Case(
        ops.ScaledPoisson(f32(0, 1), f32(3, 2)),
        want=[[1, math.e - 2], [1, math.e], [1, 1]],
        rtol=1e-6,
    ),
    Case(
        ops.ScaledPoisson(f32(-inf, 0, -(2.0**100)), f32(0, inf, 2.0**100)),
        want=[[0, 1, 2.0**114], [0, 1, 0], [1, 1, 2.0**86]],
    ),
]

MISTAKES = [
    ("hinge_loss", [GRID, 1, [1, 0]], {}, "labels: expected the shape of predictions"),
    ("hinge_loss", [GRID, [1, 2, 3], GRID], {}, "weights: expected a shape that broadcasts"),
    ("hinge_loss", [GRID, GRID[None], GRID], {}, "weights: expected a shape that broadcasts"),
    ("hinge_loss_grad", [GRID, 1, GRID], {"iArgs": [4]}, "loss_reduce: expected 'none'"),
    ("huber_loss", [GRID, 1, GRID], {"delta": -1}, "delta: expected a number that is not neg"),
    ("cosine_distance_loss", [GRID, 1, GRID], {"axis": 2}, "axis: expected axes from -2 to 1"),
    ("mean_pairwssqerr_loss", [1, 1, 1], {}, "predictions: expected a rank of at least 1"),
]

FORMS = [
    ("hinge_loss", [GRID, 1, GRID], {"reductionMode": "SUM"}, ops.HingeLoss(GRID, 1, GRID, **SUM)),
]


def sampled(forward, backward, weights=(2, 1), **args):
    inputs = signed(2, 3), positive(*weights), positive(2, 3)
    return [forward(*inputs, **args), Sample(backward(*inputs, **args), order=1)]


GRADIENTS = [
    ops.ScaledPoisson(signed(2, 3), positive(2, 3)),
    *sampled(Absolute, ops.AbsoluteDifferenceLossBp, weights=(1, 1, 1)),
    *sampled(ops.MeanSquaredErrorLoss, ops.MeanSquaredErrorLossBp, weights=(3,), **MEAN),
    *sampled(Pairwise, ops.MeanPairwiseSquaredErrorLossBp, **NONE),
    *sampled(ops.HuberLoss, ops.HuberLossBp, delta=0.5, **SUM),
    *sampled(ops.HingeLoss, ops.HingeLossBp, weights=(2, 3), **NONE),
    *sampled(ops.CosineDistanceLoss, ops.CosineDistanceLossBp, **SUM),
    *sampled(ops.LogPoissonLoss, ops.LogPoissonLossBp, full=True, **SUM),
    ops.L2Loss(signed(2, 3)),
]
