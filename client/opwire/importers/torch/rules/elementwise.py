"""Rules for elementwise ops. At a kink or a tie, each has the gradient that PyTorch chooses."""

import math
import operator
from collections.abc import Callable
from typing import Any

from opwire.composites.activation import sigmoid
from opwire.composites.arithmetic import fmod
from opwire.composites.rectifier import relu
from opwire.composites.smooth_rectifier import log_sigmoid, mish, precise_gelu, softplus, swish
from opwire.core.dtypes import BOOL, DType, is_float
from opwire.importers.torch.rules.table import add_rules, cast, rule
from opwire.ir import Value
from opwire.primitives import arithmetic, bitwise, comparison, exponential, gamma, trigonometry
from opwire.primitives.arithmetic import maximum, minimum
from opwire.primitives.comparison import isfinite, isinf, isnan, where
from opwire.primitives.rounding import ceil, floor, rint
from opwire.primitives.shape import stop_gradient
from opwire.primitives.special import erf, erfc

FIRST, BOTH, ALL = slice(1), slice(2), slice(None)


def _unary(op: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda x: op(x)


def _binary(op: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda x, y: op(x, y)


def truncated(x: Value) -> Value:
    return where(x < 0, ceil(x), floor(x))


for _module, _names in [
    (exponential, "exp expm1 log log1p rsqrt sqrt"),
    (trigonometry, "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh"),
    (arithmetic, "reciprocal square"),
    (gamma, "lgamma"),
]:
    add_rules({name: _unary(getattr(_module, name)) for name in _names.split()}, FIRST)

_UNARY: dict[str, Callable[[Value], Value]] = {
    "abs": abs,
    "neg": operator.neg,
    "sign": lambda x: where(x == x, arithmetic.sign(x), 0),
    "ceil": ceil,
    "floor": floor,
    "round": rint,
    "trunc": truncated,
    "erf": erf,
    "erfc": erfc,
    "log2": lambda x: exponential.log(x) / math.log(2),
    "log10": lambda x: exponential.log(x) / math.log(10),
    "exp2": lambda x: 2**x,
    "digamma": lambda x: where(
        (x <= 0) & (x == floor(x)), where(x == 0, -1 / stop_gradient(x), math.nan), gamma.digamma(x)
    ),
    "relu": relu,
    "sigmoid": sigmoid,
    "log_sigmoid": log_sigmoid,
    "silu": swish,
    "mish": mish,
}
add_rules({name: _unary(op) for name, op in _UNARY.items()}, FIRST)
add_rules({op.name: _unary(op) for op in (isfinite, isinf, isnan)})

_BINARY: dict[str, Callable[[Value, Value], Value]] = {
    **{name: getattr(operator, name) for name in ("eq", "ge", "gt", "le", "lt", "ne")},
    "mul": lambda x, y: x & y if x.dtype == BOOL else x * y,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "fmod": fmod,
    "atan2": trigonometry.atan2,
    "bitwise_and __and__": lambda x, y: x & y if x.dtype == BOOL else bitwise.bitwise_and(x, y),
    "bitwise_or __or__": lambda x, y: x | y if x.dtype == BOOL else bitwise.bitwise_or(x, y),
    "bitwise_xor __xor__": lambda x, y: x ^ y if x.dtype == BOOL else bitwise.bitwise_xor(x, y),
    "bitwise_left_shift __lshift__": bitwise.shift_left,
    "bitwise_right_shift __rshift__": bitwise.shift_right,
    "logical_and": comparison.logical_and,
    "logical_or": comparison.logical_or,
    "logical_xor": comparison.logical_xor,
    "maximum max.other": lambda x, y: x | y if x.dtype == BOOL else _sharing_ties(maximum, x, y),
    "minimum min.other": lambda x, y: x & y if x.dtype == BOOL else _sharing_ties(minimum, x, y),
    "clamp_min": maximum,
    "clamp_max": minimum,
}
add_rules({names: _binary(op) for names, op in _BINARY.items()}, BOTH)
add_rules(
    {
        "logical_not": lambda x: ~x.astype(BOOL),
        "bitwise_not": lambda x: (
            ~x if x.dtype == BOOL else bitwise.bitwise_xor(x, cast(-1, x.dtype))
        ),
    }
)


def _sharing_ties(extreme: Callable[..., Value], x: Value, y: Value) -> Value:
    """At a tie, each operand takes half of the gradient."""
    first, second = extreme(x, y), extreme(y, x)
    if not is_float(x.dtype):
        return first
    return where(isfinite(first), first - (first - second) * 0.5, first)


def _scaled(x: Value, factor: Any) -> Value:
    return x if not isinstance(factor, Value) and factor == 1 else x * cast(factor, x.dtype)


@rule("add", BOTH)
def add(x: Value, y: Value, alpha: Any = 1) -> Value:
    return x | (y & cast(alpha, BOOL)) if x.dtype == BOOL else x + _scaled(y, alpha)


@rule("sub", BOTH)
def subtract(x: Value, y: Value, alpha: Any = 1) -> Value:
    return x - _scaled(y, alpha)


@rule("rsub", BOTH)
def subtract_from(x: Value, y: Value, alpha: Any = 1) -> Value:
    return y - _scaled(x, alpha)


@rule("div", BOTH)
def divide(x: Value, y: Value, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return x // y
    quotient = arithmetic.divide(x, y)
    return truncated(quotient) if rounding_mode else quotient


@rule("pow", BOTH)
def power(x: Value, y: Value) -> Value:
    return x**2 if y.array is not None and y.array == 2 else x**y


@rule("where.self where.ScalarSelf where.ScalarOther where.Scalar")
def select(condition: Value, x: Any, y: Any, *, dtype: DType) -> Value:
    return where(condition, cast(x, dtype), cast(y, dtype))


@rule("masked_fill")
def masked_fill(x: Value, mask: Value, value: Any) -> Value:
    return where(mask, cast(value, x.dtype), x)


@rule("clamp clip", ALL)
def clamp(x: Value, low: Value | None, high: Value | None) -> Value:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


@rule("hardtanh", ALL)
def hardtanh(x: Value, low: Value | float, high: Value | float) -> Value:
    return where(x <= low, low, where(x >= high, high, x))


@rule("hardsigmoid", FIRST)
def hardsigmoid(x: Value) -> Value:
    return hardtanh(x + 3, 0, 6) / 6


add_rules(
    {
        "relu6": lambda x: hardtanh(x, 0, 6),
        "hardswish": lambda x: x * hardsigmoid(x),
        "leaky_relu": lambda x, slope: where(x > 0, x, x * slope),
    },
    FIRST,
)


@rule("elu", FIRST)
def elu(x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    curve = exponential.expm1(_scaled(x, input_scale))
    return where(x > 0, _scaled(x, scale), _scaled(curve, alpha * scale))


@rule("softplus", FIRST)
def soft_plus(x: Value, beta: float, threshold: float) -> Value:
    scaled = _scaled(x, beta)
    return where(scaled > threshold, x, softplus(scaled) / beta)


@rule("gelu", FIRST)
def gelu(x: Value, *, approximate: str) -> Value:
    return precise_gelu(x) if approximate == "tanh" else x * (erf(x * math.sqrt(0.5)) + 1) * 0.5
