import numpy as np

from opwire import ops
from tests.support.case import VAST, Case, Sample, bools, f32, f64, inf, nan, positive, signed

CASES = [
    Case(ops.Weigh(f32(0, inf, 0, 2, inf), f32(-inf, 0, nan, 3, 2)), want=[[0, 0, nan, 6, inf]]),
    Case(
        ops.ClearMasked(f32([nan, inf, 2, -inf], [inf, 3, nan, 4]), bools(1, 0, 0, 1)),
        want=[[[nan, 0, 2, -inf], [inf, 3, 0, 4]]],
    ),
    Case(ops.ClearMasked(f64(nan, 5), False), want=[[0, 5]]),
    Case(ops.ClearMasked(VAST, False), want=[VAST]),
    Case(ops.MaskGradient(f32(nan, 2), bools(0, 0)), want=[[nan, 2]]),
    Case(
        ops.WeightedSum([f64(1, 0, 2), f64(3, nan, -1), f64(4)], [1, 2, -1]),
        want=[2.75],
        nd4j={"iArgs": [1, 2, -1]},
    ),
    Case(ops.WeightedSum([f64(1, 1), f64(nan, 1)], [1, 1]), want=[nan]),
    Case(ops.WeightedSum([f64(0), f64(nan, inf), f64(0)], [1, 1, -1]), want=[0]),
    Case(
        ops.WeightedSum([f64(1), f64(2.0**600, 2.0**601), f64(2.0**900)], [1, 2, -1]),
        want=[5 * 2.0**300],
    ),
    Case(ops.WeightedSum([f32(2.0**100), f32(2.0**-90, 2.0**-90)], [1, 2]), want=[2.0**-79]),
    Case(
        ops.WeightedSum([f64([2], [0]), f64([1, 2], [inf, 3])], [1, 2], by_example=True),
        want=[[[10], [0]]],
        nd4j={"iArgs": [1, 2], "bArgs": [True]},
    ),
    Case(ops.WeightedSum([f64(2), np.zeros((3, 0))], [1, 1]), want=[0]),
]

GRADIENTS = [
    ops.Weigh(signed(2, 3), signed(3)),
    ops.ClearMasked(signed(2, 3), bools(1, 0, 1)),
    ops.MaskGradient(signed(2, 3), bools(1, 0, 1)),
    ops.WeightedSum([signed(3), signed(2, 3), positive()], [1, 2, -1]),
    Sample(ops.WeightedSum([signed(2, 1), signed(2, 3), signed()], [1, 1, 2], by_example=True)),
]

MISTAKES = [
    ("clear_masked", [signed(3), bools(1, 0)], {}, "mask: expected"),
    ("weighted_sum", [signed(2), signed(2)], {"powers": [1, -1]}, "a divisor of one element"),
]
