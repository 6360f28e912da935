from mpmath import exp, log, pi, sqrt, tanh

from opwire import ops
from tests.ops.cases.activation import ENDS, exactly
from tests.support.case import Case, Sample, f16, f32, f64, inf, nan, signed

POINTS = f64(-500, -20, -3, -0.25, -1e-30, 0, 1e-30, 0.5, 3, 9, 21, 40, 500)
SINGLES = f32(-8, -3, -1e-30, 0.5, 3, 12, 100)


def softplus(x):
    return log(1 + exp(x))


GATED = [
    (ops.Swish, ops.SwishDerivative, lambda x: x / (1 + exp(-x))),
    (ops.GELU, ops.GELUDerivative, lambda x: x / (1 + exp(-1.702 * x))),
    (ops.Mish, ops.MishDerivative, lambda x: x * tanh(softplus(x))),
    (
        ops.PreciseGELU,
        ops.PreciseGELUDerivative,
        lambda x: x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2,
    ),
]


def gated_cases():
    for op, derivative, formula in GATED:
        # In the tail, e^u magnifies the rounding of u.
        for points, rtol in (POINTS, 2e-13), (SINGLES, 1e-5):
            yield Case(op(points), want=exactly(formula, points), rtol=rtol)
            yield Case(derivative(points), want=exactly(formula, points, 1), rtol=rtol)
        yield Case(op(ENDS), want=[[0, 0, 3e38, inf, nan]])
        yield Case(derivative(ENDS), want=[[0, 0, 1, 1, nan]])


CASES = [
    Case(ops.SoftPlus(POINTS), want=exactly(softplus, POINTS), rtol=1e-15),
    Case(ops.SoftPlus(ENDS), want=[[0, 0, 3e38, inf, nan]]),
    Case(ops.SoftPlus(f16(-12, 60000)), want=exactly(softplus, [-12, 60000])),
    Case(ops.SoftPlusBp(POINTS, 1), want=exactly(softplus, POINTS, 1), rtol=1e-15),
    Case(ops.SoftPlusBp(ENDS, 2), want=[[0, 0, 2, 2, nan]]),
    Case(ops.LogSigmoid(POINTS), want=exactly(lambda x: -softplus(-x), POINTS), rtol=1e-15),
    Case(ops.LogSigmoid(ENDS), want=[[-inf, -3e38, 0, 0, nan]]),
    *gated_cases(),
]

SPREAD = signed(2, 3) * [1, 2, 4]

GRADIENTS = [
    *(Sample(op(SPREAD), order=3) for op in (ops.SoftPlus, ops.LogSigmoid)),
    Sample(ops.SoftPlusBp(SPREAD, signed(4, 1, 1)), order=1),
    *(Sample(op(SPREAD), order=1) for op, _, _ in GATED),
    *(derivative(SPREAD) for _, derivative, _ in GATED),
]
