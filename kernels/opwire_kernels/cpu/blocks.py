"""Runs an elementwise kernel a block at a time, if it has no generated loop.

Its temporaries then stay in the cache, the cores share the blocks, and the output can overwrite a
donated input.
"""

from collections.abc import Sequence

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.interpreter import is_one_call
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.grid import Grid, fill_blocks
from opwire_kernels.portable.scalar_ops import SCALAR_OPS
from opwire_kernels.table import Array

WORTH_FROM = 1 << 16
"""From this many elements on, an array is large enough to repay blocks or a compiled loop.

Smaller work may run on the server's event loop, where nothing may compile.
"""
# Larger blocks mean less Python, which holds the GIL, until their temporaries outgrow the cache.
_TEMPORARY_BYTES = 8 << 20
_MIN_BLOCK_SIZE = 1 << 15
_MIN_BLOCKS = 4


def bind(call: Call, whole: Function, scratch: int) -> tuple[Function, int]:
    """Like `Backend.bind`, whose result for the whole call is `whole` and `scratch`."""
    (output,) = call.outputs
    # Any input may be copied to fill a block, at 8 bytes an element, as may the result.
    per_element = scratch // output.size + 8 * (len(call.inputs) + 2)
    fitting = _TEMPORARY_BYTES // per_element // call.kernel.cost
    size = max(_MIN_BLOCK_SIZE, min(fitting, output.size // _MIN_BLOCKS))

    program = call.kernel.program
    is_simple = program and is_one_call(program) and not program.constants
    op = SCALAR_OPS[program.body[0].op] if is_simple else None

    def write(out: Array, *parts: Array) -> None:
        if op and op.takes_out:
            op.run(np, *parts, out=out)
        else:
            (out[...],) = whole(*parts)

    def run(*inputs: Array) -> list[Array]:
        return [fill_blocks(write, output_for(call, inputs), inputs, size, call.kernel.cost)]

    return run, min(threads.CORES, Grid(output.shape, size).count) * size * per_element


def output_for(call: Call, inputs: Sequence[Array]) -> Array:
    """The donated input if it is writable and contiguous, or else a new array."""
    if call.donated is not None:
        donated = inputs[call.donated]
        if donated.flags.writeable and donated.flags.c_contiguous:
            return donated
    return pool.empty(call.outputs[0].shape, call.outputs[0].dtype)
