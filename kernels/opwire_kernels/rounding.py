"""Casts that round once. NumPy and CuPy reach bfloat16 through float32, and so round twice."""

from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.layout import cached_blocks
from opwire_kernels.table import Array, Namespace

_HALFWAY = 0x8000
"""The low bits of a float32 that lies halfway between two bfloat16 values."""


def rounds_twice(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Whether a plain `astype` would round twice. NumPy gives bfloat16 the kind "V"."""
    return wanted.kind == "V" and given.itemsize >= 4 and given != np.float32


def narrowed(xp: Namespace, x: Array, dtype: np.dtype[Any]) -> Array:
    """x cast to the dtype, with one rounding.

    A value that float32 rounds onto a bfloat16 tie is first moved off it, towards the exact value.
    """
    if not rounds_twice(x.dtype, dtype):
        return x.astype(dtype)
    flat, out = xp.asarray(x).reshape(-1), xp.empty(x.size, dtype)
    for start in (starts := cached_blocks(x.size)):
        checkpoint()
        block = flat[start : start + starts.step]
        near = block.astype(xp.float32)
        bits = near.view(xp.uint32)
        is_exact = x.dtype.kind != "f" and xp.abs(near).max() < 2**24
        if not is_exact and (ties := xp.flatnonzero(bits.astype(xp.uint16) == _HALFWAY)).size:
            exact, rounded = xp.abs(block[ties]), xp.abs(near[ties].astype(x.dtype))
            bits[ties] += exact > rounded
            bits[ties] -= exact < rounded
        out[start : start + starts.step] = near
    return out.reshape(x.shape)


def is_plain_rsub(x: Array, *, num: int | float) -> bool:
    """Whether `num - x` is of integers, or of full-width floats and a number that float64 holds."""
    return x.dtype.kind in "iu" or (x.dtype.itemsize > 2 and (num != num or float(num) == num))
