"""Rules for TensorFlow's elementwise ops and their gradient ops."""

from collections.abc import Callable
from functools import partial

from opwire import ops
from opwire.core.dtypes import is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.tensorflow.rules.table import RULES, DirectRule, rule
from opwire.ops.api.op import Op

_SELU_SCALE, _SELU_SCALE_ALPHA = 1.0507009873554805, 1.7580993408473768


def _unless_zero(x: Variable, y: Variable, formula: Callable[[Variable], Variable]) -> RuleResult:
    """formula(y), but 0 where x is 0. There y is replaced by 1, which keeps gradients finite."""
    is_zero = x == 0
    return ops.Select(is_zero, 0, formula(ops.Select(is_zero, 1, y).result))


def _shift(shift: Callable[..., Op], x: Variable, y: Variable) -> RuleResult:
    return shift(x, ops.ClipByValue(y, 0, 8 * x.dtype.itemsize - 1).result)


RULES |= {
    "Const": lambda *, value: value,
    "Cast": lambda x: x,  # `Node.build` casts every output to its declared dtype.
    "CheckNumericsV2": lambda x: ops.CheckNumerics(x),
    "PreventGradient": lambda x: ops.PreventGradient(x, [x]),
    "Bitcast": DirectRule(ops.BitCast, type="data_type"),
    "ClipByValue": lambda x, low, high: ops.Maximum(ops.Minimum(x, high).result, low),
    "FakeQuantWithMinMaxArgs": DirectRule(ops.FakeQuantWithMinMaxArgs, narrow_range="narrow"),
    "FakeQuantWithMinMaxVars": DirectRule(ops.FakeQuantWithMinMaxVars, narrow_range="narrow"),
    "FakeQuantWithMinMaxVarsPerChannel": DirectRule(
        ops.FakeQuantWithMinMaxVarsPerChannel, narrow_range="narrow"
    ),
    # On floats, TensorFlow floors the rounded quotient, so that 1 // 0.1 is 10.
    "FloorDiv": lambda x, y: ops.Floor(x / y) if is_float(x.dtype) else x // y,
    "LeftShift": partial(_shift, ops.ShiftBits),
    "RightShift": partial(_shift, ops.RShiftBits),
    "Softsign": lambda x: x / (1 + abs(x)),  # NaN at the infinities.
    "MulNoNan": lambda x, y: _unless_zero(y, x, lambda x: x * y),
    "Xdivy": lambda x, y: _unless_zero(x, y, lambda y: x / y),
    "Xlog1py": lambda x, y: _unless_zero(x, y, lambda y: x * ops.Log1p(y).result),
    "Xlogy": lambda x, y: _unless_zero(x, y, lambda y: x * ops.Log(y).result),
    # In these gradients x is the op's input, and y its output.
    "EluGrad": lambda g, y: ops.Select(y < 0, g * (y + 1), g),
    "LeakyReluGrad": lambda g, x, *, alpha: ops.Select(x > 0, g, g * alpha),
    "ReciprocalGrad": lambda y, g: _unless_zero(g, y, lambda y: -g * y * y),
    "ReluGrad": lambda g, x: g * (x > 0),
    "Relu6Grad": lambda g, x: g * ((x > 0) & (x < 6)),
    "RsqrtGrad": lambda y, g: _unless_zero(g, y, lambda y: -0.5 * (g * y) * (y * y)),
    "SeluGrad": lambda g, y: g * ops.Select(y >= 0, _SELU_SCALE, y + _SELU_SCALE_ALPHA).result,
    "SigmoidGrad": lambda y, g: g * y * (1 - y),
    "SoftplusGrad": lambda g, x: g / (1 + ops.Exp(-x).result),
    "SoftsignGrad": lambda g, x: g / (1 + abs(x)) ** 2,
    "SqrtGrad": lambda y, g: _unless_zero(g, y, lambda y: 0.5 * g / y),
    "TanhGrad": lambda y, g: g * (1 - y * y),
}


@rule("CopyHost", "DeepCopy", "Identity", "IdentityN", "ReadVariableOp", "Snapshot")
def identity(*inputs: Variable) -> RuleResult:
    """`ReadVariableOp` is among these because a variable's handle is imported as its value."""
    return inputs
