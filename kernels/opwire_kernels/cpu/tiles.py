"""Runs a generated loop, which is one-dimensional, over arrays of any shape and strides.

The work is cut into tiles that fit the cache. An operand whose part of a tile is not a single line
is copied through a buffer. Numba compiles this once, so each generated loop stays small.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from opwire_kernels.cpu.compiler import compiled, helper, inlined, intrinsic
from opwire_kernels.cpu.simd import CACHE_LINE, fence, stack_array
from opwire_kernels.table import Array

TILE_SIZE = 4096
_BUFFER_BYTES = 8 * TILE_SIZE
WORK_BYTES = _BUFFER_BYTES + 128
"""Scratch for each operand: its buffer, padding to align that, and three int64 values."""
CONTIGUOUS, SCALAR, STRIDED, BUFFERED = range(4)
"""How the loop reaches an operand's part of a tile. A buffer is contiguous."""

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
    may_stream: bool,
    constants: Array,
    array_ids: Array,
    axes: Array,
    operands: Array,
    work: Array,
) -> None:
    """Run the loop at the address `loop` on a range of tiles. The output is operand 0.

    The rows of `axes` are the shape, the tile's shape, and each operand's strides. Each row of
    `operands` is an item size, a kind of access, and the axis of its lines. `work` is int64.
    """
    count, rank = len(operands), axes.shape[1]
    pointers, steps, held = work[:count], work[count : 2 * count], work[2 * count : 3 * count]
    held[:] = 0
    buffers: Any = (np.int64(work.ctypes.data) + 24 * count + CACHE_LINE) & -CACHE_LINE
    extents, corner = stack_array(_MAX_RANK, np.int64), stack_array(_MAX_RANK, np.int64)
    for number in range(start, stop):
        size, is_whole = 1, True
        for axis in range(rank - 1, -1, -1):
            length, extent = axes[0, axis], axes[1, axis]
            number, place = divmod(number, (length + extent - 1) // extent)
            corner[axis], extents[axis] = place * extent, min(extent, length - place * extent)
            size *= extents[axis]
            is_whole &= extents[axis] == extent

        out = 0
        for k in range(count):
            itemsize, access, along = operands[k, 0], operands[k, 1], operands[k, 2]
            address = _read(array_ids[k], _DATA_OFFSET, np.int64(0))
            for axis in range(rank):
                address += corner[axis] * axes[2 + k, axis]
            pointers[k] = buffers + k * _BUFFER_BYTES if access == BUFFERED else address
            steps[k] = axes[2 + k, along] if access == STRIDED else itemsize
            if k == 0:
                out = address
            # A broadcast input's buffer often holds the right values already.
            elif access == BUFFERED and not (is_whole and held[k] == address):
                _copy_tile(address, pointers[k], axes[2 + k], extents, operands[k], True)
                held[k] = address if is_whole else 0

        rest = size % lanes
        if size > rest:
            streams = may_stream and operands[0, 1] == CONTIGUOUS and out % CACHE_LINE == 0
            _call(loop, size - rest, work.ctypes.data, constants.ctypes.data, streams)
        if rest:  # A whole vector would reach past the arrays, so the last goes through buffers.
            for k in range(count):
                itemsize, access = operands[k, 0], operands[k, 1]
                buffer = buffers + k * _BUFFER_BYTES
                if access != SCALAR:
                    pointers[k] += (size - rest) * steps[k]
                if access in (CONTIGUOUS, STRIDED):
                    _copy_line(buffer, itemsize, pointers[k], steps[k], rest, itemsize)
                    pointers[k], steps[k] = buffer, itemsize
                if k and access != SCALAR:  # Stale values in the last lanes could raise flags.
                    padding = pointers[k] + rest * itemsize
                    _copy_line(padding, itemsize, pointers[k], 0, lanes - rest, itemsize)
            _call(loop, lanes, work.ctypes.data, constants.ctypes.data, False)
            if operands[0, 1] == CONTIGUOUS:
                _memcpy(out + (size - rest) * steps[0], buffers, rest * steps[0])
        if operands[0, 1] == BUFFERED:
            _copy_tile(out, buffers, axes[2], extents, operands[0], False)
    fence()


@helper
def _copy_tile(
    array: int, buffer: int, strides: Array, extents: Array, operand: Array, is_input: bool
) -> None:
    """Copy a tile between an array and a row-major buffer, a line at a time."""
    index, steps = stack_array(_MAX_RANK, np.int64), stack_array(_MAX_RANK, np.int64)
    itemsize, along, last = operand[0], operand[2], len(strides) - 1
    step = itemsize
    for axis in range(last, -1, -1):
        index[axis], steps[axis] = 0, step
        step *= extents[axis]
    for _ in range(step // itemsize // extents[along]):
        if is_input:
            _copy_line(buffer, steps[along], array, strides[along], extents[along], itemsize)
        else:
            _copy_line(array, strides[along], buffer, steps[along], extents[along], itemsize)
        for axis in range(last, -1, -1):
            if axis != along:
                move = 1 if index[axis] + 1 < extents[axis] else -index[axis]
                index[axis] += move
                array += move * strides[axis]
                buffer += move * steps[axis]
                if move == 1:
                    break


@helper
def _copy_line(
    target: int, target_step: int, source: int, source_step: int, count: int, itemsize: int
) -> None:
    line = target, target_step, source, source_step, count
    if target_step == source_step == itemsize:
        _memcpy(target, source, count * itemsize)
    elif itemsize == 4:
        _copy_items(line, np.uint32(0), 4)
    elif itemsize == 8:
        _copy_items(line, np.uint64(0), 8)
    elif itemsize == 2:
        _copy_items(line, np.uint16(0), 2)
    else:
        _copy_items(line, np.uint8(0), 1)


@inlined
def _copy_items(line: tuple[int, int, int, int, int], like: Any, itemsize: int) -> None:
    target, target_step, source, source_step, count = line
    if source_step == 0 and target_step == itemsize:  # LLVM vectorizes this case.
        value = _read(source, 0, like)
        for at in range(count):
            _write(target, at * itemsize, value)
    else:
        for at in range(count):
            _write(target, at * target_step, _read(source, at * source_step, like))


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
def _call(_: Any, loop: Any, count: Any, pointers: Any, constants: Any, streams: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in values[1:]])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.uintp, types.uintp, types.int64), emit
