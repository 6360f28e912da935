# mypy: ignore-errors
# ruff: noqa
"""Floats, rounded to the values that a few bits could stand for."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    AlsoNamed,
    AlsoTensor,
    ArgList,
    BArg,
    Count,
    Flag,
    Floats,
    IArg,
    Lists,
    Scalar,
    TArg,
)
from opwire.ir.rules import check_ascending, check_ndim, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.scaling import Unscale


class FakeQuant(Expansion):
    x: Floats
    _: KW_ONLY
    num_bits: IArg[Count] = 8
    narrow: Annotated[BArg[Flag], AlsoNamed("narrow_range")] = False

    def _quantized(self, x: Variable, low: Variable, high: Variable) -> Variable:
        """The steps are ND4J's and TensorFlow's, so that values near a half round as theirs do."""
        if not isinstance(self.num_bits, int) or not 2 <= self.num_bits <= 16:
            raise mismatch("2 to 16", self.num_bits).within("num_bits")
        first, last = int(self.narrow), 2**self.num_bits - 1
        scale = _scale_for(high - low)
        x, low, high = (Unscale(v, scale).result for v in (x, low, high))
        step = where(low < high, high - low, math.nan) / (last - first)
        zero = ops.Round(ops.ClipByValue(first - low / step, first, last).result).result
        low, high = (first - zero) * step, (last - zero) * step
        clipped = ops.Minimum(ops.Maximum(x, low).result, high).result
        level = ops.Floor((clipped - low) / step + 0.5).result
        return Unscale(level * step + low, 1 / scale).result


def _scale_for(width: Variable) -> Variable:
    """A power of two, in units of which neither the width overflows nor its steps underflow."""
    limits, one = np.finfo(width.dtype), np.ones((), width.dtype)
    scale = where(width < float(limits.tiny) * 2**16, one * 2.0**-40, one)
    return where(width > float(limits.max) / 2, 4, scale)


class FakeQuantWithMinMaxVars(FakeQuant, name="fake_quant_with_min_max_vars"):
    """x, rounded to the nearest of 2^num_bits even levels from about min to max.

    The levels shift so that 0 is one of them, and `narrow` makes them one fewer. Unless min is
    below max, the result is NaN. The gradient in x is the true one, 0. To train through it, write
    `x + ops.StopGradient(quantized - x).result`.
    """

    min: Floats
    max: Floats

    tensorflow_names = ("FakeQuantWithMinMaxVars",)
    differs = "min and max have gradients, since the levels move with them."
    example = {"args": {"num_bits": 2}, "tensors": [[-1, 0.4, 1.6, 5], 0, 3]}

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """min and max may come in tArgs."""
        bounds = zip(("min", "max"), lists.get(ArgList.T_ARGS, ()), strict=False)
        return super().read_lists(lists) | dict(bounds)

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        return ["x"] if count == 1 and "max" in args else super().tensor_fields(count, args)

    def expand(self, x: Variable, low: Variable, high: Variable) -> Results:
        return self._quantized(x, _one_value("min", low), _one_value("max", high))


class FakeQuantWithMinMaxArgs(FakeQuant, name="fake_quant_with_min_max_args"):
    """FakeQuantWithMinMaxVars, with min and max as args."""

    min: Annotated[TArg[Scalar], AlsoTensor(1)]
    max: Annotated[TArg[Scalar], AlsoTensor(2)]

    tensorflow_names = ("FakeQuantWithMinMaxArgs",)
    example = {"args": {"min": 0, "max": 3, "num_bits": 2}, "tensors": [[-1, 0.4, 1.6, 5]]}

    def expand(self, x: Variable) -> Results:
        check_ascending(min=self.min, max=self.max)
        low, high = (
            bound.astype(x.dtype) if isinstance(bound, Variable) else bound
            for bound in (self.min, self.max)
        )
        return FakeQuantWithMinMaxVars(
            x, low, high, num_bits=self.num_bits, narrow=self.narrow
        ).result


class FakeQuantWithMinMaxVarsPerChannel(FakeQuant, name="fake_quant_with_min_max_vars_per_channel"):
    """FakeQuantWithMinMaxVars, with a min and a max for each place along the last axis."""

    min: Floats
    max: Floats

    aliases = ("fake_quant_with_min_max_args_per_channel",)
    tensorflow_names = ("FakeQuantWithMinMaxVarsPerChannel",)
    differs = FakeQuantWithMinMaxVars.differs
    example = {"args": {"num_bits": 2}, "tensors": [[[0.4, 0.4], [1.6, 1.6]], [0, 0], [3, 1.5]]}

    def expand(self, x: Variable, low: Variable, high: Variable) -> Results:
        check_ndim("x", x, 1)
        for name, bound in ("min", low), ("max", high):
            match_shape(name, bound, x.shape[-1:], "x's last axis")
        return self._quantized(x, low, high)


def _one_value(name: str, bound: Variable) -> Variable:
    if set(bound.shape) - {1, None}:
        raise InvalidArgumentError(f"{name}: expected one value, got shape {list(bound.shape)}")
    return bound.reshape(()) if bound.shape else bound
