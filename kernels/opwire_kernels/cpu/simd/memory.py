"""Vectors to and from flat arrays, widened on the way in and narrowed on the way out.

`count` is how many elements are left. Lanes past it are neither read nor written.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from opwire_kernels.cpu.compiler import inlined, intrinsic
from opwire_kernels.cpu.simd.lanes import FLOATS, LANES, Vector, call, repeated, vector_of
from opwire_kernels.table import Array

AHEAD = 256
"""How many elements ahead of a sequential read to `prefetch`."""

_CACHE_LINE = 64
_STREAMED_FROM = 8 << 20
_IS_X86 = binding.get_process_triple().startswith("x86")


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    lanes = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(data, [index]), lanes.as_pointer())


def _is_whole(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(">=", count, count.type(LANES))


def _first_lanes(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(cgutils.int8_t, LANES)(list(range(LANES)))
    return builder.icmp_signed(
        "<", numbers, repeated(builder, builder.trunc(count, cgutils.int8_t))
    )


@intrinsic
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Spare lanes hold 1, which is in the domain of nearly everything."""
    kind = vector_of(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        narrow = address.type.pointee
        slot = cgutils.alloca_once(builder, narrow)
        with builder.if_else(_is_whole(builder, values[2]), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=1), slot)
            with part:
                args = address, cgutils.int32_t(1), _first_lanes(builder, values[2]), narrow(1)
                builder.store(call(builder, "masked.load", narrow, *args), slot)
        widen = builder.fpext if kind == FLOATS else builder.zext
        return widen(builder.load(slot), kind.llvm)

    return kind(array, types.intp, types.intp), emit


def _storing(array: Any, past_cache: bool) -> Any:
    kind = vector_of(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        narrow = builder.fptrunc if kind == FLOATS else builder.trunc
        vector = narrow(values[3], address.type.pointee)
        if past_cache:
            hint = builder.module.add_metadata([cgutils.int32_t(1)])
            builder.store(vector, address, align=_CACHE_LINE).set_metadata("nontemporal", hint)
            return
        with builder.if_else(_is_whole(builder, values[2]), likely=True) as (whole, part):
            with whole:
                builder.store(vector, address, align=1)
            with part:
                args = vector, address, cgutils.int32_t(1), _first_lanes(builder, values[2])
                call(builder, "masked.store", ir.VoidType(), *args)

    return types.void(array, types.intp, types.intp, kind), emit


@intrinsic
def store(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    return _storing(array, past_cache=False)


@intrinsic
def _store_past_cache(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    return _storing(array, past_cache=True)


@inlined
def stream(array: Array, index: int, count: int, vector: Vector) -> None:
    """`store` for an output. A kernel that uses it must end with a `fence`.

    An array too large to stay in the cache goes past it, which saves reading each line first.
    """
    misalignment = (np.intp(array.ctypes.data) + index * itemsize(array)) % _CACHE_LINE
    fills_lines = itemsize(array) * LANES >= _CACHE_LINE and count >= LANES and not misalignment
    if fills_lines and len(array) * itemsize(array) >= _STREAMED_FROM:
        _store_past_cache(array, index, count, vector)
    else:
        store(array, index, count, vector)


@intrinsic
def fence(_: Any) -> Any:
    """Make streamed stores visible to the other cores."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _IS_X86:  # LLVM's own fence does not order them there.
            call(builder, "x86.sse.sfence", ir.VoidType())

    return types.void(), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch a vector's worth of elements. An index past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        start = builder.bitcast(address, cgutils.voidptr_t)
        read, locality, is_data = map(cgutils.int32_t, (0, 3, 1))
        for offset in range(0, context.get_abi_sizeof(address.type.pointee), _CACHE_LINE):
            line = builder.gep(start, [cgutils.int32_t(offset)])
            call(builder, "prefetch", ir.VoidType(), line, read, locality, is_data)

    return types.void(array, types.intp), emit


@intrinsic
def stack_array(_: Any, size: Any, dtype: Any) -> Any:
    """An array that lives until the calling function returns. `size` must be a constant."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(array_type.dtype)
        data = cgutils.alloca_once(builder, element, size=size.literal_value)
        data.align = _CACHE_LINE
        array = context.make_array(array_type)(context, builder)
        itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
        shape = [context.get_constant(types.intp, size.literal_value)]
        context.populate_array(
            array, data=data, shape=shape, strides=[itemsize], itemsize=itemsize, meminfo=None
        )
        return array._getvalue()

    return array_type(size, dtype), emit


@inlined
def vectors(start: int, stop: int) -> range:
    """Where the vectors begin that belong to a range. Adjacent ranges share out all of them."""
    return range(start + -start % LANES, stop, LANES)


@intrinsic
def itemsize(_: Any, array: Any) -> Any:
    """Unlike the array's attribute, this is a constant to the compiler."""
    return types.intp(array), lambda *_: cgutils.intp_t(array.dtype.bitwidth // 8)
