"""Runs an elementwise kernel that has no generated loop a block at a time.

The kernel's temporaries then stay in the cache, the cores share the blocks, and the output can
overwrite a donated input.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Call, Function
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.grid import Grid
from opwire_kernels.table import Array

WORTH_FROM = 1 << 16
# Larger blocks mean less Python, which holds the GIL, until their temporaries outgrow the cache.
_TEMPORARY_BYTES = 8 << 20
_FEWEST, _MOST = 1 << 15, 1 << 19
_BLOCKS = 4
# A ufunc has no temporaries. A smaller block would not repay handing it to another thread.
_UFUNC_BYTES = 4 << 20


def bind(call: Call, whole: Function, scratch: int) -> tuple[Function, int]:
    """Like `Backend.bind`, whose result for the whole call is `whole` and `scratch`."""
    (output,) = call.outputs
    ufunc = _ufunc_for(call)
    write = ufunc or partial(_copy_result, whole)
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
        out = output_for(call, arrays)
        ranked = [array[(None,) * (out.ndim - array.ndim)] for array in arrays]
        threads.spread(fill, grid.count, size * call.kernel.cost, ranked, out)
        return [out]

    at_once = np.getbufsize() if ufunc else size
    return run, min(threads.CORES, grid.count) * at_once * per_element


def output_for(call: Call, inputs: Sequence[Array]) -> Array:
    """The donated input if it is writable and contiguous, or else a new array."""
    if call.donated is not None:
        donated = inputs[call.donated]
        if donated.flags.writeable and donated.flags.c_contiguous:
            return donated
    return pool.empty(call.outputs[0].shape, call.outputs[0].dtype)


def _ufunc_for(call: Call) -> Callable[..., Any] | None:
    """The kernel as a NumPy function that takes `out=`, and so needs no temporary."""
    if not call.kernel.ufunc:
        return None
    ufunc: np.ufunc = getattr(np, call.kernel.ufunc)
    dtypes = [like.dtype for like in call.inputs]
    # NumPy divides and rounds integers in floats, which the kernels do not.
    if ufunc.resolve_dtypes((*dtypes, None))[-1] != call.outputs[0].dtype:
        return None
    keeps_dtype = ufunc.nin == 1 and dtypes[0] == call.outputs[0].dtype
    return partial(_on_contiguous, ufunc) if keeps_dtype else ufunc


def _on_contiguous(ufunc: np.ufunc, x: Array, *, out: Array) -> None:
    if not x.flags.c_contiguous:  # With other strides, NumPy may round differently.
        out[...] = x
        x = out
    ufunc(x, out=out)


def _copy_result(whole: Function, *parts: Array, out: Array) -> None:
    (out[...],) = whole(*parts)


def part_of(array: Array, block: tuple[slice, ...]) -> Array:
    """An axis of size 1 is left for the kernel to broadcast."""
    cuts = zip(block, array.shape, strict=False)
    return array[tuple([cut if size > 1 else slice(None) for cut, size in cuts])]
