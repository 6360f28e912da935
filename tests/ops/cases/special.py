from math import erf, erfc, factorial, lgamma, log, pi

import mpmath
import numpy as np

from opwire.ops import (
    Digamma,
    Erf,
    Erfc,
    Lgamma,
    Polygamma,
    SpecialFunction,
    Stdtr,
    Xlog1Py,
    Xlogy,
    Zeta,
    ZetaDerivative,
)
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i32, inf, nan, positive, signed

EULER = np.euler_gamma
NEGATIVE = f64(
    -0.25, -0.5, -1000.5 + 2.0**-30, -2.75, -100.5, -3 + 2.0**-40, -1 - 2.0**-40, -1e-10, -1e-20
)
LEFT = f64(-0.5, -7.5, -20.5, -2.5 + 2.0**-50, -2.5 - 2.0**-20, -1.5001, -0.4, -4.7, -1e-9)
RAMP = np.float32([*np.linspace(-4.5, 4.5, 201), 1e-30])
EXPONENTS, OFFSETS = f64(1.001, 2, 7.5, 30, 3), f64(1, 1e-3, 0.4, 25, 1e9)


@mpmath.workdps(60)
def psi(n, xs):
    return [float(mpmath.psi(n, mpmath.mpf(x))) for x in xs]


@mpmath.workdps(80)
def zeta(order):
    return [float(mpmath.zeta(x, q, order)) for x, q in zip(EXPONENTS, OFFSETS, strict=True)]


@mpmath.workdps(30)
def summed(s, qs, factor=1):
    """For a high order, whose terms soon vanish. Those that cancel exactly are added in pairs."""
    sums = [
        sum((q + k) ** -s + (q - k - 1) ** -s * (k < count) for k in range(80))
        for q, count in [(mpmath.mpf(q) + int(1 - q), int(1 - q)) for q in qs]
    ]
    return [float(factor * total) for total in sums]


