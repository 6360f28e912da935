# mypy: ignore-errors
# ruff: noqa
"""Limits on a tensor's values, or on its norm."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.errors import mismatch
from opwire.core.spec import Array, Spec, spec_like
from opwire.legacy._adapter import Backward, Expansion, Results
from opwire.legacy._families import FloatUnary, Unary
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    Axes,
    Floats,
    IArg,
    Many,
    Number,
    OptionalNumber,
    Role,
    Scalar,
    TArg,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ops.api.op_type import OpType
from opwire.ir.signature import check_count
from opwire.ir.rules import check_ascending, check_not_negative, check_scalar
from opwire.autodiff.masked import within
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.create import element
from opwire.legacy.reduce import reduced_count
from opwire.legacy.scaling import ScaledNorm, product, scaled_norm

_STABLE_UP_TO = 3.79297773665
"""ND4J's constant."""


class ClipByValue(Unary, name="clipbyvalue"):
    """x, held between two bounds."""

    clip_value_min: Annotated[TArg[Scalar], AlsoTensor(1)]
    clip_value_max: Annotated[TArg[Scalar], AlsoTensor(2)]

    aliases = tensorflow_names = ("ClipByValue",)
    onnx_names = ("Clip",)
    differs = "An element on a bound keeps its gradient, so that one which starts there can leave."
    example = {"args": {"clip_value_min": -1, "clip_value_max": 1}, "tensors": [[-2, 0.5, 3]]}

    def infer(self) -> Spec:
        check_ascending(**self.args)
        for name, bound in self.args.items():
            if isinstance(bound, int | float):
                check_scalar(name, bound, self.x.dtype)
        return spec_like(self.x)

    def kernel_args(self) -> dict[str, Any]:
        return {name: element(name, bound, self.x.dtype) for name, bound in self.args.items()}

    def vjp(self, g: Variable) -> Grads:
        (x,) = self.operands
        return [within(self.result == x, g).unless_nan(x)]


class ClipStraightThrough(ClipByValue, name="clip_straight_through"):
    """ClipByValue, with the gradient of x itself: for values that only rounding put outside."""

    differs = ""

    def vjp(self, g: Variable) -> Grads:
        return [g]


class Stabilize(Expansion, FloatUnary, name="stabilize"):
    """x, clipped so that k times it lies within 3.79297773665 of 0."""

    k: TArg[Number]

    op_type, op_num = OpType.TRANSFORM_STRICT, 19
    example = {"args": {"k": 2}, "tensors": [[-5, 1, 5]]}

    def expand(self, x: Variable) -> Results:
        _check_not_nan("k", self.k)
        bound = _STABLE_UP_TO / abs(self.k) if self.k else math.inf
        return ClipByValue(x, -bound, bound).result


class MaxOut(Expansion, FloatUnary, name="maxout"):
    """The larger of x and a number."""

    max: TArg[Number]

    op_type = OpType.TRANSFORM_STRICT
    differs = "ND4J has the class but cannot run it, so the meaning is taken from its arguments."
    example = {"args": {"max": 1}, "tensors": [[-5, 1, 5]]}

    def expand(self, x: Variable) -> Results:
        _check_not_nan("max", self.max)
        return ClipByValue(x, self.max, math.inf).result


class SetRange(Expansion, FloatUnary, name="setrange"):
    """x where it lies from min to max, and floor(x (max - min)) + min elsewhere.

    For the range from 0 to 1, x goes through Sigmoid before that floor. For any other, the result
    can lie outside the range: ClipByValue is the op that keeps it inside.
    """

    _: KW_ONLY
    min: TArg[OptionalNumber] = 0
    max: TArg[OptionalNumber] = 1

    op_type, op_num = OpType.TRANSFORM_STRICT, 25
    example = {"args": {"min": 2, "max": 4}, "tensors": [[0.5, 1, 2.5]]}

    def expand(self, x: Variable) -> Results:
        check_ascending(**self.args)
        is_unit = (self.min, self.max) == (0, 1)
        low, high, width = (_like(x, n) for n in (self.min, self.max, self.max - self.min))
        scaled = ops.Sigmoid(x).result if is_unit else x * width
        return where((x >= low) & (x <= high), x, ops.Floor(scaled).result + low)


