"""Vectors for Numba kernels: LANES numbers that take Python's operators, each lane on its own.

LLVM maps them onto whatever registers the machine has. Left to vectorize a loop by itself, it
gives up at the first branch, and it cannot overlap the long chains of a polynomial.

A number beside a vector is broadcast to every lane. Loads widen to 64 bits, and stores narrow.
Their `count` is the number of elements left: lanes past it are neither read nor written.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from opwire_kernels.cpu.compiler import inlined, intrinsic
from opwire_kernels.table import Array

LANES = 16
"""Several registers' worth, so that the processor has others to work on while one waits."""
AHEAD = 256
"""How many elements ahead of a sequential read to `prefetch`."""

CACHE_LINE = 64
STREAMED_FROM = 8 << 20
"""An output of this many bytes bypasses the cache, which saves reading each line first."""
_IS_X86 = binding.get_process_triple().startswith("x86")

Vector: TypeAlias = Any


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lane: Any, llvm_lane: Any) -> None:
        super().__init__(f"{lane}x{LANES}")
        self.lane = lane
        self.llvm = ir.VectorType(llvm_lane, LANES)


register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))

FLOATS = VectorType(types.float64, ir.DoubleType())
WORDS = VectorType(types.uint64, ir.IntType(64))
MASK = VectorType(types.boolean, ir.IntType(1))


def vector_of(number: Any) -> VectorType:
    return FLOATS if isinstance(number, types.Float) else WORDS


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call one of LLVM's intrinsics. The name's suffix need only be unique, as LLVM corrects it."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    suffixes = ["".join(filter(str.isalnum, str(arg.type))) for arg in args]
    full_name = ".".join(["llvm", name, *suffixes])
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, args)


def repeated(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, LANES)(None)
    first = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, LANES)(None))


def _vectors(context: Any, builder: Any, kind: VectorType, types_: Any, values: Any) -> list[Any]:
    return [
        value
        if given == kind
        else repeated(builder, context.cast(builder, value, given, kind.lane))
        for given, value in zip(types_, values, strict=True)
    ]


def _define(function: Any, emit: Callable[..., Any], *kinds: VectorType, to: Any = None) -> None:
    """Extend a Python function or operator to vectors of these kinds."""

    def kind_of(operands: Any) -> Any:
        found = {operand for operand in operands if isinstance(operand, VectorType)}
        return found.pop() if len(found) == 1 and found <= {*kinds} else None

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: Any, _: Any) -> Any:
            kind = kind_of(operands)
            return None if kind is None else (to or kind)(*operands)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = kind_of(signature.args)
        return emit(builder, *_vectors(context, builder, kind, signature.args, values))

    for kind in kinds:
        for operands in ([kind], [kind, kind], [kind, types.Number], [types.Number, kind]):
            lower_builtin(function, *operands)(lower)


def _comparison(symbol: str) -> Callable[..., Any]:
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, symbol, a, b)


def _library(name: str) -> Callable[..., Any]:
    return lambda builder, a: call(builder, name, a.type, a)


for _name in ("add", "sub", "mul"):
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_function, getattr(ir.IRBuilder, f"f{_name}"), FLOATS)
        _define(_function, getattr(ir.IRBuilder, _name), WORDS)
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}
for _name, _symbol in _COMPARISONS.items():
    _define(getattr(operator, _name), _comparison(_symbol), FLOATS, to=MASK)
for _function, _name in {abs: "fabs", math.floor: "floor", math.sqrt: "sqrt"}.items():
    _define(_function, _library(_name), FLOATS)
_define(operator.truediv, ir.IRBuilder.fdiv, FLOATS)
_define(operator.neg, ir.IRBuilder.fneg, FLOATS)
_define(operator.lshift, ir.IRBuilder.shl, WORDS)
_define(operator.rshift, ir.IRBuilder.lshr, WORDS)
_define(operator.and_, ir.IRBuilder.and_, WORDS, MASK)
_define(operator.or_, ir.IRBuilder.or_, WORDS, MASK)
_define(operator.invert, ir.IRBuilder.not_, MASK)


