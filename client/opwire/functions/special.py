"""Special functions of real numbers, with the names, arguments and edge cases of scipy.special."""

import math
from collections.abc import Callable
from functools import wraps
from inspect import signature

from opwire.composites import activation, smooth_rectifier
from opwire.composites import special as formulas
from opwire.composites.special import beta_tail
from opwire.core.dtypes import FLOAT64
from opwire.functions import numpy_elementwise
from opwire.functions.elementwise import (
    copysign,
    exp,
    expm1,
    floor,
    isinf,
    isnan,
    log,
    log1p,
    pow,
)
from opwire.functions.operands import binary, real_floats, unary
from opwire.functions.promotion import Operand
from opwire.functions.statistics import Axes, axes_of, count_along, reduced
from opwire.ir import Definition, Value
from opwire.primitives import beta, reduction, special
from opwire.primitives import gamma as gammas
from opwire.primitives import softmax as softmaxes
from opwire.primitives.comparison import where
from opwire.primitives.shape import permuted
from opwire.primitives.special import special_function

__all__ = [
    "betainc", "betaincc", "betaln", "binom", "boxcox", "boxcox1p", "cbrt", "chdtr", "chdtrc",
    "digamma", "entr", "erf", "erfc", "erfcinv", "erfcx", "erfinv", "exp1", "exp2", "exp10", "expi",
    "expit", "expm1", "exprel", "fdtr", "fdtrc", "gamma", "gammainc", "gammaincc", "gammaln",
    "gdtr", "gdtrc", "huber", "i0", "i0e", "i1", "i1e", "inv_boxcox", "inv_boxcox1p", "j0", "j1",
    "k0", "k0e", "k1", "k1e", "kl_div", "log1p", "log_expit", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "ndtr", "ndtri", "pdtr", "pdtrc", "psi", "rel_entr", "sinc", "softmax",
    "softplus", "stdtr", "xlog1py", "xlogy", "y0", "y1",
]  # fmt: skip


def _in_float64(formula: Callable[..., Value]) -> Callable[..., Value]:
    """A function that promotes its operands to a float dtype, and rounds only at its end."""

    @wraps(formula, assigned=("__name__", "__doc__"))
    def function(*operands: Operand) -> Value:
        values = real_floats(*operands)
        return formula(*[x.astype(FLOAT64) for x in values]).astype(values[0].dtype)

    own = signature(formula)
    parameters = [
        p.replace(annotation=Operand, kind=p.POSITIONAL_ONLY) for p in own.parameters.values()
    ]
    function.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return function


def _named(function: str, doc: str) -> Callable[[Value], Value]:
    return unary(lambda x: special_function([x], function), real_floats, doc)


erf, erfc = unary(special.erf, real_floats), unary(special.erfc, real_floats, "1 - erf(x).")
erfcx = _named("erfcx", "e^(x^2) erfc(x), without overflow.")
erfinv, erfcinv = _named("erfinv", "The inverse of erf."), _named("erfcinv", "The inverse of erfc.")
ndtri = _named("ndtri", "The inverse of ndtr: the standard normal distribution's quantiles.")
log_ndtr = _named("log_ndtr", "The logarithm of ndtr, accurate in both tails.")
gamma, gammaln = _named("gamma", "The gamma function."), unary(gammas.lgamma, real_floats)
exp1 = _named("exp1", "The exponential integral E1.")
expi = _named("expi", "The exponential integral Ei.")
j0, j1, y0, y1 = (_named(f, f"The Bessel function {f.upper()}.") for f in ("j0", "j1", "y0", "y1"))
i0, i1, k0, k1 = (
    _named(f, f"The modified Bessel function {f.upper()}.") for f in ("i0", "i1", "k0", "k1")
)
i0e, i1e = (_named(f"{f}e", f"{f}(x) e^-|x|, without overflow.") for f in ("i0", "i1"))
k0e, k1e = (_named(f"{f}e", f"{f}(x) e^x, without underflow.") for f in ("k0", "k1"))
betaln = binary(lambda *ab: special_function(ab, "betaln"), real_floats, "ln |B(x1, x2)|.")
binom = binary(lambda *nk: special_function(nk, "binom"), real_floats, "x1 choose x2.")

