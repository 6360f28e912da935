"""Feeds a generated loop, which reads only contiguous vectors, from arrays of any layout.

The work is cut into tiles that fit the cache. An operand whose part of a tile is not contiguous
is copied through a buffer. This is compiled once, so each generated loop stays small.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from opwire_kernels.cpu.compiler import compiled, helper, inlined, intrinsic
from opwire_kernels.cpu.simd import stack_array
from opwire_kernels.table import Array

TILE_SIZE = 4096
_BUFFER_BYTES = 8 * TILE_SIZE
WORK_BYTES = _BUFFER_BYTES + 128
"""For each operand: its buffer, with room to align that and to keep two addresses."""
CONTIGUOUS, SCALAR, BUFFERED = range(3)
"""How the loop reaches an operand's part of a tile."""

_MAX_RANK = 64
# NumPy's C API keeps an array's data pointer right after the object's header. Reading it there
# is a microsecond quicker than `ctypes.data`, which matters for the smallest calls.
_DATA_OFFSET = object.__basicsize__


@compiled
def run_tiles(
    start: int,
    stop: int,
    loop: int,
    lanes: int,
    constants: Array,
    array_ids: Array,
    axes: Array,
    operands: Array,
    work: Array,
) -> None:
    """Run the loop at the address `loop` on a range of tiles. The output is operand 0.

    The rows of `axes` are the shape, the tile's shape, and each operand's strides. Each row of
    `operands` is an item size, a kind of access, and the axis to copy along. `work` is int64.
    """
    pointers, held = work[: len(operands)], work[len(operands) : 2 * len(operands)]
    held[:] = 0
    extents, corner = stack_array(_MAX_RANK, np.int64), stack_array(_MAX_RANK, np.int64)
    rank, first_buffer = axes.shape[1], (np.int64(work.ctypes.data) + 16 * len(operands) + 63) & -64
    for number in range(start, stop):
        size, is_whole = 1, True
        for axis in range(rank - 1, -1, -1):
            length, extent = axes[0, axis], axes[1, axis]
            number, place = divmod(number, (length + extent - 1) // extent)
            corner[axis], extents[axis] = place * extent, min(extent, length - place * extent)
            size *= extents[axis]
            is_whole &= extents[axis] == extent

        out = 0
        for k in range(len(operands)):
            address = _read(array_ids[k], _DATA_OFFSET, np.int64(0))
            for axis in range(rank):
                address += corner[axis] * axes[2 + k, axis]
            pointers[k] = (
                first_buffer + k * _BUFFER_BYTES if operands[k, 1] == BUFFERED else address
            )
            if k == 0:
                out = address
            # A broadcast input's buffer often holds the right values already.
            elif operands[k, 1] == BUFFERED and not (is_whole and held[k] == address):
                _copy_tile(address, pointers[k], axes[2 + k], extents, operands[k], True)
                held[k] = address if is_whole else 0

        rest = size % lanes
        if size > rest:
            _call(loop, size - rest, pointers.ctypes.data, constants.ctypes.data)
        if rest:  # A whole vector would reach past the arrays, so the last goes through buffers.
            for k in range(len(operands)):
                itemsize, access = operands[k, 0], operands[k, 1]
                if access != SCALAR:
                    pointers[k] += (size - rest) * itemsize
                if access == CONTIGUOUS:
                    _memcpy(first_buffer + k * _BUFFER_BYTES, pointers[k], rest * itemsize)
                    pointers[k] = first_buffer + k * _BUFFER_BYTES
            _call(loop, lanes, pointers.ctypes.data, constants.ctypes.data)
            if operands[0, 1] == CONTIGUOUS:
                _memcpy(out + (size - rest) * operands[0, 0], first_buffer, rest * operands[0, 0])
        if operands[0, 1] == BUFFERED:
            _copy_tile(out, first_buffer, axes[2], extents, operands[0], False)


@helper
def _copy_tile(
    array: int, buffer: int, strides: Array, extents: Array, operand: Array, is_input: bool
) -> None:
    """Between an array and a row-major buffer, a line at a time."""
    index, steps = stack_array(_MAX_RANK, np.int64), stack_array(_MAX_RANK, np.int64)
    itemsize, along, last = operand[0], operand[2], len(strides) - 1
    step = itemsize
    for axis in range(last, -1, -1):
        index[axis], steps[axis] = 0, step
        step *= extents[axis]
    for _ in range(step // itemsize // extents[along]):
        line = buffer, steps[along], array, strides[along], extents[along]
        if not is_input:
            line = array, strides[along], buffer, steps[along], extents[along]
        if steps[along] == strides[along] == itemsize:
            _memcpy(line[0], line[2], extents[along] * itemsize)
        elif itemsize == 4:
            _copy_line(line, np.uint32(0), 4)
        elif itemsize == 8:
            _copy_line(line, np.uint64(0), 8)
        elif itemsize == 2:
            _copy_line(line, np.uint16(0), 2)
        else:
            _copy_line(line, np.uint8(0), 1)
        for axis in range(last, -1, -1):
            if axis != along:
                move = 1 if index[axis] + 1 < extents[axis] else -index[axis]
                index[axis] += move
                array += move * strides[axis]
                buffer += move * steps[axis]
                if move == 1:
                    break


@inlined
def _copy_line(line: tuple[int, int, int, int, int], like: Any, itemsize: int) -> None:
    target, target_stride, source, source_stride, count = line
    if source_stride == 0 and target_stride == itemsize:  # LLVM vectorizes this case.
        value = _read(source, 0, like)
        for at in range(count):
            _write(target, at * itemsize, value)
    else:
        for at in range(count):
            _write(target, at * target_stride, _read(source, at * source_stride, like))


def _pointer(builder: Any, address: Any, offset: Any, element_type: Any) -> Any:
    byte = builder.gep(builder.inttoptr(address, cgutils.voidptr_t), [offset])
    return builder.bitcast(byte, element_type.as_pointer())


@intrinsic
def _read(_: Any, address: Any, offset: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(builder, values[0], values[1], values[2].type), align=1)

    return like(types.int64, types.int64, like), emit


@intrinsic
def _write(_: Any, address: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(builder, values[0], values[1], values[2].type), align=1)

    return types.void(types.int64, types.int64, value), emit


@intrinsic
def _memcpy(_: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to, start = [builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2]]
        cgutils.raw_memcpy(builder, to, start, values[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def _call(_: Any, loop: Any, count: Any, pointers: Any, constants: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in values[1:]])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.uintp, types.uintp), emit
