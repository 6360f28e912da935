"""Puts a whole right operand in panels."""

from collections.abc import Sequence

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen import jit, parallel
from opwire_kernels.cpu.codegen.control import loop
from opwire_kernels.cpu.codegen.parallel import Task
from opwire_kernels.cpu.codegen.vector import minimum
from opwire_kernels.cpu.gemm import panels
from opwire_kernels.cpu.gemm.blocking import panel_count, panel_stride
from opwire_kernels.cpu.gemm.routines import address_of, call
from opwire_kernels.cpu.gemm.tiles import PANEL_BYTES
from opwire_kernels.table import Array


def packed_bytes(shape: Sequence[int], dtype: DType) -> int:
    depth, columns = shape
    return panel_count(columns, dtype) * panel_stride(depth)


def pack_into(out: Array, matrices: Array) -> None:
    """Of one matrix or a stack. `out` has `packed_bytes` for each, and starts on a cache line."""
    (*_, depth, columns), dtype = matrices.shape, matrices.dtype
    width, count = PANEL_BYTES // dtype.itemsize, panel_count(columns, dtype)
    sizes = depth, columns, width, count, panel_stride(depth)
    settings = np.array(
        [address_of(panels.pack, dtype), *sizes, *(0, *matrices.strides)[-3:]], np.int64
    )
    items = matrices.size // (depth * columns) * count
    parallel.spread(jit.compiled(_render), items, depth * width, (settings, matrices, out))


def _render() -> str:
    task = Task.new()
    pack, depth, columns, width, count, stride, *strides = [task.array(0)[k] for k in range(9)]
    for panel in loop(task.stop, task.start):
        first, target = panel % count * width, task.array(2) + panel * stride
        source = task.array(1) + panel // count * strides[0] + first * strides[2]
        call(
            pack, depth, minimum(columns - first, width), source, *strides[1:], target, PANEL_BYTES
        )
    return task.source()
