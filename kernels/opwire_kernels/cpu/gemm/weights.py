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


def pack_into(out: Array, matrix: Array) -> None:
    """`out` has `packed_bytes`, and should start on a cache line."""
    (depth, columns), dtype = matrix.shape, matrix.dtype
    width, pack = PANEL_BYTES // dtype.itemsize, address_of(panels.pack, dtype)
    settings = np.array(
        [pack, depth, columns, *matrix.strides, width, panel_stride(depth)], np.int64
    )
    count = panel_count(columns, dtype)
    parallel.spread(jit.compiled(_render), count, depth * width, (settings, matrix, out))


def _render() -> str:
    task = Task.new()
    pack, depth, columns, term_stride, column_stride, width, stride = [
        task.array(0)[k] for k in range(7)
    ]
    for panel in loop(task.stop, task.start):
        source, target = (
            task.array(1) + panel * width * column_stride,
            task.array(2) + panel * stride,
        )
        count = minimum(columns - panel * width, width)
        call(pack, depth, count, source, term_stride, column_stride, target, PANEL_BYTES)
    return task.source()
