"""Closed forms: I_x(a, 1) = x^a, I_x(1, b) = 1 - (1 - x)^b, and densities with whole a and b."""

from math import exp, log, pi, sqrt

import numpy as np

from opwire.ops import BetaDensity, BetaIncDerivative
from tests.support.case import Case, f16, f32, f64, i32, inf, nan

LN2 = log(2)
OUTSIDE = (
    f64(-1, 1, 1, 1, 0, inf, nan, 1, 1),
    f64(1, -1, 1, 1, 0, inf, 1, nan, 1),
    f64(0, 1, -0.1, 1.1, 0, 1, 0, 1, nan),
)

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
    # Past the range.
    Case(
        BetaIncDerivative(f64(0, 1, 1e-7, 1e200, 1e20), f64(1, 0, 1, 1, 1e20), 0.5, b_order=1),
        want=[[nan] * 5],
    ),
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
    # Past the range.
    Case(BetaDensity(f64(1e-200, 1e200, 1e20), f64(1, 1, 1e20), 0.5), want=[[nan] * 3]),
]

CASES = DERIVATIVES + DENSITIES
