"""`matmul` for float32 and float64, with an epilogue if the compiler has found one."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels import prepacked
from opwire_kernels.backend import Call
from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen.vector import is_float
from opwire_kernels.cpu.gemm import blocking, weights
from opwire_kernels.cpu.gemm.blocking import MAX_DEPTH, Blocks, Shape
from opwire_kernels.cpu.gemm.driver import BatchAxis, Driver
from opwire_kernels.cpu.gemm.launch import FloatKernel, Launch
from opwire_kernels.cpu.gemm.tiles import IS_TUNED, PANEL_BYTES
from opwire_kernels.portable.matmul import Transposes
from opwire_kernels.table import Array

# Smaller work may run on the server's event loop, where nothing may compile.
MIN_ELEMENTS = 1 << 13


class Product(FloatKernel):
    @staticmethod
    def suits(call: Call) -> bool:
        (x, y, *_), out = call.inputs, call.outputs[0]
        if not (IS_TUNED and is_float(x.dtype) and len(y.shape) > 1 and x.size and out.size):
            return False
        if call.args["alpha"] is None or out.shape[-1] == 1:
            return False
        return _depth(call) <= MAX_DEPTH and any(part.size > MIN_ELEMENTS for part in (y, x, out))

    def prepare(self, call: Call) -> tuple[type[Driver], int]:
        self._transposes, (out,) = call.args["transposes"], call.outputs
        self._last: tuple[Any, Any] = None, None
        shape = Shape(out.size // out.shape[-1], out.shape[-1], _depth(call))
        return Driver, blocking.scratch_bytes(shape, call.inputs[0].dtype)

    def run(self, launch: Launch, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        x, y, *operands = inputs
        strides, (last, layout) = (x.strides, y.strides), self._last
        if strides != last:
            layout = _layout(x.shape, x.strides, y.shape, y.strides, x.dtype, self._transposes)
            self._last = strides, layout
        left, right = (y, x) if self._transposes[2] else (x, y)
        if layout.packed_blocks:
            packed = prepacked.copies.find(right, layout.pack, layout.packed_bytes, layout.pack)
            if packed is not None:
                return launch(layout.packed_blocks, left, packed, operands, outputs)
        return launch(layout.blocks, left, right, operands, outputs)


def _depth(call: Call) -> Any:
    return call.inputs[1].shape[-1 if call.args["transposes"][1] else -2]


class _Layout(NamedTuple):
    blocks: Blocks
    packed_blocks: Blocks | None
    """If the right operand is one matrix, and is worth keeping packed."""
    packed_bytes: int
    pack: Any


class _Axis(NamedTuple):
    size: int
    stride: int


@lru_cache(1024)
def _layout(
    x_shape: tuple[int, ...],
    x_strides: tuple[int, ...],
    y_shape: tuple[int, ...],
    y_strides: tuple[int, ...],
    dtype: DType,
    transposes: Transposes,
) -> _Layout:
    flips_x, flips_y, flips_result = transposes
    x = _axes(x_shape, x_strides, flips_x != flips_result)
    y = _axes(y_shape, y_strides, flips_y != flips_result)
    (*left, rows, terms), (*right, depth, columns) = (y, x) if flips_result else (x, y)

    batch: list[BatchAxis] = []
    row = rows.size
    while left or right:
        a, b = [axes.pop() if axes else _Axis(1, 0) for axes in (left, right)]
        if (size := max(a.size, b.size)) == 1:
            continue
        if not (batch or b.stride) and (rows.size == 1 or a.stride == rows.size * rows.stride):
            rows = _Axis(rows.size * size, rows.stride or a.stride)  # One product beats many.
        else:
            batch.append(BatchAxis(size, a.stride, b.stride, row, 0))
        row *= size

    shape = Shape(rows.size, columns.size, depth.size)
    strides = rows.stride, terms.stride if terms.size > 1 else dtype.itemsize
    blocks = Blocks(shape, dtype, batch, strides, (depth.stride, columns.stride))
    # The panel of a few columns would be mostly padding.
    is_narrow = 4 * columns.size * dtype.itemsize < PANEL_BYTES
    if is_narrow or len(x_shape if flips_result else y_shape) > 2:
        return _Layout(blocks, None, 0, None)
    size = weights.packed_bytes((depth.size, columns.size), dtype)
    pack = _pack_transposed if (not flips_x if flips_result else flips_y) else weights.pack_into
    return _Layout(blocks, Blocks(shape, dtype, batch, strides, None), size, pack)


def _axes(shape: Sequence[int], strides: Sequence[int], is_transposed: bool) -> list[_Axis]:
    """At least two. An axis of size 1 has no stride, so that it broadcasts."""
    axes = [_Axis(size, stride * (size > 1)) for size, stride in zip(shape, strides, strict=True)]
    *leading, rows, columns = [_Axis(1, 0), *axes]
    return [*leading, columns, rows] if is_transposed else [*leading, rows, columns]


def _pack_transposed(out: Array, matrix: Array) -> None:
    weights.pack_into(out, np.transpose(matrix))
