from opwire import ops
from tests.ops.cases.normalization import FIRST, GRID, ROW, SLOPES, STEP
from tests.support.case import Case, Sample, f32, f64, inf, positive, signed

CASES = [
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
]

MISTAKES = [
    ("batchnorm", [GRID, ROW, STEP], {}, "variance: expected the shape"),
    ("batchnorm", [GRID, ROW, ROW], {"axis": [0, 1]}, "mean: expected the shape"),
    ("batchnorm", [GRID, ROW, ROW, ROW], {"iArgs": [1, 1]}, "beta: apply_beta is True"),
    ("batchnorm_bp", [GRID, ROW, ROW, ROW], {}, "gradient: expected the shape of x"),
    ("fused_batch_norm", [GRID, ROW, ROW], {"iArgs": [0, 0]}, "mean and variance: expected both"),
]

FORMS = [("batchnorm", [GRID, ROW, ROW, ROW], {}, ops.BatchNorm(GRID, ROW, ROW, ROW))]

GRADIENTS = [
    ops.BatchNorm(signed(2, 3, 2), signed(3), positive(3), signed(3), signed(3), axis=1),
    Sample(
        ops.BatchNormDerivative(signed(3, 2), signed(2), positive(2), ROW, None, signed(3, 2)),
        order=1,
    ),
    ops.FusedBatchNorm(signed(2, 3, 2, 1), signed(3), signed(3), data_format="nchw", epsilon=0.1),
]
