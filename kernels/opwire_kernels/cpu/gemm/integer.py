"""Exact products of 8-bit integers, by the CPU's integer dot instructions.

To the driver, a term is a 32-bit word of neighboring elements. With VNNI that is four bytes,
unsigned on the left and signed on the right. AVX2's instruction for bytes saturates, so there a
word has two elements of 16 bits. Zero points are taken out afterwards, by sums of rows and columns.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from opwire_kernels import pool, prepacked
from opwire_kernels.backend import Call
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.epilogue import Epilogue, Varies
from opwire_kernels.codegen.program import Domain, DType, Instruction, ScalarProgram
from opwire_kernels.codegen.tracer import Tracer
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.launch import Loops
from opwire_kernels.cpu.codegen.vector import Vector
from opwire_kernels.cpu.copying import copied
from opwire_kernels.cpu.gemm import blocking, product, tiles, weights
from opwire_kernels.cpu.gemm.blocking import MAX_DEPTH, Blocks, Shape
from opwire_kernels.cpu.gemm.launch import Launch, contiguous, without_epilogue
from opwire_kernels.cpu.gemm.routines import address_of
from opwire_kernels.cpu.gemm.tiles import PANEL_BYTES, REGISTER
from opwire_kernels.cpu.table import kernel
from opwire_kernels.table import Array, Namespace

IS_TUNED = tiles.IS_TUNED and (REGISTER == 32 or target.has("avx512bw"))
HAS_VNNI = target.has("avx512vnni" if REGISTER == 64 else "avxvnni")

_WORD = np.dtype(np.int32)
_LEFT, _RIGHT = map(np.dtype, ("uint8", "int8") if HAS_VNNI else ("int16", "int16"))
_PER_WORD, _PANEL_WIDTH = _WORD.itemsize // _LEFT.itemsize, PANEL_BYTES // _WORD.itemsize
_BY_ROW, _BY_COLUMN = Varies(by_row=True, by_column=False), Varies(by_row=False, by_column=True)
_ROW_SUMS = ScalarProgram(
    (_LEFT,), (), (Instruction("cast", (0,), _WORD), Instruction("sum", (1,), _WORD))
)


def _takes(x: Any, y: Any, x_zero: Any, y_zero: Any) -> bool:
    """For a matrix on the right, and zero points that are one number or one for each line."""
    if not (IS_TUNED and x.dtype.itemsize == y.dtype.itemsize == 1 and len(y.shape) == 2):
        return False
    rows, (depth, columns) = math.prod(x.shape[:-1]), y.shape
    if x_zero.size not in (1, rows) or y_zero.size not in (1, columns) or depth > MAX_DEPTH:
        return False
    return any(size > product.MIN_ELEMENTS for size in (y.size, x.size, rows * columns))


def _flops(x: Any, y: Any, *_: Any, **__: Any) -> int:
    return int(2 * x.size * y.shape[1])


@kernel("matmul_integer", takes=_takes, flops=_flops, splits=True)
def matmul_integer(xp: Namespace, *inputs: Array) -> Array:
    """The backend binds an `IntegerProduct` instead, which can take an epilogue."""
    out = np.broadcast_to(_WORD.type(0), (*inputs[0].shape[:-1], inputs[1].shape[1]))
    return IntegerProduct(Call(KERNEL, {}, inputs, [out], out.size))(*inputs)[0]


KERNEL = kernel["matmul_integer"]


class IntegerProduct:
    """A bound call of `matmul_integer`."""

    def __init__(self, call: Call) -> None:
        (x, y, x_zero, _), epilogue = without_epilogue(call).inputs, call.args.get("epilogue")
        (depth, columns), self._outputs = y.shape, call.outputs
        self._shape = shape = Shape(x.size // depth, columns, -(-depth // _PER_WORD))
        own = _own_epilogue(x_zero.size > 1)
        self._launch = Launch(own.then(epilogue) if epilogue else own)
        self._panel_bytes = weights.packed_bytes((shape.depth, columns), _WORD)
        self._packed_bytes = self._panel_bytes + columns * _WORD.itemsize
        copies = 2 * self._packed_bytes + y.size + 4 * shape.rows * (2 * shape.depth + 4)
        self.scratch_bytes = blocking.scratch_bytes(shape, _WORD) + copies + 8 * columns

    def __call__(
        self, x: Array, y: Array, x_zero: Array, y_zero: Array, *operands: Array
    ) -> list[Array]:
        (rows, columns, words), depth = self._shape, len(y)
        left = _left_rows(contiguous(x).reshape(rows, depth), words * _PER_WORD)
        packed = prepacked.copies.find(y, _pack, self._packed_bytes, _pack)
        if packed is None:
            _pack(packed := pool.empty((self._packed_bytes,), np.dtype(np.uint8)), y)
        x_zero = x_zero.astype(_WORD).reshape(-1) + _shift(x.dtype, _LEFT)
        y_zeros = np.empty(columns, _WORD)
        np.add(y_zero.astype(_WORD).reshape(-1), _shift(y.dtype, _RIGHT), out=y_zeros)
        row_sums = np.zeros(rows, _WORD)
        if y_zeros.any():  # Most weights are symmetric about 0.
            _row_summer(left.shape)([left], [row_sums])
            row_sums -= x_zero * depth
        outputs = [pool.empty(out.shape, out.dtype) for out in self._outputs]
        corrections = x_zero, packed[self._panel_bytes :], y_zeros, row_sums
        self._launch(_blocks(self._shape), left, packed, (*corrections, *operands), outputs)
        return outputs


def _multiply_add(x: Vector, y: Vector, total: Vector) -> Vector:
    """In each lane, the total plus the dot product of two words."""
    bits = 8 * REGISTER
    if HAS_VNNI:
        return _x86(f"avx512.vpdpbusd.{bits}", total, total, x, y)
    halves = [v.assign(f"bitcast {v} to <{2 * v.lanes} x i16>", _LEFT, 2 * v.lanes) for v in (x, y)]
    return total + _x86("avx512.pmaddw.d.512" if bits == 512 else "avx2.pmadd.wd", total, *halves)


def _x86(name: str, like: Vector, *operands: Vector) -> Vector:
    """It is declared, so that an LLVM which gives it other types upgrades the call."""
    function = f"{like.type} @llvm.x86.{name}"
    like.builder.declarations[name] = f"declare {function}({', '.join([x.type for x in operands])})"
    return like.assign(f"call {function}({', '.join(map(str, operands))})")


@lru_cache(1024)
def _blocks(shape: Shape) -> Blocks:
    strides = shape.depth * _WORD.itemsize, _WORD.itemsize
    return Blocks(shape, _WORD, [], strides, None, address_of(tiles.multiply, _WORD, _multiply_add))


@lru_cache(256)
def _row_summer(shape: tuple[int, int]) -> Loops:
    return Loops(_ROW_SUMS, (), Domain(shape, (1,), (shape,), ((shape[0], 1),)), may_stream=False)


@lru_cache(2)
def _own_epilogue(has_zero_by_row: bool) -> Epilogue:
    """(x - a)(y - b) is xy - a sum(y) - b sum(x - a), which holds where it wraps too."""
    tracer = Tracer()
    raw, x_zero, column_sum, y_zero, row_sum = map(tracer.input, [_WORD] * 5)
    program, _ = tracer.finish([raw - x_zero * column_sum - y_zero * row_sum])
    of_x_zero = Varies(has_zero_by_row, by_column=False)
    return Epilogue(program, (of_x_zero, _BY_COLUMN, _BY_COLUMN, _BY_ROW))


def _shift(dtype: DType, wanted: DType) -> int:
    """What `_converted` adds."""
    return int(np.iinfo(wanted).min - np.iinfo(dtype).min) if HAS_VNNI else 0


def _converted(x: Array, dtype: DType) -> Array:
    if x.dtype == dtype:
        return x
    return (x.view(np.uint8) ^ 0x80).view(dtype) if HAS_VNNI else copied(x, dtype)


def _left_rows(x: Array, width: int) -> Array:
    x = _converted(x, _LEFT)
    return x if x.shape[1] == width else np.pad(x, [(0, 0), (0, width - x.shape[1])])


def _pack(out: Array, matrix: Array) -> None:
    """The panels, and then the sum of each column."""
    matrix, (depth, columns) = _converted(matrix, _RIGHT), matrix.shape
    count, stride = -(-columns // _PANEL_WIDTH), blocking.panel_stride(-(-depth // _PER_WORD))
    panels = out[: count * stride].view(_RIGHT).reshape(count, -1, _PANEL_WIDTH, _PER_WORD)
    padded = np.zeros((panels.shape[1], count, _PANEL_WIDTH), _RIGHT)
    for k in range(_PER_WORD):
        checkpoint()
        rows = matrix[k::_PER_WORD]
        padded.reshape(len(padded), -1)[: len(rows), :columns] = rows
        padded[len(rows) :] = 0
        panels[..., k] = padded.transpose(1, 0, 2)
    matrix.sum(0, _WORD, out=out[count * stride :].view(_WORD))
