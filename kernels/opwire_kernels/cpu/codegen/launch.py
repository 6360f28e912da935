"""Runs a scalar program as one generated loop, on all cores."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.blocks import WORTH_FROM, output_for
from opwire_kernels.cpu.codegen import elementary, jit
from opwire_kernels.cpu.codegen.render import LIBM
from opwire_kernels.cpu.codegen.tiling import Tiling, tiling_for
from opwire_kernels.cpu.simd import STREAMED_FROM
from opwire_kernels.cpu.tiles import WORK_BYTES, run_tiles
from opwire_kernels.table import Array

# Starting a loop takes as long as adding `_MIN_SAVING` elements, and compiling one far longer. Work
# that may run on the server's event loop is below both limits, and so never compiles.
_MIN_ELEMENTS, _MIN_SAVING = 1 << 12, 1 << 14
# In a shorter program, a call of the C library takes nearly all of the time.
_MIN_INSTRUCTIONS_WITH_LIBM = 8

# In vector additions, of which about four take as long as streaming the elements does.
_COSTS = {"power": 40, **dict.fromkeys(elementary.FUNCTIONS, 12), **dict.fromkeys(LIBM, 128)}
_layout_of = attrgetter("shape", "strides", "itemsize")


def is_worthwhile(call: Call) -> bool:
    """Whether to generate a loop. Only the program and size count, so results are repeatable."""
    body, size = call.kernel.program.body, call.outputs[0].size
    if size < _MIN_ELEMENTS or not jit.IS_SUPPORTED:
        return False
    if size < WORTH_FROM and size * (call.kernel.cost - 1) < _MIN_SAVING:
        return False
    # On some CPUs, NumPy vectorizes the functions for which a loop would call the C library.
    return len(body) >= _MIN_INSTRUCTIONS_WITH_LIBM or LIBM.isdisjoint([op for op, _, _ in body])


def warm_up() -> None:
    """Have Numba compile `run_tiles`, which takes far longer than a loop does."""
    row, table = np.zeros(2, np.int64), np.zeros((1, 1), np.int64)
    run_tiles(0, 0, 0, 1, False, row, row, table, table, row)


def bind(call: Call) -> tuple[Function, int]:
    """Like `Backend.bind`. The loop is compiled when it first runs."""
    run_loop = runner(call.kernel.program, call.args.get("constants", ()), call.donated is None)

    def run(*inputs: Array) -> list[Array]:
        out = output_for(call, inputs)
        run_loop([out, *inputs])
        return [out]

    return run, threads.CORES * (1 + len(call.inputs)) * WORK_BYTES


def runner(
    program: ScalarProgram,
    values: Sequence[Any],
    is_new: bool,
    spread: Callable[..., Any] = threads.spread,
) -> Callable[[list[Array]], Any]:
    """A function that takes the output and then the inputs, and gives what `spread` gives.

    `values` are those of the constants. An output that `is_new` may bypass the cache.
    """
    constants = np.zeros(len(program.constants), np.int64)
    for slot, dtype in enumerate(program.constants):
        constants[slot:].view(dtype)[0] = values[slot]
    cost = 1 + sum([_COSTS.get(instruction.op, 1) for instruction in program.body]) // 4
    work_size = (1 + len(program.inputs)) * WORK_BYTES // 8

    # The arrays and the loop are arguments, so that they stay alive if the caller is interrupted.
    def fill(start: int, stop: int, loop: jit.Loop, tiling: Tiling, arrays: list[Array]) -> None:
        ids = np.fromiter(map(id, arrays), np.int64, len(arrays))
        tables = constants, ids, tiling.axes, tiling.operands, np.empty(work_size, np.int64)
        may_stream = is_new and arrays[0].nbytes >= STREAMED_FROM
        run_tiles(start, stop, loop.address, loop.lanes, may_stream, *tables)

    def run(arrays: list[Array]) -> Any:
        tiling = tiling_for(*map(_layout_of, arrays))
        loop = jit.compile_loop(program, tiling.accesses)
        return spread(fill, tiling.tile_count, tiling.tile_size * cost, loop, tiling, arrays)

    return run
