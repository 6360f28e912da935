"""Closed forms: I_x(a, 1) = x^a, I_x(1, b) = 1 - (1 - x)^b, and the arcsine law at a = b = 1/2."""

from math import expm1, log, log1p

import numpy as np

from opwire.ops import BetaInc
from tests.support.case import Case, bf16, f16, f32, f64, i32, inf, nan

CASES = [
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
    # Past the range, a result is either certain or NaN.
    Case(BetaInc(1e20, 1e20, f64(0.4, 0.5, 0.6)), want=[[0, nan, 1]]),
    Case(BetaInc(f64(1e-200, 1e200), 1, 0.5), want=[[nan, nan]]),
]
