"""What random ops are made of: a draw is a function of a seed and of an element's position."""

import math
from typing import NamedTuple, Self

import numpy as np

from opwire.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType, float_limits
from opwire.ir import Value, constant
from opwire.ir.params import Dynamic, Ints, Seed
from opwire.ir.rules import is_known
from opwire.primitives.arithmetic import clamp, sign
from opwire.primitives.bitwise import shift_right
from opwire.primitives.creation import arange, requested_shape
from opwire.primitives.exponential import exp, log, log1p, sqrt
from opwire.primitives.random import UINT64, get_seed, philox, sample
from opwire.primitives.reduction import reduce_prod
from opwire.primitives.shape import reshape, reshape_as, size
from opwire.primitives.special import erf
from opwire.primitives.trigonometry import cos

_TRUNCATED_AT = 2
"""In standard deviations."""


def working(dtype: DType) -> DType:
    """The dtype in which numbers of this one are drawn."""
    return FLOAT64 if dtype == FLOAT64 else FLOAT32


class Draws(NamedTuple):
    key: Value
    positions: Value

    @classmethod
    def of_shape(cls, shape: Dynamic[Ints], seed: Seed) -> Self:
        if isinstance(shape, tuple):
            requested_shape(shape)
        count = math.prod(shape) if isinstance(shape, tuple) else reduce_prod(shape.astype(INT64))
        return cls(_key(seed), reshape(arange(0, count, dtype=UINT64), shape))

    @classmethod
    def like(cls, x: Value, seed: Seed) -> Self:
        count = x.size if is_known(x.shape) else size(x)
        return cls(_key(seed), reshape_as(arange(0, count, dtype=UINT64), x))

    def bits(self, high: bool = False) -> Value:
        return philox(self.key, self.positions, np.uint64(0), high)

    def uniform(self, dtype: DType, high: bool = False) -> Value:
        """From 0 up to 1, in the working dtype. `dtype` holds each exactly, so none rounds to 1."""
        digits = float_limits(dtype).nmant + 1
        top = shift_right(self.bits(high), 64 - digits).astype(INT64 if digits > 31 else INT32)
        return top.astype(working(dtype)) * math.ldexp(1, -digits)

    def chance(self, probability: Value | float) -> Value:
        """True with this probability."""
        return self.uniform(FLOAT64) < probability

    def exponential(self, dtype: DType) -> Value:
        """Small uniform numbers keep all 63 bits, so that float32 too has a long tail."""
        top = shift_right(self.bits(), 1).astype(INT64).astype(working(dtype))
        return 0 - log((top + 1) * 2.0**-63)

    def normal(self, dtype: DType) -> Value:
        """By Box and Muller's transform."""
        angle = math.tau * self.uniform(working(dtype), high=True)
        return sqrt(2 * self.exponential(dtype)) * cos(angle)

    def truncated_normal(self, dtype: DType) -> Value:
        """Inverts erf by Newton's method, from Polya's approximation."""
        dtype, half_root = working(dtype), math.sqrt(math.pi) / 2
        target = (2 * self.uniform(dtype) - 1) * math.erf(_TRUNCATED_AT / math.sqrt(2))
        x = sign(target) * half_root * sqrt(-log1p(-target * target))
        for _ in range(4 if dtype == FLOAT64 else 3):
            x = x - (erf(x) - target) * half_root * exp(x * x)
        return clamp(x * math.sqrt(2), -_TRUNCATED_AT, _TRUNCATED_AT)

    def sample(self, distribution: str, *parameters: Value) -> Value:
        """In float64. The parameters must be in range."""
        wide = [x.astype(FLOAT64) for x in parameters]
        return sample(
            self.key, self.positions, [self.bits(), self.bits(high=True), *wide], distribution
        )


def _key(seed: Seed) -> Value:
    if isinstance(seed, Value):
        return (seed.reshape(()) if seed.ndim else seed).astype(UINT64)
    return get_seed().astype(UINT64) if seed is None else constant(seed % 2**64, UINT64)