@infer_global(operator.getitem)
class _Indexing(AbstractTemplate):  # type: ignore[misc]
    def generic(self, operands: Any, _: Any) -> Any:
        vector = operands[0]
        return vector.lane(vector, types.intp) if isinstance(vector, VectorType) else None


lower_builtin(operator.getitem, VectorType, types.intp)(
    lambda context, builder, signature, values: builder.extract_element(*values)
)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """A vector with the number in every lane."""
    kind = vector_of(number)
    return kind(kind.lane), lambda context, builder, signature, values: repeated(builder, *values)


@intrinsic
def with_lane(_: Any, vector: Any, index: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_element(values[0], values[2], values[1])

    return vector(vector, types.intp, vector.lane), emit


@intrinsic
def reinterpret(_: Any, vector: Any) -> Any:
    """Floats as their bits, or bits as floats."""
    kind = WORDS if vector == FLOATS else FLOATS

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], kind.llvm)

    return kind(vector), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = _vectors(context, builder, FLOATS, signature.args[1:], values[1:])
        return builder.select(values[0], *choices)

    return FLOATS(MASK, chosen, otherwise), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, "vector.reduce.or", cgutils.bool_t, *values)

    return types.boolean(MASK), emit


def _in_pairs(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = values
        while half := vector.type.count // 2:
            picks = ir.VectorType(cgutils.int32_t, half)
            halves = picks(list(range(half))), picks(list(range(half, 2 * half)))
            vector = combine(builder, *[builder.shuffle_vector(vector, vector, h) for h in halves])
        return builder.extract_element(vector, cgutils.int32_t(0))

    return types.float64(FLOATS), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added in pairs."""
    return _in_pairs(ir.IRBuilder.fadd)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane. No lane may be NaN."""
    return _in_pairs(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _vectors(context, builder, FLOATS, signature.args, values)
        return call(builder, "fma", FLOATS.llvm, *operands)

    return FLOATS(a, b, c), emit


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """By Horner's rule, from a tuple that starts with the lowest power."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *terms, result = [repeated(builder, c) for c in cgutils.unpack_tuple(builder, values[1])]
        for term in reversed(terms):
            result = call(builder, "fma", FLOATS.llvm, result, values[0], term)
        return result

    return FLOATS(FLOATS, coefficients), emit


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """The condition, with a hint to the compiler that it is usually false."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, "expect", cgutils.bool_t, *values, cgutils.false_bit)

    return types.boolean(types.boolean), emit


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
    """Lanes past `count` hold 1, which nearly every function accepts."""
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


def _storing(array: Any, nontemporal: bool) -> Any:
    kind = vector_of(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        narrow = builder.fptrunc if kind == FLOATS else builder.trunc
        vector = narrow(values[3], address.type.pointee)
        if nontemporal:
            hint = builder.module.add_metadata([cgutils.int32_t(1)])
            builder.store(vector, address, align=CACHE_LINE).set_metadata("nontemporal", hint)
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
    return _storing(array, nontemporal=False)


@intrinsic
def _store_nontemporal(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    return _storing(array, nontemporal=True)


@inlined
def stream(array: Array, index: int, count: int, vector: Vector) -> None:
    """`store` for an output, which bypasses the cache if it is large. Follow it with `fence`."""
    misalignment = (np.intp(array.ctypes.data) + index * itemsize(array)) % CACHE_LINE
    fills_lines = itemsize(array) * LANES >= CACHE_LINE and count >= LANES and not misalignment
    if fills_lines and len(array) * itemsize(array) >= STREAMED_FROM:
        _store_nontemporal(array, index, count, vector)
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
        for offset in range(0, context.get_abi_sizeof(address.type.pointee), CACHE_LINE):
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
        data.align = CACHE_LINE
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
    """The starts of the whole vectors that a range owns. Adjacent ranges never share one."""
    return range(start + -start % LANES, stop, LANES)


@intrinsic
def itemsize(_: Any, array: Any) -> Any:
    """`array.itemsize`, as a compile-time constant."""
    return types.intp(array), lambda *_: cgutils.intp_t(array.dtype.bitwidth // 8)
