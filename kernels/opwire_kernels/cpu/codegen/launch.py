"""Runs a scalar program as one generated loop, on all cores."""

from typing import Any

import numpy as np

from opwire_kernels.backend import Call, Function
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.blocks import output_for
from opwire_kernels.cpu.codegen import elementary, jit
from opwire_kernels.cpu.codegen.render import LIBM
from opwire_kernels.cpu.codegen.tiling import tiling_for
from opwire_kernels.cpu.tiles import BUFFER_BYTES, run_tiles
from opwire_kernels.table import Array

# Below either, the interpreter is about as fast. Work is elements times the kernel's cost, and up
# to 8192 of it may run on the server's event loop, where nothing may compile.
MIN_ELEMENTS, MIN_WORK = 1 << 12, 1 << 15

# In vector additions, of which about four take as long as streaming the elements does.
_COSTS = {"power": 40, **dict.fromkeys(elementary.FUNCTIONS, 12), **dict.fromkeys(LIBM, 128)}


def is_worthwhile(call: Call) -> bool:
    """Follows from the program and its size alone, so a request always gives the same bits."""
    kernel, size = call.kernel, call.outputs[0].size
    if size < MIN_ELEMENTS or size * kernel.cost < MIN_WORK or not jit.IS_SUPPORTED:
        return False
    # NumPy vectorizes some functions for which a generated loop would call the C library.
    return not (kernel.ufunc and kernel.program.body[0].op in LIBM)


def bind(call: Call) -> tuple[Function, int]:
    """Like `Backend.bind`. The loop is compiled when it first runs."""
    program = call.kernel.program
    constants = np.zeros(len(program.constants), np.int64)
    for slot, dtype in enumerate(program.constants):
        constants[slot:].view(dtype)[0] = call.args["constants"][slot]
    cost = 1 + sum([_COSTS.get(instruction.op, 1) for instruction in program.body]) // 4
    operands = 1 + len(call.inputs)

    def fill(start: int, stop: int, *args: Any) -> None:
        buffers = np.empty(operands * BUFFER_BYTES, np.uint8)
        run_tiles(start, stop, *args, buffers, np.zeros((2, operands), np.int64))

    def run(*inputs: Array) -> list[Array]:
        arrays = output_for(call, inputs), *inputs
        tiling = tiling_for(*[(array.shape, array.strides, array.itemsize) for array in arrays])
        loop = jit.compile_loop(program, tiling.is_scalar)
        addresses = np.array([array.ctypes.data for array in arrays], np.int64)
        args = loop.address, loop.lanes, constants, addresses, tiling.axes, tiling.operands
        threads.spread(fill, tiling.count, tiling.size * cost, *args)
        return [arrays[0]]

    return run, threads.CORES * operands * BUFFER_BYTES
