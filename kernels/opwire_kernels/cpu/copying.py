"""Large copies, shared by the cores."""

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import DType
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu.grid import Grid
from opwire_kernels.cpu.threads import spread
from opwire_kernels.table import Array

_ELEMENTS = 1 << 20


def copied(array: Array, dtype: DType) -> Array:
    """The array in new contiguous memory."""
    if array.nbytes < pool.POOLED_FROM:
        return np.array(array, dtype, order="C")
    out, grid = pool.empty(array.shape, dtype), Grid(array.shape, _ELEMENTS)

    def fill(start: int, stop: int) -> None:
        with np.errstate(all="ignore"):
            for block in map(grid.block, range(start, stop)):
                checkpoint()
                np.copyto(out[block], array[block], casting="unsafe")

    spread(fill, grid.count, _ELEMENTS)
    return out
