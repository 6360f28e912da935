"""Limits on a tensor's values, or on its norm."""

import math

from opwire.composites.activation import sigmoid
from opwire.composites.clipping import clip, clip_by_average_norm, clip_by_norm
from opwire.composites.numbers import as_element
from opwire.core.errors import mismatch
from opwire.ir import Definition, Value, elementwise
from opwire.ir.params import Floats, Scalar
from opwire.ir.rules import check_ascending
from opwire.ops.api import OpType, declare, gradient_op
from opwire.primitives.comparison import where
from opwire.primitives.rounding import floor

_STABLE_UP_TO = 3.79297773665  # ND4J's constant.


@elementwise(example={"args": {"k": 2}, "tensors": [[-5, 1, 5]]})
def stabilize(x: Floats, k: Scalar) -> Value:
    """x, clipped so that k times it lies within 3.79297773665 of 0."""
    bound = _STABLE_UP_TO / abs(_not_nan("k", k)) if k else math.inf
    return clip(x, -bound, bound)


@elementwise(example={"args": {"max": 1}, "tensors": [[-5, 1, 5]]})
def maxout(x: Floats, max: Scalar) -> Value:
    """The larger of x and a number."""
    return clip(x, _not_nan("max", max), math.inf)


def _not_nan(name: str, number: float) -> float:
    if math.isnan(number):
        raise mismatch("a number", number).within(name)
    return number


@elementwise(example={"args": {"min": 2, "max": 4}, "tensors": [[0.5, 1, 2.5]]})
def setrange(x: Floats, *, min: Scalar = 0, max: Scalar = 1) -> Value:
    """x where it lies from min to max, and floor(x (max - min)) + min elsewhere.

    For the range from 0 to 1, x goes through Sigmoid before that floor. For any other, the result
    can lie outside the range: ClipByValue is the op that keeps it inside.
    """
    check_ascending(min=min, max=max)
    low, high, width = (as_element("min and max", n, x.dtype) for n in (min, max, max - min))
    scaled = sigmoid(x) if (min, max) == (0, 1) else x * width
    return where((x >= low) & (x <= high), x, floor(scaled) + low)


def _declare_with_gradient(class_name: str, forward: Definition) -> None:
    doc = f"Gradient of {class_name}, given its output's, `eps`."
    example = {"args": {"clip_value": 1}, "tensors": [[3, 4], [1, 0]]}
    backward = gradient_op(forward, "x eps", doc, example=example)
    differs = "ND4J's formula is not the derivative; this one agrees with finite differences."
    declare(class_name, forward, also_named={"clip_value": "clip_norm"})
    declare(f"{class_name}Bp", backward, differs=differs, also_named={"clip_value": "clip_norm"})


declare(
    "ClipByValue",
    clip,
    aliases="ClipByValue",
    tensorflow="ClipByValue",
    onnx="Clip",
    differs="An element on a bound keeps its gradient, so that one which starts there can leave.",
)
declare("Stabilize", stabilize, OpType.TRANSFORM_STRICT, 19)
declare(
    "MaxOut",
    maxout,
    OpType.TRANSFORM_STRICT,
    differs="ND4J has the class but cannot run it, so the meaning is taken from its arguments.",
)
declare("SetRange", setrange, OpType.TRANSFORM_STRICT, 25)
_declare_with_gradient("ClipByNorm", clip_by_norm)
_declare_with_gradient("ClipByAvgNorm", clip_by_average_norm)
