"""Closed forms: I_x(a, 1) = x^a, I_x(1, b) = 1 - (1 - x)^b, the arcsine law, and whole a and b."""

from math import exp, expm1, log, log1p, pi, sqrt

import numpy as np

from opwire import ops
from opwire.ops import BetaDensity, BetaInc, BetaIncDerivative
from tests.support.case import Case, Sample, bf16, f16, f32, f64, i32, inf, nan, positive

LN2 = log(2)
OUTSIDE = (
    f64(-1, 1, 1, 1, 0, inf, nan, 1, 1),
    f64(1, -1, 1, 1, 0, inf, 1, nan, 1),
    f64(0, 1, -0.1, 1.1, 0, 1, 0, 1, nan),
)

VALUES = [
    Case(BetaInc(2, 3, f64(0.25, 0.5, 0.75)), want=[[67 / 256, 11 / 16, 243 / 256]], rtol=1e-14),
    Case(BetaInc(0.5, 0.5, 0.25), want=[1 / 3], rtol=1e-14),
    Case(BetaInc(f32([1], [2]), 1, f32(0.5, 0.25)), want=[[[0.5, 0.25], [0.25, 0.0625]]]),
    Case(BetaInc(f16(2), f16(3), f16(0.5)), want=[[11 / 16]]),
    Case(BetaInc(i32(2), i32(3), bf16(0.5)), want=[[11 / 16]], dtype=bf16().dtype),
    Case(BetaInc(i32(2), i32(3), i32(0, 1)), want=[[0, 1]], dtype="float64"),
    Case(BetaInc(np.zeros((0, 2)), 1, 0.5), want=[np.zeros((0, 2))]),
    Case(BetaInc(100, 1, 2.0**-10), want=[2.0**-1000], rtol=1e-12),
    Case(BetaInc(0.5, 1, 2.0**-1070), want=[2.0**-535], rtol=1e-12),
    Case(BetaInc(f64(1e4, 2e8), f64(1e4, 2e8), 0.5), want=[[0.5, 0.5]], rtol=1e-10),
    Case(BetaInc(1, 2e8, 1e-8), want=[-expm1(2e8 * log1p(-1e-8))], rtol=1e-12),
    Case(BetaInc(2e8, 1, 1 - 2.0**-26), want=[1 + expm1(2e8 * log1p(-(2.0**-26)))], rtol=1e-12),
    Case(BetaInc(1, 2.0**61, 2.0**-60), want=[-expm1(-2)], rtol=1e-12),
    # One minus the other tail would give 0.
    Case(BetaInc(1, 1e-30, f64(0.5, 0.875)), want=[[1e-30 * log(2), 1e-30 * log(8)]], rtol=1e-13),
    Case(BetaInc(3e-30, 1e-30, f64(0.1, 0.9)), want=[[0.25, 0.25]], rtol=1e-13),
    # Limits, and the edge of the domain.
    Case(BetaInc(f64([0], [2]), f64(2, 0), 0.5), want=[[[1, nan], [0.5, 0]]], rtol=1e-14),
    Case(BetaInc(f64(inf, 2, inf), f64(2, inf, inf), 0.5), want=[[0, 1, nan]]),
    Case(BetaInc(f64(0, 2, inf, 2), f64(2, 0, 2, inf), f64(0, 1, 1, 0)), want=[[1, 0, 1, 0]]),
    Case(BetaInc(f32(-1, 1, 1, 1), f32(1, -1, 1, 1), f32(0, 1, -0.1, 1.1)), want=[[nan] * 4]),
    Case(BetaInc(f64(nan, 0, 0), f64(1, nan, 1), f64(1, 0.5, nan)), want=[[nan] * 3]),
    # The ends of float64's range.
    Case(
        BetaInc(f64([1e20], [1.7e308]), f64([1e20], [1.7e308]), f64(0.4, 0.5, 0.6)),
        want=[[[0, 0.5, 1]] * 2],
    ),
    Case(BetaInc(f32(1e30), f32(1e30), f32(0.4, 0.5, 0.6)), want=[[0, 0.5, 1]]),
    Case(BetaInc(f64(1e-200, 1e200), 1, 0.5), want=[[1, 0]]),
    Case(
        BetaInc(1, f64(1e-300, 1e300, 1e300), f64(0.5, 2e-300, 0.1)),
        want=[[1e-300 * LN2, -expm1(-2), 1]],
        rtol=1e-13,
    ),
    Case(BetaInc(3e-300, 1e-300, f64(0.1, 0.9)), want=[[0.25, 0.25]], rtol=1e-13),
    # 1 - x would round to 1 in the first, and 1 - I to 0 in the others.
    Case(
        ops.BetaIncComplement(f64(1, 1e-30, 1e-300), f64(2.0**70, 1, 1), f64(2.0**-64, 0.5, 0.5)),
        want=[[exp(-64), 1e-30 * LN2, 1e-300 * LN2]],
        rtol=1e-12,
    ),
    Case(ops.BetaIncComplement(f32(2, 2, 0, 2), 3, f32(0, 1, 0.5, 2)), want=[[1, 0, 0, nan]]),
]

