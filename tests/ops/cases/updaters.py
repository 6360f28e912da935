from math import expm1, log1p, sqrt

import numpy as np

from opwire import ops
from tests.support.case import Case, Sample, f16, f32, f64, nan, positive, signed

# With these, the averages are 3/4 old, and after two steps have gathered a weight of 7/16.
RATES, WEIGHT = (2, 0.75, 0.75, 1), 7 / 16
SECOND_STEP = {"tArgs": list(RATES), "iArgs": [1]}
USUAL = 0.001, 0.9, 0.999, 1e-8
ZEROS, NOTHING = f32(0, 0, 0), np.zeros((0, 2))
SLOW = 2**-40

CASES = [
    Case(ops.ApplySgd(f32(1, 2), f32(4, nan), 0.5), want=[[-1, nan]], nd4j={"tArgs": [0.5]}),
    Case(ops.RmsStep(f32(6, 0), f32(4, 0), f32(2, 0), 0.5, 0.5, 2, 0), want=[[4, 0], [9, 0]]),
    Case(
        ops.RmsStep(
            f64(6, 6), f64(4, 4), f64(2, 2), 0.5, 0.5, 5, 16, f64(0, 20), is_under_root=True
        ),
        want=[[6, 5], [9, 9]],
        rtol=1e-15,
    ),
    Case(ops.ApplyGradientDescent(1, 4, 2), want=[-7]),
    Case(ops.SgdUpdater(f16(60000), 1e-8), want=[[6e-4]], nd4j={"tArgs": [1e-8]}),
    Case(ops.NesterovsUpdater(f64(1), f64(8), 2, 0.5), want=[[1], [2]], nd4j={"tArgs": [2, 0.5]}),
    Case(ops.AdaGradUpdater(f64(-3), f64(16), 4, 1), want=[[-2], [25]], nd4j={"tArgs": [4, 1]}),
    Case(
        ops.RmsPropUpdater(f32(4, 0), f32(28, 0), 3, 0.75, 3),
        want=[[1.5, 0], [25, 0]],
        nd4j={"tArgs": [3, 0.75, 3]},
    ),
    Case(
        ops.AdaDeltaUpdater(f64(6), f64(8), f64(3), 0.75, 1),
        want=[[3], [15], [4.5]],
        nd4j={"tArgs": [0.75, 1]},
    ),
    Case(
        ops.AdamUpdater(f64(4), f64(28), f64(8), *RATES, iteration=1),
        want=[[2 * 7 / 6 / sqrt(WEIGHT)], [25], [7]],
        rtol=1e-15,
        nd4j=SECOND_STEP,
    ),
    # A first step is as long as the learning rate, whatever the gradient's size.
    Case(
        ops.AdamUpdater(f32(1e15, -1, 0), ZEROS, ZEROS, *USUAL),
        want=[[1e-3, -1e-3, 0], [1e27, 1e-3, 0], [1e14, -0.1, 0]],
        rtol=1e-6,
    ),
    # 1 - beta^1000 would lose seven digits.
    Case(
        ops.AdamUpdater(1, 1, 1, 1, 1 - SLOW, 0, 0, iteration=999),
        want=[-1 / expm1(1000 * log1p(-SLOW)), 1, 1],
        rtol=1e-15,
    ),
    Case(ops.AdamUpdater(1, 1, 1, 0, 0.5, 0.5, 1), want=[0, 1, 1]),
    Case(ops.AdamUpdater(1, 1, 1, 1, 1, 1, 1), want=[nan, 1, 1]),
    Case(ops.AdamUpdater(NOTHING, NOTHING, NOTHING, *USUAL), want=[NOTHING] * 3),
    Case(
        ops.AdaBeliefUpdater(f64(4), f64(29), f64(8), *RATES, iteration=1),
        want=[[2 * 7 / 6 / sqrt(WEIGHT)], [25], [7]],
        rtol=1e-15,
        nd4j=SECOND_STEP,
    ),
    Case(
        ops.AdaMaxUpdater(f64(-4, 1, 0), f64(4, 8, 0), f64(6, 2, 0), *RATES, iteration=1),
        want=[[4, 4 / 3, 0], [4, 6, 1e-32], [3.5, 1.75, 0]],
        rtol=1e-15,
        nd4j=SECOND_STEP,
    ),
    Case(
        ops.NadamUpdater(f64(4), f64(28), f64(8), *RATES, iteration=1),
        want=[[2 * 6.25 / 6 / WEIGHT], [25], [7]],
        rtol=1e-15,
        nd4j=SECOND_STEP,
    ),
    Case(
        ops.AmsGradUpdater(f64(4, 4), f64(28, 28), f64(8, 8), f64(9, 36), *RATES, iteration=1),
        want=[f64(7 / 6, 1) * 2 / sqrt(WEIGHT), [25, 25], [7, 7], [25, 36]],
        rtol=1e-15,
        nd4j=SECOND_STEP,
    ),
]

G, V, M, H = signed(2, 3), positive(2, 3), signed(2, 3), positive(2, 3)
ADAM_LIKE = ops.AdaBeliefUpdater, ops.AdaMaxUpdater, ops.NadamUpdater

GRADIENTS = [
    ops.AdamUpdater(G, V, M, 0.5, 0.6, 0.7, 0.1, iteration=2),
    ops.RmsStep(M, G, V, *[positive() for _ in range(4)]),
    *(
        Sample(op, order=1)
        for op in [
            ops.ApplySgd(M, G, 0.5),
            ops.ApplyGradientDescent(M, G, 0.5),
            ops.SgdUpdater(G, 0.5),
            ops.NesterovsUpdater(G, M, 0.5, 0.6),
            ops.AdaGradUpdater(G, V, 0.5, 0.1),
            ops.RmsPropUpdater(G, V, 0.5, 0.6, 0.1),
            ops.AdaDeltaUpdater(G, V, H, 0.6, 0.1),
            *(updater(G, V, M, 0.5, 0.6, 0.7, 0.1, iteration=2) for updater in ADAM_LIKE),
            ops.AmsGradUpdater(G, V, M, H, 0.5, 0.6, 0.7, 0.1, iteration=2),
        ]
    ),
]

MISTAKES = [
    ("rms_step", [G[0], G[0], V[0], V, 1, 1, 1], {}, "decay: expected"),
    ("sgd_updater", [G], {}, "lr: expected this arg"),
    ("sgd_updater", [G, G], {}, "lr: expected one value"),
    ("apply_sgd", [G, G[0]], {"lr": 1}, "gradients: expected the shape of parameters"),
    ("adam_updater", [G, V, M.T], {"tArgs": USUAL}, "state_m: expected the shape of gradients"),
    ("adam_updater", [G, V, M], {"tArgs": USUAL, "iArgs": [-1]}, "iteration: expected"),
    ("adam_updater", [G, V, M], {"tArgs": USUAL, "iArgs": [10**400]}, "iteration: expected less"),
]

FORMS = [
    ("ApplyGradientDescent", [M, G, f32([2])], {}, ops.ApplySgd(M, G, 2.0)),
    (
        "rms_prop_updater",
        [G, V, f32(2)],
        {"rmsDecay": 0.5, "epsilon": 1},
        ops.RmsPropUpdater(G, V, 2.0, 0.5, 1),
    ),
    (
        "ams_grad_updater",
        [G, V, M, H, *f64(*USUAL)],
        {"iArgs": [3]},
        ops.AmsGradUpdater(G, V, M, H, *USUAL, iteration=3),
    ),
]
