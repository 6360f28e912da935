from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from opwire import ops
from opwire.declare.op import Op
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import RULES, choice, rule, widened
from opwire.importers.sizes import arg, constant
from opwire.tensors.dtypes import BOOL, FLOAT64, is_float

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
    "Celu": lambda x, alpha: alpha * ops.ELU(x / alpha).result,
}


def _folded(pairwise: Callable[[Variable, Variable], Op], *terms: Variable) -> Variable:
    return reduce(lambda x, y: pairwise(x, y).result, terms)


RULES |= {
    name: partial(_folded, pairwise)
    for name, pairwise in {"Sum": ops.AddOp, "Max": ops.Maximum, "Min": ops.Minimum}.items()
}


@rule("Constant")
def literal(**given: Any) -> Built:
    for name, dtype in [("value", None), ("value_float", "float32"), ("value_int", "int64")]:
        for value in (given.get(name), given.get(f"{name}s")):
            if value is not None:
                return np.asarray(value, dtype)
    raise UnsupportedError("text, or a sparse tensor")


@rule("Log")
def log(x: Variable) -> Built:
    """Of a sum of exponentials, in one step that neither overflows nor loses small terms."""
    if isinstance(total := x.op, ops.Sum) and isinstance(
        term := getattr(total.x, "op", None), ops.Exp
    ):
        return ops.LogSumExp(term.x, **total.args)
    return ops.Log(x)


@rule("Mean")
def mean(*terms: Variable) -> Built:
    return (_folded(ops.AddOp, *map(widened, terms)) / len(terms)).astype(terms[0].dtype)


@rule("Sub")
def subtract(x: Variable, y: Variable) -> Built:
    """ONNX's functions spell a variance as E[v^2] - E[v]^2, which cancels if the mean is large."""
    first, second = getattr(_squared(y), "op", None), x.op
    if isinstance(first, ops.Mean) and isinstance(second, ops.Mean):
        is_known = not any(isinstance(op.axis, Variable) for op in (first, second))
        if is_known and first.args == second.args and _squared(second.x) is first.x:
            return ops.ReduceVariance(first.x, **first.args)
    return ops.SubOp(x, y)


def _squared(square: Any) -> Any:
    """What was multiplied by itself, if anything."""
    op = square.op
    is_square = isinstance(op, ops.Square) or (isinstance(op, ops.MulOp) and op.x is op.y)
    return op.x if is_square else None


@rule("Pow")
def power(x: Variable, y: Variable) -> Built:
    """The result has the base's dtype, whatever the exponent's."""
    if not y.shape and isinstance(arg(y), np.ndarray) and arg(y) == 2:
        return ops.Square(x)
    if is_float(x.dtype) or is_float(y.dtype):
        wide = x if is_float(x.dtype) else x.astype(FLOAT64)
        return ops.Pow(wide, y).result.astype(x.dtype)
    return ops.Pow(x, y.astype(x.dtype))


@rule("Clip")
def clip(x: Variable, low: Variable | None = None, high: Variable | None = None) -> Built:
    x = x if low is None else ops.Maximum(x, low).result
    return x if high is None else ops.Minimum(x, high).result


@rule("IsInf")
def is_inf(x: Variable, *, detect_negative: int, detect_positive: int) -> Built:
    if detect_negative and detect_positive:
        return ops.IsInf(x)
    if detect_negative or detect_positive:
        return ops.EqualTo(x, np.inf if detect_positive else -np.inf)
    return ops.ZerosAs(x, dtype=BOOL)


@rule("BitShift")
def bit_shift(x: Variable, y: Variable, *, direction: str) -> Built:
    shift: type[ops.ShiftBits] = choice(
        "direction", direction, LEFT=ops.ShiftBits, RIGHT=ops.RShiftBits
    )
    return shift(x, y)


@rule("Dropout")
def dropout(
    x: Variable, _ratio: Variable | None = None, training: Variable | None = None, **_: Any
) -> Built:
    if training is not None and np.any(constant("training_mode", training)):
        raise UnsupportedError("training mode, which is random")
    return x, ops.OnesLike(x, dtype=BOOL)
