from scipy import stats

from opwire import ops
from tests.support.case import Case, Sample, f16, f32, f64, nan, signed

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
    # The mean square of 1 and 7 is 25.
    Case(
        ops.RmsNormalize(f32([1, -7], [2.0**120, 7 * 2.0**120], [0, 0], [1, nan]), axis=1),
        want=[[[0.2, -1.4], [0.2, 1.4], [0, 0], [nan, nan]]],
        rtol=2e-7,
    ),
    Case(ops.RmsNormalize(f64([1e-200], [7e-200]), axis=0), want=[[[0.2], [1.4]]], rtol=1e-15),
    Case(ops.RmsNormalize(f16(1, 7), epsilon=39), want=[[0.125, 0.875]], nd4j={"tArgs": [39]}),
    Case(ops.RmsNormalize(f32([], []), axis=1), want=[[[], []]]),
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
]

MISTAKES = [
    ("standardize", [GRID], {"axis": 2}, "axis: expected axes from -2 to 1"),
    ("layer_norm", [GRID, ROW], {"epsilon": -1}, "epsilon: expected a number that is not negative"),
    ("layer_norm", [CUBE, STEP], {}, r"gain: expected the shape of the channels, \[3\]"),
]

FORMS = [
    ("standardize_bp", [GRID, [1], GRID], {}, ops.StandardizeBp(GRID, GRID, axis=1)),
]

GRADIENTS = [
    Sample(ops.Standardize(signed(2, 3, 2), axis=(0, 1)), tolerance=1e-6),
    Sample(ops.StandardizeBp(signed(6), signed(6), axis=0, epsilon=0.1), order=1),
    Sample(ops.RmsNormalize(f64([0.5, -0.7], [0, 0]), axis=1, epsilon=0.1), tolerance=1e-6),
    ops.LayerNorm(signed(2, 2, 3), signed(3), signed(3), channels_first=False, epsilon=0.1),
    Sample(ops.LayerNormBp(signed(2, 5), signed(5), None, signed(2, 5), epsilon=0.1), order=1),
]
