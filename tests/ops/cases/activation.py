from math import cosh, exp, log

import mpmath
import numpy as np

from opwire import ops
from opwire.ops import Sigmoid, SigmoidBp, Tanh, TanhBp
from tests.support.case import (
    Case,
    Sample,
    bf16,
    bools,
    f16,
    f32,
    f64,
    i8,
    inf,
    nan,
    positive,
    signed,
)

LN2, LN3 = log(2), log(3)
ENDS = f32(-inf, -3e38, 3e38, inf, nan)
POINTS = f64(-1e20, -30, -3, -0.5, -1e-30, 1e-30, 0.5, 3, 30, 1e20)


@mpmath.workdps(500)
def exactly(function, points, order=0):
    """A formula as it is written, or its derivative, with digits to spare for cancelling."""
    return [[float(mpmath.diff(function, mpmath.mpf(float(x)), order)) for x in points]]


def rational_tanh(x):
    y = 2 * abs(x) / 3
    return 1.7159 * mpmath.sign(x) * (1 - 1 / (1 + y + y**2 + 1.41645 * y**4))


def softsign(x):
    return x / (1 + abs(x))


CASES = [
    Case(Sigmoid(f64(0, LN3, -700)), want=[[0.5, 0.75, exp(-700)]], rtol=1e-15),
    Case(Sigmoid(f32(-inf, -1000, 1000, inf, nan)), want=[[0, 0, 1, 1, nan]]),
    Case(Sigmoid(f16(-12)), want=[[1 / (1 + exp(12))]]),
    Case(Sigmoid(np.uint8(1)), want=[1 / (1 + exp(-1))], dtype="float64", rtol=1e-15),
    Case(SigmoidBp(f64(0, LN3), f64([1], [16])), want=[[[1 / 4, 3 / 16], [4, 3]]], rtol=1e-15),
    # From the rounded sigmoid or tanh, these would be 0.
    Case(SigmoidBp(f64(100, -100), 1), want=[[exp(-100)] * 2], rtol=1e-15),
    Case(TanhBp(f64(100, -100), 1), want=[[cosh(100) ** -2] * 2], rtol=1e-15),
    Case(SigmoidBp(f32(-inf, -1000, inf, nan), 1), want=[[0, 0, 0, nan]]),
    Case(TanhBp(f32(-inf, -1000, 0, inf, nan), 3), want=[[0, 0, 3, 0, nan]]),
    Case(TanhBp(LN2, 25), want=[16], rtol=1e-15),
    Case(Tanh(f64(LN2, 1e-30, -inf, 1000, nan)), want=[[0.6, 1e-30, -1, 1, nan]], rtol=1e-15),
    Case(Tanh(bf16(0, 20)), want=[[0, 1]]),
    Case(ops.Cube(f32(-2, 0.5, -inf, nan)), want=[[-8, 0.125, -inf, nan]]),
    Case(ops.Cube(i8(-5, 6)), want=[[-125, 216 - 256]]),
    Case(ops.CubeBp(f16(-2, 512), f16(3, 2**-10)), want=[[36, 768]]),
    Case(ops.CubeDerivative(f64(-2, 0, -inf)), want=[[12, 0, inf]]),
    Case(ops.Sigmoidderivative(f64(0, LN3, 100)), want=[[1 / 4, 3 / 16, exp(-100)]], rtol=1e-15),
    Case(ops.HardSigmoid(ENDS), want=[[0, 0, 1, 1, nan]]),
    Case(ops.Hardsigmoid(f64(2**-40 - 2.5, 0, 1)), want=[[2**-40 / 5, 0.5, 0.7]]),
    Case(ops.HardSigmoidBp(f64(-3, -2.5, 2.5, 3), f64(inf, 5, 10, nan)), want=[[0, 1, 2, 0]]),
    Case(ops.HardSigmoidDerivative(f64(-inf, 0, nan)), want=[[0, 0.2, nan]]),
    Case(ops.HardTanh(bf16(-inf, -0.5, 2, nan)), want=[[-1, -0.5, 1, nan]]),
    Case(ops.HardTanhBp(f64(-2, -1, 1, 2), f64(inf, 3, 4, nan)), want=[[0, 3, 4, 0]]),
    Case(ops.HardTanhDerivative(f32(-inf, 0, nan)), want=[[0, 1, nan]]),
    Case(ops.RationalTanh(POINTS), want=exactly(rational_tanh, POINTS), rtol=1e-15),
    Case(ops.Rationaltanh(ENDS), want=[[-1.7159, -1.7159, 1.7159, 1.7159, nan]]),
    Case(ops.RationalTanhDerivative(POINTS), want=exactly(rational_tanh, POINTS, 1), rtol=2e-15),
    Case(ops.RationalTanhBp(ENDS, 2), want=[[0, 0, 0, 0, nan]]),
    Case(ops.RationalTanhBp(0, 3), want=[2 * 1.7159], rtol=1e-15),
    Case(ops.RectifiedTanh(f64(-1, 1e-30, LN2)), want=[[0, 1e-30, 0.6]], rtol=1e-15),
    Case(ops.Rectifiedtanh(ENDS), want=[[0, 0, 1, 1, nan]]),
    Case(ops.RectifiedTanhBp(f64(-1, 0, LN2), f64(inf, 1, 25)), want=[[0, 0, 16]], rtol=1e-15),
    Case(ops.RectifiedTanhDerivative(f64(100, nan)), want=[[cosh(100) ** -2, nan]], rtol=1e-15),
    Case(ops.SoftSign(POINTS), want=exactly(softsign, POINTS), rtol=1e-15),
    Case(ops.SoftSign(ENDS), want=[[-1, -1, 1, 1, nan]]),
    Case(ops.SoftSignDerivative(POINTS), want=exactly(softsign, POINTS, 1), rtol=1e-15),
    # The square of this x would overflow.
    Case(ops.SoftSignBp(f32(2.0**80, -inf, nan), 2.0**100), want=[[2.0**-60, 0, nan]]),
]