cbrt, exp2, sinc = numpy_elementwise.cbrt, numpy_elementwise.exp2, numpy_elementwise.sinc
exp10 = unary(lambda x: pow(10, x), real_floats, "10 raised to x.")
expit = unary(activation.sigmoid, real_floats)
log_expit = unary(smooth_rectifier.log_sigmoid, real_floats, "ln expit(x), accurate in both tails.")
softplus = unary(smooth_rectifier.softplus, real_floats, "ln(1 + e^x), accurate in both tails.")
xlogy = binary(formulas.xlogy, real_floats, "x1 ln x2, and 0 where x1 is 0.")
xlog1py = binary(formulas.xlog1py, real_floats, "x1 ln(1 + x2), and 0 where x1 is 0.")
stdtr = binary(formulas.stdtr, real_floats, "Student's t distribution function, of df and t.")


@_in_float64
def ndtr(x: Value) -> Value:
    """The standard normal distribution function."""
    return erfc(x * -math.sqrt(0.5)) * 0.5


@_in_float64
def logit(p: Value) -> Value:
    """ln(p / (1 - p)), the inverse of expit."""
    return where(p > 0.25, log1p((2 * p - 1) / (1 - p)), log(p / (1 - p)))


@_in_float64
def digamma(x: Value) -> Value:
    """The derivative of gammaln."""
    pole = where(x == 0, copysign(math.inf, -x), math.nan)
    return where((x <= 0) & (floor(x) == x), pole, gammas.digamma(x))


psi = digamma


@_in_float64
def gammainc(a: Value, x: Value) -> Value:
    """The regularized lower incomplete gamma function."""
    return where((a == 0) & (x > 0), 1, gammas.igamma(a, x))


@_in_float64
def gammaincc(a: Value, x: Value) -> Value:
    """1 - gammainc, accurate where that is small."""
    return where((a == 0) & (x > 0), 0, gammas.igammac(a, x))


@_in_float64
def betainc(a: Value, b: Value, x: Value) -> Value:
    """The regularized incomplete beta function."""
    return where(_is_end_of_limit(a, b, x), floor(x), beta.betainc(a, b, x))


@_in_float64
def betaincc(a: Value, b: Value, x: Value) -> Value:
    """1 - betainc, accurate where that is small."""
    return where(_is_end_of_limit(a, b, x), 1 - floor(x), beta.betaincc(a, b, x))


def _is_end_of_limit(a: Value, b: Value, x: Value) -> Value:
    """Where a or b is 0, SciPy keeps the value at the ends of x, and the op takes the limit."""
    return ((a == 0) & (b > 0) & (x == 0)) | ((b == 0) & (a > 0) & (x == 1))


@_in_float64
def chdtr(df: Value, x: Value) -> Value:
    """The chi-square distribution function."""
    return gammainc(df / 2, x / 2)


@_in_float64
def chdtrc(df: Value, x: Value) -> Value:
    """1 - chdtr, accurate where that is small."""
    return gammaincc(df / 2, x / 2)


@_in_float64
def gdtr(rate: Value, shape: Value, x: Value) -> Value:
    """The gamma distribution function."""
    return where(x < 0, math.nan, gammainc(shape, rate * x))


@_in_float64
def gdtrc(rate: Value, shape: Value, x: Value) -> Value:
    """1 - gdtr, accurate where that is small."""
    return where(x < 0, math.nan, gammaincc(shape, rate * x))


@_in_float64
def pdtr(k: Value, mean: Value) -> Value:
    """The chance that a Poisson count is at most k."""
    return where(k < 0, math.nan, gammaincc(floor(k) + 1, mean))


@_in_float64
def pdtrc(k: Value, mean: Value) -> Value:
    """The chance that a Poisson count is over k."""
    return where(k < 0, math.nan, gammainc(floor(k) + 1, mean))


@_in_float64
def fdtr(dfn: Value, dfd: Value, x: Value) -> Value:
    """The F distribution function."""
    return where(_is_f_domain(dfn, dfd, x), beta_tail(dfn / 2, dfd / 2, dfn * x, dfd), math.nan)


@_in_float64
def fdtrc(dfn: Value, dfd: Value, x: Value) -> Value:
    """1 - fdtr, accurate where that is small."""
    return where(_is_f_domain(dfn, dfd, x), beta_tail(dfd / 2, dfn / 2, dfd, dfn * x), math.nan)


def _is_f_domain(dfn: Value, dfd: Value, x: Value) -> Value:
    return (dfn > 0) & (dfd > 0) & ~isinf(dfn) & ~isinf(dfd) & (x >= 0)


@_in_float64
def entr(x: Value) -> Value:
    """-x ln x: a probability's term in the entropy. It is 0 at 0, and -inf below."""
    return where(x < 0, -math.inf, 0 - xlogy(x, x))


