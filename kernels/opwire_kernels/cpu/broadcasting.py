"""Broadcasting in compiled loops: reading operands without copies, and summing gradients back."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.cpu.compiler import helper, inlined
from opwire_kernels.cpu.simd import AHEAD, LANES, Vector, load, prefetch, splat, store, total
from opwire_kernels.cpu.views import readable
from opwire_kernels.layout import broadcast_steps
from opwire_kernels.table import Array

BLOCK = 2048
"""How many elements a kernel takes at a time."""
PADDED = BLOCK + LANES
"""The size of a buffer for `window`: a block, and room to finish its last vector."""

Window: TypeAlias = tuple[Array, int]
Operand: TypeAlias = tuple[Array, Array]
"""An array's flat values, and its walk: a (size, step) row for each merged axis of the output."""


def broadcast(*arrays: Array) -> tuple[tuple[int, ...], list[Operand]]:
    """The shape to which the arrays broadcast, and each as an operand of that shape."""
    shape, walks = _walks(tuple([array.shape for array in arrays]))
    return shape, [(readable(array), walk) for array, walk in zip(arrays, walks, strict=True)]


@lru_cache(maxsize=1024)
def _walks(shapes: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], list[Array]]:
    shape = np.broadcast_shapes(*shapes)
    walks = [broadcast_steps(shape, [own]) for own in shapes]
    return shape, [np.column_stack([sizes, steps]) for sizes, (steps,) in walks]


@inlined
def _run_at(walk: Array, index: int) -> tuple[int, int, int]:
    """An element's offset in the operand, and the length and step of the run that it starts."""
    last = len(walk) - 1
    offset, length = 0, walk[0, 0] - index
    for axis in range(last, 0, -1):
        outer: Any = np.intp(np.uintp(index) // np.uintp(walk[axis, 0]))
        position = index - outer * walk[axis, 0]
        offset += position * walk[axis, 1]
        length = walk[axis, 0] - position if axis == last else length
        index = outer
    return offset + index * walk[0, 1], length, walk[last, 1]


@helper
def window(operand: Operand, buffer: Array, at: int, count: int) -> Window:
    """An array and an offset that hold the `count` elements from `at` on, in whole vectors.

    The array is the operand itself if those elements are adjacent there, and otherwise `buffer`.
    """
    values, walk = operand
    filled = 0
    while filled < count:
        offset, length, step = _run_at(walk, at + filled)
        if step and not filled and length >= count + -count % LANES:
            return values, offset
        length = min(length, count - filled)
        for i in range(0, length, LANES):
            run = load(values, offset + i, length - i) if step else splat(values[offset])
            store(buffer, filled + i, LANES, run)
        filled += length
    store(buffer, count, LANES, splat(1.0))
    return buffer, 0


@inlined
def read(source: Window, index: int) -> Vector:
    values, offset = source
    prefetch(values, offset + index + AHEAD)
    return load(values, offset + index, LANES)


@helper
def add_back(sums: Array, walk: Array, terms: Array, at: int, count: int) -> None:
    """The reverse of `window`: add each term to the element that it would have been read from."""
    done = 0
    while done < count:
        offset, length, step = _run_at(walk, at + done)
        length = min(length, count - done)
        whole, run = length - length % LANES, splat(0.0)
        for i in range(0, whole, LANES):
            if step:
                run = load(sums, offset + i, LANES) + load(terms, done + i, LANES)
                store(sums, offset + i, LANES, run)
            else:
                run += load(terms, done + i, LANES)
        if whole and not step:
            sums[offset] += total(run)
        for i in range(whole, length):
            sums[offset + i * step] += terms[done + i]
        done += length
