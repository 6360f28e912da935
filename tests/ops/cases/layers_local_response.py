import numpy as np

from opwire import ops
from tests.support.case import VAST, Case, Sample, f32, f64, inf, signed

Lrn, LrnBp = ops.LocalResponseNormalization, ops.LocalResponseNormalizationDerivative

GRID = f64([1, 2], [3, 6])

CASES = [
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

MISTAKES = [("lrn", [GRID], {"depth": -1}, "depth: expected")]

GRADIENTS = [
    ops.NeighborSum(signed(2, 5), 2),
    Lrn(signed(2, 4), depth=1, alpha=2, beta=0.75),
    Sample(LrnBp(signed(2, 4), signed(2, 4), depth=1), order=1),
]
