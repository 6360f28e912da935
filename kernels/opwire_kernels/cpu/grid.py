"""Cuts large arrays into blocks, which fit the cache and which the cores share."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu.threads import spread
from opwire_kernels.table import Array


class Grid:
    """Cuts a shape into blocks of up to `size` elements that are contiguous in row-major order."""

    def __init__(self, shape: tuple[int, ...], size: int) -> None:
        axis = next(k for k in range(len(shape)) if math.prod(shape[k + 1 :]) <= size)
        cuts = -(-shape[axis] // (size // math.prod(shape[axis + 1 :])))
        self._outer, self._length, self._cuts = shape[:axis], shape[axis], cuts
        self.count = math.prod(self._outer) * cuts

    def block(self, number: int) -> tuple[slice, ...]:
        number, cut = divmod(number, self._cuts)
        block = [slice(self._length * cut // self._cuts, self._length * (cut + 1) // self._cuts)]
        for length in reversed(self._outer):
            number, place = divmod(number, length)
            block.append(slice(place, place + 1))
        return tuple(block[::-1])

    def __iter__(self) -> Iterator[tuple[slice, ...]]:
        return map(self.block, range(self.count))


def fill_blocks(
    write: Callable[..., Any], out: Array, inputs: Sequence[Array], size: int, cost: int = 1
) -> Array:
    """Call `write(out, *inputs)` on each block of `out` and the inputs that broadcast to it.

    A block has up to `size` elements, and `cost` is the work for each of them, as in `spread`.
    """
    grid, inputs = Grid(out.shape, size), [x[(None,) * (out.ndim - x.ndim)] for x in inputs]

    def fill(start: int, stop: int) -> None:
        with np.errstate(all="ignore"):
            for block in map(grid.block, range(start, stop)):
                checkpoint()
                write(out[block], *[part_of(x, block) for x in inputs])

    spread(fill, grid.count, size * cost)
    return out


def part_of(array: Array, block: tuple[slice, ...]) -> Array:
    """An input's part of a block. An axis of size 1 is left whole, to be broadcast."""
    cuts = zip(block, array.shape, strict=False)
    return array[tuple([cut if size > 1 else slice(None) for cut, size in cuts])]


def even_slices(length: int, most: int) -> list[slice]:
    """Up to `most` slices of nearly equal size that cover an axis, and always at least one."""
    count = max(1, min(length, most))
    return [slice(length * k // count, length * (k + 1) // count) for k in range(count)]
