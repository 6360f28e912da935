"""Formula kernels a block at a time: temporaries stay in the cache, and the cores share blocks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.table import kernel
from opwire_kernels.formula import Axes, at_once, bytes_per_element, shape_of, tune
from opwire_kernels.pool import empty
from opwire_kernels.portable import PORTABLE  # noqa: F401  # Registers the kernels to tune.
from opwire_kernels.table import Array, Namespace

_BLOCK = 1 << 18
_MIN_RUN = 128
"""The fewest adjacent elements in a block. Shorter runs would waste most of each memory read."""


def _cut(shape: tuple[int, ...], axis: Axes) -> tuple[int, int]:
    """The axis to cut, which is not reduced, and the number of blocks."""
    most = math.prod(shape) // _BLOCK
    counts = [
        1 if k in axis else min(most, length, math.prod(shape[k:]) // _MIN_RUN)
        for k, length in enumerate(shape)
    ]
    count = max(counts, default=0)
    return (counts.index(count), count) if count > 1 else (0, 1)


def in_blocks(
    xp: Namespace, formula: Callable[..., Any], axis: Axes, *arrays: Array
) -> tuple[Array, ...]:
    """The CPU's `Evaluate`."""
    shapes = {x.shape for x in arrays}
    if math.prod(map(math.prod, shapes)) < 2 * _BLOCK:  # An upper bound that is quick to compute.
        return at_once(xp, formula, axis, *arrays)
    shape = np.broadcast_shapes(*shapes)
    k, count = _cut(shape, axis)
    if count == 1:
        return at_once(xp, formula, axis, *arrays)
    after = (slice(None),) * (len(shape) - k - 1)
    is_cut = [x.ndim > len(after) and x.shape[-len(after) - 1] > 1 for x in arrays]

    def block(number: int) -> tuple[Any, tuple[Array, ...]]:
        checkpoint()
        part = (..., slice(shape[k] * number // count, shape[k] * (number + 1) // count), *after)
        parts = [x[part] if cut else x for x, cut in zip(arrays, is_cut, strict=True)]
        return part, at_once(xp, formula, axis, *parts)

    def store(part: Any, results: tuple[Array, ...]) -> None:
        for out, result in zip(outputs, results, strict=True):
            out[part] = result

    def fill(start: int, stop: int) -> None:
        with np.errstate(all="ignore"):
            for number in range(start, stop):
                store(*block(1 + number))

    part, results = block(0)  # The first block gives the shapes of the outputs.
    outputs = [empty((*y.shape[:k], shape[k], *y.shape[k + 1 :]), arrays[0].dtype) for y in results]
    store(part, results)
    del results
    threads.spread(fill, count - 1, 4 * math.prod(shape) // count)
    return tuple(outputs)


def scratch_bytes(*arrays: Array, axis: Axes = (), **_: Any) -> int:
    shape = shape_of(*arrays)
    k, count = _cut(shape, axis)
    share = -(-shape[k] // count) * min(threads.CORES, count) / shape[k] if count > 1 else 1
    as_floats = 16 * (arrays[0].dtype.kind in "iu")
    return int((bytes_per_element(*arrays) * share + as_floats) * math.prod(shape))


tune(kernel, in_blocks, scratch_bytes)
