"""Rules for ONNX's elementwise ops."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import ml_dtypes
import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, FLOAT64, DType, is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.numerics import widened, wrapped
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import RULES, choice, rule
from opwire.importers.shapes import as_arg
from opwire.ops.api.op import Op

RULES |= {
    "Abs": ops.Abs,
    "Acos": ops.ACos,
    "Acosh": ops.ACosh,
    "Add": ops.AddOp,
    "And": ops.LogicalAnd,
    "Asin": ops.ASin,
    "Asinh": ops.ASinh,
    "Atan": ops.ATan,
    "Atanh": ops.ATanh,
    "BitwiseAnd": ops.BitwiseAnd,
    "BitwiseNot": ops.ToggleBits,
    "BitwiseOr": ops.BitwiseOr,
    "BitwiseXor": ops.BitwiseXor,
    "Ceil": ops.Ceil,
    "Cos": ops.Cos,
    "Cosh": ops.Cosh,
    "Div": ops.DivOp,
    "Elu": ops.ELU,
    "Equal": ops.EqualTo,
    "Exp": ops.Exp,
    "Expm1": ops.Expm1,
    "Floor": ops.Floor,
    "Greater": ops.GreaterThan,
    "GreaterOrEqual": ops.GreaterThanOrEqual,
    "IsNaN": ops.IsNaN,
    "LeakyRelu": ops.LeakyReLU,
    "Less": ops.LessThan,
    "LessOrEqual": ops.LessThanOrEqual,
    "Log1p": ops.Log1p,
    "Mish": ops.Mish,
    "Mul": ops.MulOp,
    "Neg": ops.Negative,
    "Not": ops.LogicalNot,
    "Or": ops.LogicalOr,
    "Reciprocal": ops.Reciprocal,
    "Relu": ops.RectifiedLinear,
    "Round": ops.Rint,
    "Sigmoid": ops.Sigmoid,
    "Sign": ops.Sign,
    "Sin": ops.Sin,
    "Sinh": ops.Sinh,
    "Softplus": ops.SoftPlus,
    "Softsign": ops.SoftSign,
    "Sqrt": ops.Sqrt,
    "Tan": ops.Tan,
    "Tanh": ops.Tanh,
    "Where": ops.Select,
    "Xor": ops.LogicalXor,
    "Erf": lambda x: ops.Erf(x).result.astype(x.dtype),
    "Identity": lambda x: x,
    "Mod": lambda x, y, fmod: (ops.FModOp if fmod else ops.FloorModOp)(x, y),
    # The other attributes are about dtypes of 8 bits and under, which opwire lacks.
    "Cast": lambda x, to, **_: x.astype(dtype_of(to)),
    "BitCast": lambda x, to: ops.BitCast(x, dtype_of(to)),
}


def _pairwise_over(pairwise: Callable[[Variable, Variable], Op], *terms: Variable) -> Variable:
    return reduce(lambda x, y: pairwise(x, y).result, terms)


RULES |= {"Max": partial(_pairwise_over, ops.Maximum), "Min": partial(_pairwise_over, ops.Minimum)}


@rule("Constant")
def constant_(**given: Any) -> RuleResult:
    for name, dtype in [("value", None), ("value_float", "float32"), ("value_int", "int64")]:
        for value in (given.get(name), given.get(f"{name}s")):
            if value is not None:
                return np.asarray(value, dtype)
    raise UnsupportedError("text, or a sparse tensor")


@rule("Log")
def log(x: Variable) -> RuleResult:
    """log(sum(exp(x))) becomes one op, which neither overflows nor loses small terms."""
    total = x.op
    if isinstance(total, ops.Sum) and isinstance(term := getattr(total.x, "op", None), ops.Exp):
        return ops.LogSumExp(term.x, **total.args)
    return ops.Log(x)


@rule("Sum")
def total(*terms: Variable) -> RuleResult:
    return ops.MergeAddOp(terms) if len(terms) > 2 else _pairwise_over(ops.AddOp, *terms)


@rule("Mean")
def mean(*terms: Variable) -> RuleResult:
    return ops.MergeAvg(terms)


@rule("Celu")
def celu(x: Variable, *, alpha: float) -> RuleResult:
    if alpha == 1:
        return ops.ELU(x)
    wide = widened(x)
    curve = ops.Expm1(ops.Minimum(wide, 0).result / alpha).result * alpha
    return (ops.RectifiedLinear(wide).result + curve).astype(x.dtype)


@rule("Shrink")
def shrink(x: Variable, *, bias: float, lambd: float) -> RuleResult:
    """For integers, ONNX's own function would truncate and wrap both attributes."""
    if is_float(x.dtype):
        wide = widened(x)
        is_low, is_high, raised, lowered = wide < -lambd, wide > lambd, wide + bias, wide - bias
    elif math.isfinite(bias) and math.isfinite(lambd):
        is_low, is_high = _is_below(x, -lambd), ~_is_below(x, math.floor(lambd) + 1)
        raised, lowered = _add_saturating(x, bias), _add_saturating(x, -bias)
    else:
        raise UnsupportedError("integers, with an attribute that is not finite")
    return ops.Select(is_low, raised, ops.Select(is_high, lowered, 0).result).result.astype(x.dtype)


