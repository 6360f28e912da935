"""The CPU's `xp.fft`: SciPy's transforms, a block of lines at a time on all cores."""

from functools import partial
from importlib import import_module

import numpy as np

from opwire_kernels import isolation, pool
from opwire_kernels.cpu.grid import Grid
from opwire_kernels.cpu.threads import spread
from opwire_kernels.table import Array

_BLOCK = 1 << 17
# SciPy keeps dozens of plans, each up to four times as large as its line. NumPy keeps none.
_LONGEST_PLANNED = 1 << 15
# Such a line can take a second, and a library cannot be cancelled in it.
_LONG_LINE = 1 << 22
_COST = 16


def transform(name: str, x: Array, n: int, axis: int, norm: str) -> Array:
    """The blocks follow from the shape alone, so the number of cores changes no bit."""
    run = getattr(import_module("scipy.fft") if n <= _LONGEST_PLANNED else np.fft, name)
    if n >= _LONG_LINE and isolation.is_wanted:
        run = partial(isolation.isolated, run)
    others, lines = x.shape[:axis] + x.shape[axis + 1 :], max(_BLOCK // n, 1)
    if x.size <= lines * x.shape[axis]:
        return run(x, n, axis, norm)
    dtype = x.real.dtype if name == "irfft" else np.result_type(x.dtype, np.complex64)
    out = pool.empty((*others[:axis], n // 2 + 1 if name == "rfft" else n, *others[axis:]), dtype)
    grid = Grid(others, lines)

    def fill(start: int, stop: int) -> None:
        with np.errstate(all="ignore"):
            for block in map(grid.block, range(start, stop)):
                index = (*block[:axis], slice(None), *block[axis:])
                out[index] = run(x[index], n, axis, norm)

    spread(fill, grid.count, lines * n * _COST)
    return out


class Transforms:
    fft, ifft = partial(transform, "fft"), partial(transform, "ifft")
    rfft, irfft = partial(transform, "rfft"), partial(transform, "irfft")