DERIVATIVES = [
    Case(
        BetaIncDerivative(2, 1, f64(0.5, 0.875), a_order=1),
        want=[[-LN2 / 4, 49 / 64 * log(0.875)]],
        rtol=1e-13,
        nd4j={"iArgs": [1, 0]},
    ),
    Case(
        BetaIncDerivative(1, f64([1], [2]), f64(0.5, 0.75), b_order=1),
        want=[[[LN2 / 2, LN2 / 2], [LN2 / 4, LN2 / 8]]],
        rtol=1e-13,
        nd4j={"iArgs": [0, 1]},
    ),
    Case(BetaIncDerivative(3, 1, 0.5, a_order=2), want=[LN2**2 / 8], rtol=1e-13),
    Case(BetaIncDerivative(1, 3, 0.5, b_order=2), want=[-(LN2**2) / 8], rtol=1e-13),
    Case(BetaIncDerivative(f32(2), 1, 0.5, a_order=1), want=[[-LN2 / 4]]),
    Case(BetaIncDerivative(i32(2), i32(3), i32(0, 1), a_order=1), want=[[0, 0]], dtype="float64"),
    Case(BetaIncDerivative(np.zeros((0, 2)), 1, 0.5, a_order=2), want=[np.zeros((0, 2))]),
    # betainc itself is subnormal here.
    Case(
        BetaIncDerivative(2, 1, 2.0**-520, a_order=2),
        want=[(520 * LN2 * 2.0**-520) ** 2],
        rtol=1e-12,
    ),
    Case(BetaIncDerivative(1, 1e80, 3e-80, b_order=1), want=[3e-80 * exp(-3)], rtol=1e-12),
    # Limits, and the edge of the domain.
    Case(
        BetaIncDerivative(f64(0, 0.5, 2, inf), 0.5, f64([0], [1]), a_order=1, b_order=1),
        want=[np.zeros((2, 4))],
    ),
    Case(BetaIncDerivative(f64(inf, 2), f64(2, inf), 0.5, b_order=1), want=[[0, 0]]),
    Case(BetaIncDerivative(*OUTSIDE, a_order=1), want=[[nan] * 9]),
    # The ends of float64's range.
    Case(
        BetaIncDerivative(f64(0, 1e-300, 1e200), 1, 0.5, a_order=1),
        want=[[-LN2, -LN2, 0]],
        rtol=1e-13,
    ),
    Case(
        BetaIncDerivative(1, f64(0, 1e-300, 1e300), f64(0.5, 0.5, 1e-300), b_order=1),
        want=[[LN2, LN2, 1e-300 * exp(-1)]],
        rtol=1e-13,
    ),
    Case(BetaIncDerivative(3e-300, 1e-300, 0.5, b_order=1), want=[3e300 / 16], rtol=1e-13),
]

DENSITIES = [
    Case(BetaDensity(2, 3, f64(0.25, 0.5, 0.75)), want=[[27 / 16, 3 / 2, 9 / 16]], rtol=1e-14),
    Case(BetaDensity(0.5, 0.5, 0.25), want=[4 / (pi * sqrt(3))], rtol=1e-14),
    Case(BetaDensity(f32([1], [2]), 1, f32(0.5, 0.25)), want=[[[1, 1], [1, 0.5]]]),
    Case(BetaDensity(f16(2), f16(3), f16(0.5)), want=[[1.5]]),
    Case(BetaDensity(np.zeros((0, 2)), 1, 0.5), want=[np.zeros((0, 2))]),
    # x^a underflows, or x is subnormal.
    Case(BetaDensity(2, 1, 1e-300), want=[2e-300], rtol=1e-12),
    Case(BetaDensity(0.5, 1, 2.0**-1070), want=[2.0**534], rtol=1e-12),
    # Limits, and the edge of the domain.
    Case(BetaDensity(f64(0, 0.5, 1, 2, inf), 3, 0), want=[[inf, inf, 3, 0, 0]]),
    Case(BetaDensity(3, f64(0, 0.5, 1, 2, inf), 1), want=[[inf, inf, 3, 0, 0]]),
    Case(BetaDensity(f64(0, 2, inf, 2), f64(2, 0, 2, inf), 0.5), want=[[0, 0, 0, 0]]),
    Case(BetaDensity(*OUTSIDE), want=[[nan] * 9]),
    # The ends of float64's range.
    Case(
        BetaDensity(
            f64(1e-200, 1e200, 1, 1e300), f64(1, 1, 1e300, 1e300), f64(0.5, 0.5, 1e-300, 0.5)
        ),
        want=[[2e-200, 0, 1e300 * exp(-1), 2e150 / sqrt(pi)]],
        rtol=1e-12,
    ),
]

CASES = VALUES + DERIVATIVES + DENSITIES

POINT = 4 * positive(2, 1), 4 * positive(3), positive(2, 3)

GRADIENTS = [
    Sample(ops.BetaDensity(*POINT), order=3),
    Sample(ops.BetaInc(*POINT), order=2),
    Sample(ops.BetaIncComplement(*POINT), order=1),
    Sample(ops.BetaInc(*POINT), order=3, fixed=("a", "b")),
    *(Sample(ops.BetaIncDerivative(*POINT, a_order=i, b_order=1 - i), order=1) for i in (0, 1)),
    *(
        Sample(ops.BetaIncDerivative(*POINT, a_order=i, b_order=2 - i), order=3, fixed=("a", "b"))
        for i in (0, 1, 2)
    ),
]