@_in_float64
def rel_entr(x: Value, y: Value) -> Value:
    """x ln(x / y): a term in the relative entropy. It is 0 where x is 0, and inf below."""
    ratio = x / y
    logarithm = where((ratio > 1e-300) & (ratio < 1e300), log(ratio), log(x) - log(y))
    logarithm = where((ratio > 0.5) & (ratio < 2), log1p((x - y) / y), logarithm)
    outside = where((x == 0) & (y >= 0), xlogy(x, x), math.inf)
    return where(((x > 0) & (y > 0)) | isnan(x) | isnan(y), x * logarithm, outside)


@_in_float64
def kl_div(x: Value, y: Value) -> Value:
    """x ln(x / y) - x + y: a term in the Kullback-Leibler divergence."""
    is_outside = ((x < 0) | (y < 0) | ((y == 0) & (x > 0))) & ~(isnan(x) | isnan(y))
    return where(is_outside, math.inf, rel_entr(x, y) - (x - y))


@_in_float64
def huber(delta: Value, r: Value) -> Value:
    """r^2 / 2 while |r| is within delta, and a straight line from there."""
    loss = where(abs(r) <= delta, 0.5 * r * r, delta * (abs(r) - 0.5 * delta))
    return where(delta < 0, math.inf, loss)


_SERIES_BELOW = 0.05
"""Closer to 0, a series takes the place of a quotient whose gradient would cancel."""


def _series(coefficients: list[float], x: Value) -> Value:
    """1, plus the coefficients times x, x^2 and so on."""
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x * (coefficient + total)
    return 1 + total


def _exprel_near_zero(x: Value) -> Value:
    return _series([1 / math.factorial(k + 1) for k in range(1, 10)], x)


@_in_float64
def exprel(x: Value) -> Value:
    """(e^x - 1) / x, and 1 at 0."""
    root = exp(x / 2)
    far = where(x > 700, where(isinf(x), x, root / x * root), expm1(x) / x)
    return where(abs(x) < _SERIES_BELOW, _exprel_near_zero(x), far)


def _boxcox_of_log(logarithm: Value, power: Value) -> Value:
    z = where(isinf(logarithm) & (power == 0), 0, power * logarithm)
    root = exp(z / 2)
    far = where(z > 700, root / power * root, expm1(z) / power)
    return where(abs(z) < _SERIES_BELOW, logarithm * _exprel_near_zero(z), far)


def _log_of_inverse_boxcox(y: Value, power: Value) -> Value:
    z = where(isinf(y) & (power == 0), 0, power * y)
    near = y * _series([(-1) ** k / (k + 1) for k in range(1, 14)], z)
    far = where(z == math.inf, log(abs(y)) + log(abs(power)), log1p(z))
    return where(abs(z) < _SERIES_BELOW, near, far / power)


@_in_float64
def boxcox(x: Value, power: Value) -> Value:
    """(x^power - 1) / power, and ln x where the power is 0."""
    return _boxcox_of_log(log(x), power)


@_in_float64
def boxcox1p(x: Value, power: Value) -> Value:
    """boxcox of 1 + x, accurate for small x."""
    return _boxcox_of_log(log1p(x), power)


@_in_float64
def inv_boxcox(y: Value, power: Value) -> Value:
    """The inverse of boxcox."""
    return exp(_log_of_inverse_boxcox(y, power))


@_in_float64
def inv_boxcox1p(y: Value, power: Value) -> Value:
    """The inverse of boxcox1p."""
    return expm1(_log_of_inverse_boxcox(y, power))


def logsumexp(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """ln(sum(exp(a))) along the axes, without overflow."""
    return reduced(reduction.logsumexp, real_floats(a)[0], axis, keepdims)


def softmax(x: Value, axis: Axes = None) -> Value:
    """e^x, scaled to add up to 1 along the axes, or over the whole array."""
    return _along(softmaxes.softmax, x, axis)


def log_softmax(x: Value, axis: Axes = None) -> Value:
    """The logarithm of softmax, which stays finite where that has rounded to 0."""
    return _along(softmaxes.log_softmax, x, axis)


def _along(op: Definition, x: Value, axis: Axes) -> Value:
    (x,), axes = real_floats(x), axes_of(x, axis)
    if len(axes) == 1:
        return op(x, axis=axes[0])
    kept = [k for k in range(x.ndim) if k not in axes]
    moved = permuted(x, order := [*kept, *axes])
    rows = op(moved.reshape((*moved.shape[: len(kept)], count_along(x, axis))))
    return permuted(rows.reshape(moved.shape), map(order.index, range(x.ndim)))
