"""Special functions."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import FLOAT64
from opwire.core.errors import mismatch
from opwire.ir import Value, primitive
from opwire.ir.params import Floats
from opwire.primitives.comparison import where
from opwire.primitives.exponential import exp
from opwire.primitives.gamma import digamma
from opwire.primitives.scalar import float_unary, scalar_op

erf = scalar_op("erf", float_unary, "The error function.")
erfc = scalar_op("erfc", float_unary, "1 - Erf, accurate for large x.")

erf.defvjp(lambda g, out, x: 2 / math.sqrt(math.pi) * _times_gaussian(g, x))
erfc.defvjp(lambda g, out, x: -2 / math.sqrt(math.pi) * _times_gaussian(g, x))


def _times_gaussian(g: Value, x: Value) -> Value:
    """g times e^(-x^2), in two steps since that may underflow where the product does not."""
    root = exp(x**2 * -0.5)
    return g * root * root


_Function: TypeAlias = Literal[
    "gamma", "betaln", "binom", "erfcx", "erfinv", "erfcinv", "ndtri", "log_ndtr",
    "exp1", "expi", "i0", "i0e", "i1", "i1e", "j0", "j1", "k0", "k0e", "k1", "k1e", "y0", "y1",
]  # fmt: skip


@primitive(elementwise=True, example={"args": {"function": "gamma"}, "tensors": [[0.5, 1, 5]]})
def special_function(arrays: Sequence[Floats], function: _Function) -> None:
    """The function that has this name in `scipy.special`, computed by SciPy or CuPy.

    "betaln" and "binom" take two arrays, and the others one. "binom" has no gradient, nor have
    the Bessel functions that are scaled or of order 1.
    """
    if len(arrays) != (count := 2 if function in ("betaln", "binom") else 1):
        raise mismatch(f"{count} for {function}", len(arrays)).within("arrays")


def _erfcx_slope(x: Value, y: Value) -> Value:
    """2 x y - 2 / sqrt(pi). Far to the right that cancels, and its asymptotic series is used."""
    is_far = x > 12
    z = 0.5 / where(is_far, x, 12) ** 2
    series = z * -25
    for odd in range(23, 0, -2):
        series = z * -odd * (1 + series)
    return where(is_far, series * (2 / _ROOT_PI), 2 * x * y - 2 / _ROOT_PI)


def _log_ndtr_slope(x: Value, y: Value) -> Value:
    is_left = x < 0
    scaled = special_function([where(is_left, x, 0) * -math.sqrt(0.5)], "erfcx")
    return where(is_left, 2 / scaled, exp(x * x * -0.5 - y)) / math.sqrt(2 * math.pi)


_ROOT_PI = math.sqrt(math.pi)
_SLOPES: dict[str, Callable[[Value, Value], Value]] = {
    "gamma": lambda x, y: y * digamma(x),
    "erfcx": _erfcx_slope,
    "erfinv": lambda x, y: _ROOT_PI / 2 * exp(y * y),
    "erfcinv": lambda x, y: -_ROOT_PI / 2 * exp(y * y),
    "ndtri": lambda x, y: math.sqrt(2 * math.pi) * exp(y * y / 2),
    "log_ndtr": _log_ndtr_slope,
    "exp1": lambda x, y: -exp(-x) / x,
    "expi": lambda x, y: exp(x) / x,
    "i0": lambda x, y: special_function([x], "i1"),
    "j0": lambda x, y: -special_function([x], "j1"),
    "k0": lambda x, y: -special_function([x], "k1"),
    "y0": lambda x, y: -special_function([x], "y1"),
}
"""Each function's derivative at x, where its value is y."""


@special_function.defvjp
def _(g: Value, out: Value, arrays: Sequence[Value], *, function: str) -> Grads:
    if function == "betaln":
        return [g * (digamma(x) - digamma(arrays[0] + arrays[1])) for x in arrays]
    if function not in _SLOPES:
        return [None] * len(arrays)
    return [g * _SLOPES[function](arrays[0].astype(FLOAT64), out.astype(FLOAT64))]