class NormLimit(Op):
    """With no axis, the norm is the whole tensor's."""

    clip_value: Annotated[TArg[Number], AlsoNamed("clip_norm")]
    _: KW_ONLY
    axis: IArg[Axes] = ()


class ClipByNorm(Expansion, NormLimit, FloatUnary, name="clipbynorm"):
    """x, scaled down wherever its Euclidean norm along the axes is over clip_value."""

    example = {"args": {"clip_value": 1}, "tensors": [[3, 4]]}

    def expand(self, x: Variable) -> Results:
        norm, scale = scaled_norm(x, self.axis)
        return _shrunk([x], norm, scale, "clip_value", self.clip_value)


class ClipByAvgNorm(Expansion, NormLimit, FloatUnary, name="clipbyavgnorm"):
    """Like ClipByNorm, but each norm is first divided by the number of elements in it."""

    example = {"args": {"clip_value": 1}, "tensors": [[3, 4]]}

    def expand(self, x: Variable) -> Results:
        norm, scale = scaled_norm(x, self.axis)
        average = norm / reduced_count(x, self.axis)
        return _shrunk([x], average, scale, "clip_value", self.clip_value)


class ClipGradient(FloatUnary):
    eps: Floats

    differs = "ND4J's formula is not the derivative; this one agrees with finite differences."
    example = {"args": {"clip_value": 1}, "tensors": [[3, 4], [1, 0]]}


class ClipByNormBp(Backward, NormLimit, ClipGradient, name="clipbynorm_bp"):
    """Gradient of ClipByNorm, given its output's, `eps`."""

    forward = ClipByNorm


class ClipByAvgNormBp(Backward, NormLimit, ClipGradient, name="clipbyavgnorm_bp"):
    """Gradient of ClipByAvgNorm, given its output's, `eps`."""

    forward = ClipByAvgNorm


class ClipByGlobalNorm(Expansion, name="clip_by_global_norm"):
    """The arrays, scaled alike so that their joint norm is at most clip_norm; then that norm.

    The last output is the norm from before the scaling.
    """

    arrays: Annotated[Many, Role.FLOATS]
    clip_norm: TArg[Number]

    example = {"args": {"clip_norm": 1}, "tensors": [[3, 4], [12]]}

    def expand(self, arrays: Sequence[Variable]) -> Results:
        check_count("outputs", len(arrays) + 1)
        pairs = [ScaledNorm(x).results for x in arrays]
        norms, scales = (ops.Stack(column).result for column in zip(*pairs, strict=True))
        scale = ops.StopGradient(scales.max()).result
        norm = ops.Norm2(product(norms, scales, over=[scale])).result
        return [*_shrunk(arrays, norm, scale, "clip_norm", self.clip_norm), norm * scale]


def _shrunk(
    arrays: Sequence[Variable], norm: Variable, scale: Variable, name: str, limit: float
) -> list[Variable]:
    """The arrays, scaled so that their norm, `norm * scale`, is at most the limit."""
    check_not_negative(name, limit)
    if limit > float(np.finfo(norm.dtype).max):  # The norm may be past the dtype's range too.
        limit, scale = limit / 2**64, scale / 2.0**64
    most = _like(norm, limit)
    is_within = norm <= most / scale
    top, *bottom = (where(is_within, _like(norm, 1), part) for part in (most, norm, scale))
    return [product(x, top, over=bottom) for x in arrays]


def _like(x: Variable, number: float) -> Array:
    """In x's dtype, where a bound that is out of range is as good as infinite."""
    with np.errstate(over="ignore"):
        return np.array(float(number), x.dtype)


def _check_not_nan(name: str, number: float) -> None:
    if math.isnan(number):
        raise mismatch("a number", number).within(name)