def _is_below(x: Variable, number: float) -> Variable:
    """x < number for integers x, exactly, even if their dtype cannot hold the number."""
    limits, least = np.iinfo(x.dtype), math.ceil(number)
    return x <= limits.max if least > limits.max else x < max(least, limits.min)


def _add_saturating(x: Variable, amount: float) -> Variable:
    """The exact x + amount for integers x, truncated and saturated as in a cast."""
    limits, whole = np.iinfo(x.dtype), math.floor(amount)
    low, high = max(limits.min, limits.min - whole), min(limits.max, limits.max - whole)
    if low > high:
        return ops.FillAs(x, limits.max if whole > 0 else limits.min).result
    floor = ops.ClipByValue(x, low, high).result + wrapped(whole, x.dtype)
    return floor + ((floor < 0) & (x >= low)) if amount % 1 else floor


@rule("Sub")
def subtract(x: Variable, y: Variable) -> RuleResult:
    """E[v^2] - E[v]^2 becomes a variance op, since it loses digits if the mean is large."""
    first, second = getattr(_base_of_square(y), "op", None), x.op
    if isinstance(first, ops.Mean) and isinstance(second, ops.Mean):
        is_known = not any(isinstance(op.axis, Variable) for op in (first, second))
        if is_known and first.args == second.args and _base_of_square(second.x) is first.x:
            return ops.ReduceVariance(first.x, **first.args)
    return ops.SubOp(x, y)


def _base_of_square(square: Any) -> Any:
    """v, if `square` is computed as v * v or v ** 2. Otherwise None."""
    op = square.op
    is_square = isinstance(op, ops.Square) or (isinstance(op, ops.MulOp) and op.x is op.y)
    return op.x if is_square else None


@rule("Pow")
def power(x: Variable, y: Variable) -> RuleResult:
    """The result has the base's dtype, whatever the exponent's."""
    if not y.shape and isinstance(as_arg(y), np.ndarray) and as_arg(y) == 2:
        return ops.Square(x)
    if is_float(x.dtype):
        is_exact = is_float(y.dtype) or _represents(x.dtype, y)
        return (x**y if is_exact else _integer_power(x.astype(FLOAT64), y)).astype(x.dtype)
    if not is_float(y.dtype):  # In 64 bits, which wrap as the narrower dtype would.
        return (x.astype(wide := np.dtype(f"{y.dtype.kind}8")) ** y.astype(wide)).astype(x.dtype)
    rough = x.astype(FLOAT64) ** y
    if x.dtype.itemsize < 8:
        return rough.astype(x.dtype)
    is_whole = (y >= 0) & (y == ops.Floor(y).result) & (abs(rough) < 2.0**63) & (abs(rough) > 1)
    exact = x ** ops.Select(is_whole, y, 0).result.astype(x.dtype)
    return ops.Select(is_whole, exact, rough.astype(x.dtype))


def _represents(dtype: DType, integers: Variable) -> bool:
    """Whether the float dtype is sure to represent each of the integers exactly."""
    values, limits = as_arg(integers), np.iinfo(integers.dtype)
    ends = (
        (values.min(initial=0), values.max(initial=0))
        if isinstance(values, np.ndarray)
        else (limits.min, limits.max)
    )
    digits: int = ml_dtypes.finfo(dtype).nmant + 1  # type: ignore[no-untyped-call]
    return max(-int(ends[0]), int(ends[1])) <= 1 << digits


def _integer_power(x: Variable, y: Variable) -> Variable:
    """x ** y for integers y. Floats past 2^53 are all even, so an odd y is split in two."""
    if _represents(FLOAT64, y):
        return x**y
    odd = ops.FModOp(y, 2).result
    return x ** (y - odd) * x**odd


@rule("Clip")
def clip(x: Variable, low: Any = None, high: Any = None) -> RuleResult:
    """A missing bound is the dtype's finite limit, so an infinity is still clipped."""
    limits = (ml_dtypes.finfo if is_float(x.dtype) else np.iinfo)(x.dtype)
    low = np.array(limits.min, x.dtype) if low is None else as_arg(low)
    high = np.array(limits.max, x.dtype) if high is None else as_arg(high)
    are_known = all(isinstance(bound, np.ndarray) and bound.size == 1 for bound in (low, high))
    if are_known and low <= high:
        return ops.ClipByValue(x, low.item(), high.item())
    return ops.Minimum(ops.Maximum(x, low).result, high)


@rule("IsInf")
def is_inf(x: Variable, *, detect_negative: int, detect_positive: int) -> RuleResult:
    if detect_negative and detect_positive:
        return ops.IsInf(x)
    if detect_negative or detect_positive:
        return ops.EqualTo(x, np.inf if detect_positive else -np.inf)
    return ops.ZerosAs(x, dtype=BOOL)


@rule("BitShift")
def bit_shift(x: Variable, y: Variable, *, direction: str) -> RuleResult:
    shift: Callable[..., Op] = choice(
        "direction", direction, LEFT=ops.ShiftBits, RIGHT=ops.RShiftBits
    )
    return shift(x, y)
