"""Special functions whose formulas have branches, and so need gradient rules of their own."""

import math

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import FLOAT64
from opwire.ir import Value, composite, elementwise
from opwire.ir.params import Floats
from opwire.primitives.arithmetic import clamp, maximum, minimum
from opwire.primitives.beta import beta_density, betainc, betaincc
from opwire.primitives.comparison import isnan, where
from opwire.primitives.exponential import exp, log, log1p, sqrt

_NORMAL_FROM = 1e30
"""With this many degrees of freedom, Student's distribution is the normal one in float64."""
_POWER_LAW_FROM = 1e100


@elementwise(example={"tensors": [[0, 2], [0, 3]]})
def xlogy(x: Floats, y: Floats) -> Value:
    """x ln y, and 0 where x is 0 unless y is NaN."""
    return where((x == 0) & ~isnan(y), 0, x * log(y))


@elementwise(example={"tensors": [[0, 2], [-1, 3]]})
def xlog1py(x: Floats, y: Floats) -> Value:
    """x ln(1 + y), and 0 where x is 0 unless y is NaN."""
    return where((x == 0) & ~isnan(y), 0, x * log1p(y))


xlogy.defvjp(lambda g, out, x, y: [g * log(y), g * _quotient(x, y)])
xlog1py.defvjp(lambda g, out, x, y: [g * log1p(y), g * _quotient(x, 1 + y)])


def _quotient(x: Value, y: Value) -> Value:
    return x / where((x == 0) & (y == 0), 1, y)


def beta_tail(a: Value | float, b: Value | float, u: Value, v: Value) -> Value:
    """I_x(a, b) at x = u / (u + v). It stays accurate where x is too close to 1 to be held."""
    is_left = ~(u > v)
    ratio = where(is_left, u, v) / where(is_left, v, u)
    nearer = ratio / (1 + ratio)
    left, right = where(is_left, nearer, 0), where(is_left, 0, nearer)  # A 0 takes no time.
    return where(is_left, betainc(a, b, left), betaincc(b, a, right))


@composite(pointwise=True, example={"tensors": [1, [-1, 0, 1]]})
def stdtr(df: Floats, t: Floats) -> Value:
    """The distribution function of Student's t, with df degrees of freedom."""
    n, (near, excess) = _degrees(df), _split(t)
    tail = beta_tail(n / 2, 0.5, n, near * near) / 2 * excess**-n
    return where(t < 0, tail, 1 - tail).astype(t.dtype)


@stdtr.defvjp
def _(g: Value, out: Value, df: Value, t: Value) -> Grads:
    n = _degrees(df)
    # Next to 0, this density is 1 / (B(1/2, n/2) sqrt(x)). Log gammas would cancel for a large n.
    peak = beta_density(0.5, n / 2, 2.0**-200) * 2.0**-100 / sqrt(n)
    near, excess = _split(t)
    return [None, g * peak * exp(log1p(near * near / n) * (n + 1) / -2) * excess ** -(n + 1)]


def _split(t: Value) -> tuple[Value, Value]:
    """t as two factors. The first can be squared, and past it the tail is a power of the second."""
    t = t.astype(FLOAT64)
    return clamp(t, -_POWER_LAW_FROM, _POWER_LAW_FROM), maximum(abs(t) / _POWER_LAW_FROM, 1)


def _degrees(df: Value) -> Value:
    return where(df > 0, minimum(df.astype(FLOAT64), _NORMAL_FROM), math.nan)