# It has points on each side of every kink.
SPREAD, SQUARE = signed(2, 3) * [1, 3.5, 9], positive(3, 3)
BROADCAST = SPREAD[:, None], signed(4, 1)

GRADIENTS = [
    *(Sample(op(signed(2, 3)), order=3) for op in (Sigmoid, Tanh)),
    *(Sample(op(signed(2, 1, 3), signed(4, 1)), order=3) for op in (SigmoidBp, TanhBp)),
    Sample(TanhBp(SQUARE, SQUARE), order=3),
    ops.Cube(signed(3)),
    *(op(SPREAD) for op in (ops.HardSigmoid, ops.HardTanh, ops.RectifiedTanh)),
    *(Sample(op(SPREAD), order=3) for op in (ops.RationalTanh, ops.SoftSign)),
    *(
        Sample(op(*BROADCAST), order=1)
        for op in (
            ops.HardSigmoidBp,
            ops.HardTanhBp,
            ops.RationalTanhBp,
            ops.RectifiedTanhBp,
            ops.SoftSignBp,
        )
    ),
    Sample(ops.CubeBp(SPREAD, signed(2, 3)), order=1),
    *(
        Sample(op(SPREAD), order=1)
        for op in (
            *(ops.Hardsigmoid, ops.Rationaltanh, ops.Rectifiedtanh),
            *(ops.CubeDerivative, ops.Sigmoidderivative, ops.SoftSignDerivative),
            *(ops.HardSigmoidDerivative, ops.HardTanhDerivative),
            *(ops.RationalTanhDerivative, ops.RectifiedTanhDerivative),
        )
    ),
]

MISTAKES = [
    (
        "cube_bp",
        [f64(1, 2), f64(1, 2, 3)],
        {},
        r"gradient: expected a shape that broadcasts to \[2\]",
    ),
    ("softsign", [bools(True)], {}, "x: expected floats"),
]
