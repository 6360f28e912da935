import numpy as np
from scipy import stats

from opwire import ops
from tests.support.case import VAST, Case, Sample, f16, f32, f64, inf, nan, positive, signed

Lrn, LrnBp = ops.LocalResponseNormalization, ops.LocalResponseNormalizationDerivative

CUBE, GRID, ROW = signed(2, 3, 4), f64([1, 2], [3, 6]), f64(1, 2)
# Standardized it is [-1, -1, 1, 1], with a deviation of 2.
STEP, FIRST, SLOPES = f64(0, 0, 4, 4), f64(1, 0, 0, 0), f64(0.25, -0.25, 0, 0)

CASES = [
    Case(
        ops.Standardize(CUBE, axis=(0, 2)),
        want=[stats.zscore(CUBE, (0, 2))],
        atol=1e-14,
        nd4j={"iArgs": [0, 2]},
    ),
    Case(ops.Standardize(f64([0.1] * 3, [1, 2, nan]), axis=1), want=[[[0] * 3, [nan] * 3]]),
    Case(
        ops.Standardize(f32([0, 1e30], [0, 1e-30], [2**23, 2**23 + 1]), axis=1),
        want=[[[-1, 1]] * 3],
        rtol=1e-6,
    ),
    Case(ops.Standardize(f16(0, 6), epsilon=7), want=[[-0.75, 0.75]], nd4j={"tArgs": [7]}),
    Case(ops.Standardize(f64(0, 1e200), epsilon=1e-5), want=[[-1, 1]], rtol=1e-15),
    Case(ops.Standardize(5), want=[0]),
    Case(ops.Standardize(f64([], []), axis=1), want=[[[], []]]),
    Case(ops.StandardizeBp([STEP, [3] * 4], [FIRST, FIRST], axis=1), want=[[SLOPES, [0] * 4]]),
    Case(ops.StandardizeBp(f64(3, 3), [1, 0], epsilon=0.25), want=[[1, -1]]),
    Case(ops.LayerNorm(GRID, [1, 2]), want=[[[-1, 2], [-1, 2]]], rtol=1e-15),
    Case(
        ops.LayerNorm(CUBE, [1, 2, 3], [4, 5, 6], axis=(1, 2)),
        want=[stats.zscore(CUBE, (1, 2)) * [[1], [2], [3]] + [[4], [5], [6]]],
        atol=1e-14,
        nd4j={"iArgs": [1, 2], "bArgs": [True]},
    ),
    Case(
        ops.LayerNorm(CUBE, STEP, FIRST, channels_first=False),
        want=[stats.zscore(CUBE, -1) * STEP + FIRST],
        atol=1e-14,
    ),
    Case(ops.LayerNormBp([STEP], [2] * 4, None, [FIRST]), want=[[2 * SLOPES], -FIRST]),
    Case(ops.LayerNormBp([STEP], [2] * 4, STEP, [FIRST]), want=[[2 * SLOPES], -FIRST, FIRST]),
    Case(
        ops.BatchNorm(GRID, [2, 4], [0, 3], [1, 2], [10, 20], epsilon=1),
        want=[[[9, 18], [11, 22]]],
        nd4j={"iArgs": [1, 1], "tArgs": [1]},
    ),
    Case(
        ops.BatchNorm(GRID, ROW, [1, 4], None, [10, 20], axis=0, epsilon=0),
        want=[[[10, 11], [20.5, 22]]],
        nd4j={"iArgs": [0, 1, 0]},
    ),
    Case(
        ops.BatchNorm(GRID[None], [[[1, 1], [2, 2]]], [[[1, 1], [4, 4]]], axis=(2, 1), epsilon=0),
        want=[[[[0, 1], [0.5, 2]]]],
    ),
    Case(
        ops.BatchNormDerivative(STEP[:, None], [2], [4], [3], [9], FIRST[:, None], epsilon=0),
        want=[3 * SLOPES[:, None], [0], [0], [-1], [1]],
    ),
    Case(
        ops.BatchNormDerivative(STEP[None], [2], [4], None, [9], [FIRST], axis=0, epsilon=0),
        want=[[SLOPES], [0], [0], [1]],
    ),
    Case(
        ops.FusedBatchNorm(STEP.reshape(2, 1, 2, 1), [3], [10], data_format="nchw", epsilon=12),
        want=[f64(8.5, 8.5, 11.5, 11.5).reshape(2, 1, 2, 1), [2], [16 / 3]],
        rtol=1e-15,
        nd4j={"iArgs": [1, 1], "tArgs": [12]},
    ),
    Case(
        ops.FusedBatchNorm([[ROW]], ROW, ROW, [0, 2], [0, 0], is_training=False, epsilon=0),
        want=[[[[1 + 1.001e-5**-0.5, 2]]], [0, 0], [0, 0]],
        rtol=1e-15,
    ),
    Case(ops.FusedBatchNorm([ROW], ROW, [5, 6]), want=[[[5, 6]], ROW, [0, 0]]),
    Case(
        ops.FusedBatchNorm(f32([2**23, 1e20], [2**23 + 1, -1e20]), f32(1, 1), f32(0, 0), epsilon=6),
        want=[[[-0.2, 1], [0.2, -1]], [2**23, 0], [0.5, inf]],
        rtol=1e-6,
    ),
    Case(ops.NeighborSum(f32(1e30, 1, 2, 3, inf), 1), want=[[1e30, 1e30, 6, inf, inf]]),
    Case(ops.NeighborSum(np.arange(12.0), 5), want=[np.convolve(range(12), [1] * 11, "same")]),
    Case(ops.NeighborSum(GRID, 2**62), want=[[[3, 3], [9, 9]]]),
    Case(ops.NeighborSum(GRID, 0), want=[GRID]),
    Case(ops.NeighborSum(VAST, 1), want=[VAST]),
    Case(
        Lrn(f64(1, 2, 3), depth=1, bias=2, alpha=3, beta=1),
        want=[[1 / 17, 2 / 44, 3 / 41]],
        rtol=1e-15,
        nd4j={"iArgs": [1], "tArgs": [2, 3, 1]},
    ),
    Case(LrnBp(f64(1, 2), [1, 0], beta=1), want=[[1 / 9, -1 / 9]], rtol=1e-15),
]

