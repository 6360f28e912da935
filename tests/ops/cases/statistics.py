import math

import numpy as np

from opwire import ops
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i32, inf, nan, positive, signed

GRID = f64([1, 3, 5], [2, 2, 8])
ODDS = f64([0.5, 0.25, 0.25], [0, 1, 0])
# Neighbouring floats, whose mean the dtype cannot hold.
CLOSE = [f32(0, 1) + 2**23, f64(0, 1) + 2**52]

CASES = [
    Case(ops.ReduceVariance(GRID, axis=1), want=[[8 / 3, 8]], nd4j={"bArgs": [False, False]}),
    Case(ops.ReduceVariance(GRID, axis=1, keep_dims=True, bias_corrected=True), want=[[[4], [12]]]),
    *(Case(ops.ReduceVariance(x), want=[0.25]) for x in CLOSE),
    Case(ops.ReduceVariance(np.full(7, 0.1)), want=[0]),
    Case(ops.ReduceVariance(f32([inf, 1], [nan, 1]), axis=1), want=[[nan, nan]]),
    Case(ops.ReduceVariance(i32(1, 2)), want=[0.25], dtype="float64"),
    Case(ops.ReduceVariance(7), want=[0]),
    Case(ops.ReduceVariance(VAST), want=[nan]),
    Case(ops.ReduceStdev(f16(60000, -60000)), want=[60000]),
    Case(ops.ReduceStdev(f32([1e30, -1e30], [0, 2e-30]), axis=1), want=[[1e30, 1e-30]], rtol=2e-7),
    Case(ops.ReduceStdev(f64([1e300, -1e300], [0, 2e-300]), axis=1), want=[[1e300, 1e-300]]),
    Case(ops.ReduceVariance(f64([1.5e308] * 2, [0, 2e-150]), axis=1), [[0, 1e-300]], rtol=1e-15),
    Case(ops.ReduceStdev(f32(3e38, -3e38, 3e38)), want=[8**0.5 * 1e38], rtol=3e-7),
    Case(ops.ReduceStdev(f64(1.5e308, 1.5e308, -1.5e308)), want=[2**0.5 * 1e308], rtol=1e-15),
    Case(ops.Variance(GRID, axis=1), want=[[4, 12]]),
    Case(ops.Variance(7), want=[nan]),
    Case(ops.StandardDeviation(GRID[0]), want=[2]),
    Case(
        ops.VarianceBp(GRID, f64(1, 2), axis=1, bias_corrected=True),
        want=[[[-2, 0, 2], [-4, -4, 8]]],
    ),
    *(Case(ops.VarianceBp(x, 1), want=[[-0.5, 0.5]]) for x in CLOSE),
    Case(
        ops.StandardDeviationBp(f64([1, 3, 5], [4, 4, 4]), f64(2, 2), axis=1, bias_corrected=True),
        want=[[[-1, 0, 1], [0, 0, 0]]],
        rtol=1e-15,
    ),
    Case(
        ops.Moments(GRID, axis=0, keep_dims=True),
        want=[[[1.5, 2.5, 6.5]], [[0.25, 0.25, 2.25]]],
        nd4j={"iArgs": [0], "tArgs": [1]},
    ),
    Case(ops.SufficientStatistics(GRID, 1), want=[3, [9, 12], [35, 72]]),
    Case(ops.SufficientStatistics(i32(11, 13), shift=10), want=[2, 4, 10, 10]),
    Case(ops.NormalizeMoments(f64(2), f64(4), f64(10), shift=10), want=[[12], [1]]),
    Case(ops.Entropy(ODDS, axis=1), want=[[1.5 * math.log(2), 0]], rtol=1e-15),
    Case(ops.Entropy(f32([-1], [nan]), axis=1), want=[[nan, nan]]),
    Case(ops.LogEntropy(ODDS, axis=1), want=[[math.log(1.5 * math.log(2)), -inf]], rtol=1e-14),
    Case(ops.ShannonEntropy(ODDS, axis=1), want=[[1.5, 0]], rtol=1e-15),
]

MISTAKES = [
    ("sufficient_statistics", [i32(1, 2)], {"shift": 0.5}, "shift: .* int32 holds"),
    ("normalize_moments", [2, GRID, GRID[0]], {}, "variances: expected the shape"),
    ("normalize_moments", [[1, 2], GRID, GRID], {}, "counts: expected a shape"),
]

FORMS = [
    ("reduce_stdev", [GRID], {"tArgs": [0, 1]}, ops.ReduceStdev(GRID, bias_corrected=True)),
    ("sufficient_statistics", [GRID, [0], 2], {}, ops.SufficientStatistics(GRID, 0, shift=2)),
]

GRADIENTS = [
    ops.ReduceVariance(signed(2, 3, 2), axis=(2, 0)),
    ops.ReduceStdev(signed(2, 3), axis=1, keep_dims=True, bias_corrected=True),
    *(Sample(op(signed(2, 3)), order=1) for op in (ops.Variance, ops.StandardDeviation)),
    *(
        Sample(op(signed(2, 3), signed(2), axis=1), order=1)
        for op in (ops.VarianceBp, ops.StandardDeviationBp)
    ),
    *(
        Sample(op(positive(2, 3), axis=1), order=1)
        for op in (ops.Moments, ops.Entropy, ops.LogEntropy, ops.ShannonEntropy)
    ),
    Sample(ops.SufficientStatistics(signed(2, 3), 1, shift=0.5), order=1),
    Sample(ops.NormalizeMoments(positive(), signed(3), positive(3), shift=1), order=1),
]
