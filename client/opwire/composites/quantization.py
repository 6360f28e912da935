"""Floats rounded to the values that a few bits could stand for, and products of such bits."""

import math

import numpy as np

from opwire.composites.clipping import clip
from opwire.core.dtypes import FLOAT64, INT64
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Count, Dynamic, Flag, Floats, Indices, Scalar
from opwire.ir.rules import check_ascending, check_broadcasts, check_ndim, match_shape
from opwire.primitives.arithmetic import clamp
from opwire.primitives.comparison import where
from opwire.primitives.rounding import floor, round_half_away
from opwire.primitives.scaling import unscale

_X = [-1, 0.4, 1.6, 5]


@composite(
    name="fake_quant_with_min_max_vars", example={"args": {"num_bits": 2}, "tensors": [_X, 0, 3]}
)
def fake_quant(
    x: Floats, min: Floats, max: Floats, *, num_bits: Count = 8, narrow: Flag = False
) -> Value:
    """x, rounded to the nearest of 2^num_bits even levels from about min to max.

    The levels shift so that 0 is one of them, and `narrow` makes them one fewer. Unless min is
    below max, the result is NaN. The gradient in x is the true one, 0. To train through it, write
    `x + ops.StopGradient(quantized - x).result`.
    """
    return _quantized(x, _one_value("min", min), _one_value("max", max), num_bits, narrow)


@composite(
    name="fake_quant_with_min_max_args",
    example={"args": {"min": 0, "max": 3, "num_bits": 2}, "tensors": [_X]},
)
def fake_quant_by_attrs(
    x: Floats,
    min: Dynamic[Scalar],
    max: Dynamic[Scalar],
    *,
    num_bits: Count = 8,
    narrow: Flag = False,
) -> Value:
    """FakeQuantWithMinMaxVars, with min and max as args."""
    check_ascending(min=min, max=max)
    low, high = (n.astype(x.dtype) if isinstance(n, Value) else n for n in (min, max))
    return fake_quant(x, low, high, num_bits=num_bits, narrow=narrow)


@composite(
    name="fake_quant_with_min_max_vars_per_channel",
    example={"args": {"num_bits": 2}, "tensors": [[[0.4, 0.4], [1.6, 1.6]], [0, 0], [3, 1.5]]},
)
def fake_quant_per_channel(
    x: Floats, min: Floats, max: Floats, *, num_bits: Count = 8, narrow: Flag = False
) -> Value:
    """FakeQuantWithMinMaxVars, with a min and a max for each place along the last axis."""
    check_ndim("x", x, 1)
    for name, bound in ("min", min), ("max", max):
        match_shape(name, bound, x.shape[-1:], "x's last axis")
    return _quantized(x, min, max, num_bits, narrow)


def _quantized(x: Value, low: Value, high: Value, num_bits: int, narrow: bool) -> Value:
    """The steps are ND4J's and TensorFlow's, so that values near a half round as theirs do."""
    if not 2 <= num_bits <= 16:
        raise mismatch("2 to 16", num_bits).within("num_bits")
    first, last, scale = int(narrow), 2**num_bits - 1, _scale_for(high - low)
    x, low, high = (unscale(v, scale) for v in (x, low, high))
    step = where(low < high, high - low, math.nan) / (last - first)
    zero = round_half_away(clip(first - low / step, first, last))
    low, high = (first - zero) * step, (last - zero) * step
    level = floor((clamp(x, low, high) - low) / step + 0.5)
    return unscale(level * step + low, 1 / scale)


def _scale_for(width: Value) -> Value:
    """A power of two, in units of which neither the width overflows nor its steps underflow."""
    limits, one = np.finfo(width.dtype), np.ones((), width.dtype)
    scale = where(width < float(limits.tiny) * 2**16, one * 2.0**-40, one)
    return where(width > float(limits.max) / 2, 4, scale)


def _one_value(name: str, bound: Value) -> Value:
    if any(n not in (1, None) for n in bound.shape):
        raise InvalidArgumentError(f"{name}: expected one value, got shape {list(bound.shape)}")
    return bound.reshape(()) if bound.shape else bound


@composite(example={"tensors": [[[1, 2]], [[3], [4]], 1, 0]})
def matmul_integer(x: Indices, y: Indices, x_zero: Indices, y_zero: Indices) -> Value:
    """(x - x_zero) @ (y - y_zero) in int32, exactly, for quantized matrices.

    A zero point is one number, or one for each row of x or column of y. On the CPU, operands of 8
    bits use its integer dot instructions.
    """
    inputs = {"x": x, "y": y, "x_zero": x_zero, "y_zero": y_zero}
    for name, given in inputs.items():
        if given.dtype.kind not in "iu":
            raise mismatch("integers", given).within(name)
    check_ndim("x", x, 1)
    check_ndim("y", y, 1)
    check_broadcasts("x_zero", x_zero.shape, (*x.shape[:-1], 1))
    check_broadcasts("y_zero", y_zero.shape, (*y.shape[:-2], 1, y.shape[-1])[: y.ndim])
    # Sums of products of bytes are exact in float64, where BLAS makes them fast.
    wide = FLOAT64 if all(v.dtype.itemsize == 1 for v in inputs.values()) else np.int32
    x, y, x_zero, y_zero = (v.astype(wide) for v in inputs.values())
    return ((x - x_zero) @ (y - y_zero)).astype(INT64).astype(np.int32)
