"""Elementwise kernels work on blocks of float64 lanes, whatever the operands' dtype and layout."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np

from opwire_kernels.cpu.compiler import inlined
from opwire_kernels.cpu.views import readable
from opwire_kernels.layout import broadcast_steps
from opwire_kernels.table import Array

LANES = 256
"""Small enough that all of a kernel's blocks stay in the first-level cache."""

Operand: TypeAlias = tuple[Array, Array]
"""An array's flat values, and a (size, step) row for each axis of the walk over them."""


def broadcast(*arrays: Array) -> tuple[tuple[int, ...], list[Operand]]:
    """The arrays' joint shape, and each as an operand of that shape. Nothing is stretched."""
    shape, walks = _walks(tuple([array.shape for array in arrays]))
    return shape, [(readable(array), walk) for array, walk in zip(arrays, walks, strict=True)]


@lru_cache(maxsize=1024)
def _walks(shapes: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], list[Array]]:
    shape = np.broadcast_shapes(*shapes)
    walks = [broadcast_steps(shape, [own]) for own in shapes]
    return shape, [np.column_stack([sizes, steps]) for sizes, (steps,) in walks]


@inlined
def load(block: Array, operand: Operand, start: int, count: int) -> None:
    """Fill the block with the operand's elements from `start` on."""
    values, walk = operand
    last = len(walk) - 1
    filled = 0
    while filled < count:
        index, offset, run = start + filled, 0, count - filled
        for axis in range(last, 0, -1):
            index, position = divmod(index, walk[axis, 0])
            offset += position * walk[axis, 1]
            if axis == last:
                run = min(run, walk[axis, 0] - position)
        offset += index * walk[0, 1]
        # Unsigned indices spare Numba its test for negative ones, which would stop vectorization.
        if walk[last, 1]:
            for i in range(run):
                block[np.uintp(filled + i)] = values[np.uintp(offset + i)]
        else:
            for i in range(run):
                block[np.uintp(filled + i)] = values[offset]
        filled += run


@inlined
def store(out: Array, block: Array, start: int, count: int) -> None:
    for i in range(count):
        out[np.uintp(start + i)] = block[i]
