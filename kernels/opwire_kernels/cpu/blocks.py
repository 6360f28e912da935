"""Runs any elementwise kernel a block at a time.

Its temporaries then stay small and in the cache, the cores share the blocks, and the output can
take the place of an input.
"""

from functools import partial

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Call, Function
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import threads, writers
from opwire_kernels.cpu.grid import Grid
from opwire_kernels.table import Array

WORTH_FROM = 1 << 16
# Larger blocks mean less Python, which holds the GIL, until their temporaries outgrow the cache.
_TEMPORARY_BYTES = 8 << 20
_FEWEST, _MOST = 1 << 15, 1 << 19
_BLOCKS = 4
# A ufunc has no temporaries, and takes this much in the time that handing a block over costs.
_UFUNC_BYTES = 4 << 20


def bind(call: Call, whole: Function, scratch: int) -> tuple[Function, int]:
    """Like `Backend.bind`, given what that gave."""
    (output,) = call.outputs
    formula = writers.formula_for(call)
    ufunc = None if formula else writers.ufunc_for(call)
    write = formula or ufunc or partial(_through, whole)
    # Any input may fill a block or a ufunc's buffer, at 8 bytes an element, as may the result.
    per_element = scratch // output.size + 8 * (len(call.inputs) + 2)
    fitting = _TEMPORARY_BYTES // per_element // call.kernel.cost
    size = max(_FEWEST, min(fitting, output.size // _BLOCKS))
    if ufunc:
        fewest = _UFUNC_BYTES // call.inputs[0].dtype.itemsize // call.kernel.cost
        size = max(fewest, min(_MOST, output.size // threads.CORES))
    grid = Grid(output.shape, size)

    def fill(start: int, stop: int, arrays: list[Array], out: Array) -> None:
        with np.errstate(all="ignore"):
            for block in map(grid.block, range(start, stop)):
                checkpoint()
                write(*[part_of(array, block) for array in arrays], out=out[block])

    def run(*arrays: Array) -> list[Array]:
        out = None if call.spare is None else arrays[call.spare]
        if out is None or not (out.flags.writeable and out.flags.c_contiguous):
            out = pool.empty(output.shape, output.dtype)
        ranked = [array[(None,) * (out.ndim - array.ndim)] for array in arrays]
        threads.spread(fill, grid.count, size * call.kernel.cost, ranked, out)
        return [out]

    at_once = np.getbufsize() if ufunc else size
    return run, min(threads.CORES, grid.count) * at_once * per_element


def _through(whole: Function, *parts: Array, out: Array) -> None:
    (out[...],) = whole(*parts)


def part_of(array: Array, block: tuple[slice, ...]) -> Array:
    """An axis of size 1 is left for the kernel to broadcast."""
    cuts = zip(block, array.shape, strict=False)
    return array[tuple([cut if size > 1 else slice(None) for cut, size in cuts])]
