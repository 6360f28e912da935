"""Runs any elementwise kernel a block at a time.

Its temporaries then stay small and in the cache, the cores share the blocks, and the output can
take the place of an input.
"""

import math

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Call, Function
from opwire_kernels.cpu import threads
from opwire_kernels.table import Array

WORTH_FROM = 1 << 16
_ELEMENTS = 1 << 15
# With no temporaries to fit in the cache, larger blocks mean less Python.
_ELEMENTS_FOR_A_UFUNC = 1 << 18


def bind(call: Call, whole: Function, scratch: int) -> tuple[Function, int]:
    """Like `Backend.bind`, given what that gave."""
    (output,) = call.outputs
    is_plain = all(
        like.dtype == dtype and (like.dtype.kind == "f" or output.dtype.kind == "b")
        for like, dtype in zip(call.inputs, call.dtypes, strict=True)
    )
    ufunc = getattr(np, call.kernel.ufunc) if call.kernel.ufunc and is_plain else None
    size = _ELEMENTS_FOR_A_UFUNC if ufunc else _ELEMENTS
    grid = _Grid(output.shape, size)

    def fill(start: int, stop: int, arrays: list[Array], out: Array) -> None:
        with np.errstate(all="ignore"):
            for block in map(grid.block, range(start, stop)):
                parts = [_part(array, block) for array in arrays]
                if not ufunc:
                    (out[block],) = whole(*parts)
                elif len(parts) == 1 and not parts[0].flags.c_contiguous:
                    out[block] = parts[0]  # With other strides, NumPy may round differently.
                    ufunc(out[block], out=out[block])
                else:
                    ufunc(*parts, out=out[block])

    def run(*arrays: Array) -> list[Array]:
        out = None if call.spare is None else arrays[call.spare]
        if out is None or not (out.flags.writeable and out.flags.c_contiguous):
            out = pool.empty(output.shape, output.dtype)
        ranked = [array[(None,) * (out.ndim - array.ndim)] for array in arrays]
        threads.spread(fill, grid.count, size * call.kernel.cost, ranked, out)
        return [out]

    # Any input may fill a block or a ufunc's buffer, at 8 bytes an element, as may the result.
    per_element = scratch // output.size + 8 * (len(call.inputs) + 2)
    at_once = np.getbufsize() if ufunc else size
    return run, min(threads.CORES, grid.count) * at_once * per_element


class _Grid:
    """Cuts a shape into blocks of up to `size` elements that are contiguous in row-major order."""

    def __init__(self, shape: tuple[int, ...], size: int) -> None:
        axis = next(k for k in range(len(shape)) if math.prod(shape[k + 1 :]) <= size)
        self._rows = size // math.prod(shape[axis + 1 :])
        self._counts = (*shape[:axis], -(-shape[axis] // self._rows))
        self.count = math.prod(self._counts)

    def block(self, number: int) -> tuple[slice, ...]:
        *outer, last = map(int, np.unravel_index(number, self._counts))
        return (
            *[slice(k, k + 1) for k in outer],
            slice(last * self._rows, (last + 1) * self._rows),
        )


def _part(array: Array, block: tuple[slice, ...]) -> Array:
    """An axis of size 1 is left for the kernel to broadcast."""
    cuts = zip(block, array.shape, strict=False)
    return array[tuple([cut if size > 1 else slice(None) for cut, size in cuts])]