MISTAKES = [
    ("standardize", [GRID], {"axis": 2}, "axis: expected axes from -2 to 1"),
    ("layer_norm", [GRID, ROW], {"epsilon": -1}, "epsilon: expected a number that is not negative"),
    ("layer_norm", [CUBE, STEP], {}, r"gain: expected the shape of the channels, \[3\]"),
    ("batchnorm", [GRID, ROW, STEP], {}, "variance: expected the shape"),
    ("batchnorm", [GRID, ROW, ROW], {"axis": [0, 1]}, "mean: expected the shape"),
    ("batchnorm", [GRID, ROW, ROW, ROW], {"iArgs": [1, 1]}, "beta: apply_beta is True"),
    ("batchnorm_bp", [GRID, ROW, ROW, ROW], {}, "gradient: expected the shape of x"),
    ("fused_batch_norm", [GRID, ROW, ROW], {"iArgs": [0, 0]}, "mean and variance: expected both"),
    ("lrn", [GRID], {"depth": -1}, "depth: expected"),
]

FORMS = [
    ("standardize_bp", [GRID, [1], GRID], {}, ops.StandardizeBp(GRID, GRID, axis=1)),
    ("batchnorm", [GRID, ROW, ROW, ROW], {}, ops.BatchNorm(GRID, ROW, ROW, ROW)),
]

GRADIENTS = [
    Sample(ops.Standardize(signed(2, 3, 2), axis=(0, 1)), tolerance=1e-6),
    Sample(ops.StandardizeBp(signed(6), signed(6), axis=0, epsilon=0.1), order=1),
    ops.LayerNorm(signed(2, 2, 3), signed(3), signed(3), channels_first=False, epsilon=0.1),
    Sample(ops.LayerNormBp(signed(2, 5), signed(5), None, signed(2, 5), epsilon=0.1), order=1),
    ops.BatchNorm(signed(2, 3, 2), signed(3), positive(3), signed(3), signed(3), axis=1),
    Sample(
        ops.BatchNormDerivative(signed(3, 2), signed(2), positive(2), ROW, None, signed(3, 2)),
        order=1,
    ),
    ops.FusedBatchNorm(signed(2, 3, 2, 1), signed(3), signed(3), data_format="nchw", epsilon=0.1),
    ops.NeighborSum(signed(2, 5), 2),
    Lrn(signed(2, 4), depth=1, alpha=2, beta=0.75),
    Sample(LrnBp(signed(2, 4), signed(2, 4), depth=1), order=1),
]
