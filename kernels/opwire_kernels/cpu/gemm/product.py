"""`matmul` for float32 and float64, with an epilogue if the compiler has found one."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels import pool, prepacked
from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.epilogue import Epilogue, Varies
from opwire_kernels.codegen.program import DType
from opwire_kernels.codegen.tracer import Tracer
from opwire_kernels.cpu import flags
from opwire_kernels.cpu.codegen.vector import is_float
from opwire_kernels.cpu.gemm import blocking, weights
from opwire_kernels.cpu.gemm.blocking import MAX_DEPTH, Blocks, Shape
from opwire_kernels.cpu.gemm.driver import BatchAxis
from opwire_kernels.cpu.gemm.launch import Launch, apply_alone, without_epilogue
from opwire_kernels.cpu.gemm.tiles import IS_TUNED
from opwire_kernels.portable.matmul import Transposes
from opwire_kernels.table import Array

# Smaller work may run on the server's event loop, where nothing may compile.
MIN_ELEMENTS = 1 << 13


def suits(call: Call) -> bool:
    """Whether a call of `matmul` runs here. The rest are left to BLAS."""
    (x, y, *_), out = call.inputs, call.outputs[0]
    if not (IS_TUNED and is_float(x.dtype) and len(y.shape) > 1 and x.size and out.size):
        return False
    if call.args["alpha"] is None or out.shape[-1] == 1:
        return False
    depth = y.shape[-1 if call.args["transposes"][1] else -2]
    return bool(depth <= MAX_DEPTH and max(x.size, y.size, out.size) > MIN_ELEMENTS)


class Product:
    """A bound call of `matmul`. `careful` takes over if a sum leaves the range."""

    def __init__(self, call: Call, careful: Function) -> None:
        plain, epilogue = without_epilogue(call), call.args.get("epilogue")
        (x, y, *bias), (self._result,) = plain.inputs, plain.outputs
        self._careful, self._epilogue, self._outputs = careful, epilogue, call.outputs
        self._transposes, alpha = call.args["transposes"], call.args["alpha"]
        own = _own_epilogue(x.dtype, self._result.dtype, float(alpha).hex(), bool(bias))
        self._plain = Launch(own)
        self._launch = Launch(own.then(epilogue)) if epilogue else self._plain
        # A large alpha can bring back a sum that underflowed.
        self._fatal = flags.OUT_OF_RANGE if abs(alpha) > 1 else flags.OVERFLOW
        self._own_operands = len(bias)
        self._last: tuple[Any, Any] = None, None

        depth, width = y.shape[-1 if self._transposes[1] else -2], self._result.shape[-1]
        shape = Shape(self._result.size // width, width, depth)
        self.scratch_bytes = blocking.scratch_bytes(shape, x.dtype)
        if epilogue:
            self.scratch_bytes += self._result.size * self._result.dtype.itemsize

    def __call__(self, x: Array, y: Array, *operands: Array) -> list[Array]:
        outputs = [pool.empty(out.shape, out.dtype) for out in self._outputs]
        if not self._multiply(self._launch, x, y, operands, outputs) & self._fatal:
            return outputs
        if not self._epilogue:
            del outputs
            return self._careful(x, y, *operands)
        # It may have been only the epilogue that raised the flag.
        bias, operands = operands[: self._own_operands], operands[self._own_operands :]
        result = [pool.empty(self._result.shape, self._result.dtype)]
        if self._multiply(self._plain, x, y, bias, result) & self._fatal:
            del result
            result = self._careful(x, y, *bias)
        apply_alone(self._epilogue, self._result.shape[-1], [*result, *operands], outputs)
        return outputs

    def _multiply(
        self, launch: Launch, x: Array, y: Array, operands: Sequence[Array], outputs: list[Array]
    ) -> int:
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


@lru_cache(256)
def _own_epilogue(dtype: DType, narrowed: DType, alpha: str, has_bias: bool) -> Epilogue:
    """Alpha comes as hexadecimal text, since the cache would confuse 0 with -0."""
    tracer, factor = Tracer(), float.fromhex(alpha)
    result = tracer.input(dtype)
    if factor != 1:
        result *= factor
    if has_bias:
        result += tracer.input(dtype)
    program, constants = tracer.finish([result.astype(narrowed)])
    return Epilogue(program, (Varies(by_row=False, by_column=True),) * has_bias, constants)


class _Layout(NamedTuple):
    blocks: Blocks
    packed_blocks: Blocks | None
    """If the right operand is one matrix."""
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
    if len(x_shape if flips_result else y_shape) > 2:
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