CASES = [
    Case(Erf(RAMP), want=[[*map(erf, RAMP)]], rtol=2**-23),
    Case(Erf(f32(0, 4, -1e30, inf, nan)), want=[[0, 1, -1, 1, nan]]),
    Case(Erf(f64(1e-300, -1, 5, inf)), want=[[*map(erf, [1e-300, -1, 5, inf])]], rtol=1e-15),
    Case(Erf(np.float16(1)), want=[erf(1)]),
    Case(Erf(VAST), want=[VAST]),
    Case(Erfc(f64(0, 20, -inf, inf, nan)), want=[[1, erfc(20), 2, 0, nan]], rtol=1e-13),
    Case(Erfc(i32(1)), want=[[erfc(1)]], dtype="float64", rtol=1e-15),
    Case(Zeta(EXPONENTS, OFFSETS), want=[zeta(0)], rtol=1e-14),
    Case(Zeta(f32([2], [4]), f32(1, inf)), want=[[[pi**2 / 6, 0], [pi**4 / 90, 0]]]),
    Case(Zeta(f64(1, 0.5, nan, 2, 2), f64(1, 2, 2, 0, nan)), want=[[inf, nan, nan, inf, nan]]),
    Case(Zeta(1e30, f64(0.5, 1, 2)), want=[[inf, 1, 0]]),
    # Stepping up from here would take hours.
    Case(Zeta(2, -(2.0**45) - 0.5), want=[pi**2 - 2.0**-45], rtol=1e-14),
    *(Case(Zeta(s, LEFT), want=[summed(s, LEFT)], rtol=1e-12) for s in (40, 41, 152, 153, 1001)),
    Case(
        Zeta(f32(2.5, 1, 3, 2, 1e30), f32(-0.5, -0.5, -2, -inf, -0.5)),
        want=[[nan, inf, inf, nan, inf]],
    ),
    Case(ZetaDerivative(EXPONENTS, OFFSETS), want=[zeta(1)], rtol=1e-14),
    Case(ZetaDerivative(f32(0.5, 2, 1e30, 2), f32(1, -1, 2, inf)), want=[[nan, nan, 0, 0]]),
    Case(Lgamma(f64(2.0**-1070, -(2.0**-1070))), want=[[1070 * log(2)] * 2], rtol=1e-15),
    Case(Lgamma(f64(1, 4, 0.5, -2.5)), want=[[0, log(6), log(pi) / 2, lgamma(-2.5)]], rtol=1e-14),
    Case(Lgamma(f32(0, -3, inf, -inf, nan)), want=[[inf, inf, inf, inf, nan]]),
    Case(Lgamma(np.int8(3)), want=[log(2)], dtype="float64", rtol=1e-15),
    Case(Lgamma(f16(4)), want=[[log(6)]]),
    Case(Digamma(i32(1, 2)), want=[[-EULER, 1 - EULER]], dtype="float64", rtol=1e-15),
    Case(Digamma(NEGATIVE), want=[psi(0, NEGATIVE)], rtol=1e-13),
    Case(Digamma(f32(0, -2, inf, -inf, nan)), want=[[inf, inf, inf, nan, nan]]),
    Case(Digamma(VAST), want=[VAST]),
    Case(
        Polygamma(i32([0], [1]), f32(1, 2)),
        want=[[[-EULER, 1 - EULER], [pi**2 / 6, pi**2 / 6 - 1]]],
        dtype="float32",
    ),
    Case(Polygamma(f64(0.5, -1, 1), f64(inf)), want=[[nan, nan, 0]]),
    Case(Zeta(f64(nan, 2), f64(0)), want=[[nan, inf]]),
    Case(Polygamma(3, 0.5), want=[pi**4], rtol=1e-14),
    Case(Polygamma(2, f64(1e-30, 1e9)), want=[psi(2, [1e-30, 1e9])], rtol=1e-14),
    *(Case(Polygamma(n, NEGATIVE), want=[psi(n, NEGATIVE)], rtol=1e-13) for n in (1, 2, 5, 6)),
    # By reflection. Stepping up from here would take hours.
    Case(Polygamma(1, -(2.0**45) - 0.5), want=[pi**2 - 2.0**-45], rtol=1e-14),
    # A pole gives the limit from the right.
    Case(
        Polygamma(f64([1], [2]), f64(-0.0, -2, -1e300, inf, -inf, nan)),
        want=[[[inf, inf, inf, 0, nan, nan], [-inf, -inf, -inf, 0, nan, nan]]],
    ),
    Case(Polygamma(f64(-1, 0.5, inf, nan), 1), want=[[nan] * 4]),
    # x^-n underflows, and the result does not.
    Case(Polygamma(100, f64(1e4)), want=[psi(100, [1e4])], rtol=1e-13),
    # Past the order whose factorial float64 holds.
    *(
        Case(Polygamma(n, f64(60, 150)), want=[psi(n, [60, 150])], rtol=1e-12)
        for n in (170, 171, 400)
    ),
    # The terms on each side of 0 overflow, and for an even order they cancel.
    *(
        Case(
            Polygamma(n, LEFT), want=[summed(n + 1, LEFT, -((-1) ** n) * factorial(n))], rtol=1e-12
        )
        for n in (40, 148, 149, 152, 170, 200)
    ),
    Case(Polygamma(f64(1e15 + 1, 1e308), f64(1e15, 1e200)), want=[[0, -inf]]),
    Case(Polygamma(1, VAST), want=[VAST]),
    Case(SpecialFunction([f32(5, 0.5, 40)], "gamma"), want=[[24, pi**0.5, inf]], rtol=2**-23),
    Case(SpecialFunction([f64([4], [6]), f64(1, 2)], "binom"), want=[[[4, 6], [6, 15]]]),
    Case(Xlogy(f64(2, 0, 0), f64(4, 0, nan)), want=[[log(16), 0, nan]], rtol=1e-15),
    Case(Xlog1Py(f64(2, 0), f64(1e-30, -1)), want=[[2e-30, 0]]),
    Case(Stdtr(1, f64(-1e200, -1, 0, inf)), want=[[1e-200 / pi, 0.25, 0.5, 1]], rtol=1e-13),
]

MISTAKES = [("special_function", [1], {"function": "binom"}, "arrays: expected 2 for binom, got 1")]

GRADIENTS = [
    *(Sample(op(signed(2, 3)), order=3) for op in (Digamma, Lgamma, Erf)),
    Erfc(signed(3)),
    SpecialFunction([positive(2, 1), positive(3)], "betaln"),
    SpecialFunction([signed(3)], "log_ndtr"),
    *(op(signed(2, 1), positive(3)) for op in (Xlogy, Xlog1Py)),
    Sample(Stdtr(9 * positive(2, 1), f64(-3, 0, 0.5)), fixed=("df",)),
    Sample(Polygamma(np.array([[0], [1], [2]]), signed(4) - 2), order=3),
    Sample(Zeta(1 + 2 * positive(2, 1), 2 * positive(3)), order=1),
    *(
        Sample(op(1 + 2 * positive(2, 1), 2 * positive(3)), fixed=("x",))
        for op in (Zeta, ZetaDerivative)
    ),
]
