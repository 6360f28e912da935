"""A scalar program as the LLVM IR of one loop over vectors. It has no fast-math flags.

The loop's arguments are:

- `count`, the number of elements, which is a positive multiple of the lanes;
- `operands`, the addresses of the output and each input, and then their strides in bytes;
- `constants`, which have 8 bytes each;
- `streams`, which is not 0 if the output is aligned and should bypass the cache.
"""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from opwire_kernels.codegen.program import DType, Instruction, ScalarProgram
from opwire_kernels.cpu.codegen import elementary
from opwire_kernels.cpu.codegen.casts import cast, truncated
from opwire_kernels.cpu.codegen.vector import (
    BOOL,
    FLOAT32,
    FLOAT64,
    Builder,
    Vector,
    is_float,
    libm,
    repeat_while,
    scalar_type,
    where,
)
from opwire_kernels.cpu.tiles import CONTIGUOUS, SCALAR, STRIDED

_BYTE = np.dtype(np.uint8)
_MODULE = """\
{declarations}
define void @loop(i64 %count, ptr %operands, ptr %constants, i64 %streams) nounwind
    "prefer-vector-width"="512" "min-legal-vector-width"="512" {{
entry:
  %slot0 = alloca [{lanes} x double], align 64
  %slot1 = alloca [{lanes} x double], align 64
{body}
  ret void
}}
"""


def render(program: ScalarProgram, accesses: tuple[int, ...], lanes: int) -> str:
    """`accesses` says whether each input is `CONTIGUOUS`, `SCALAR` or `STRIDED`."""
    builder, values = Builder(lanes), dict[int, Vector]()
    first = len(program.inputs) + len(program.constants)
    out, *inputs = [
        builder.assign(f"load ptr, ptr {_element(builder, 'ptr', '%operands', number)}")
        for number in range(1 + len(program.inputs))
    ]

    def emit_ready_instructions() -> None:
        for number, instruction in enumerate(program.body, first):
            if number not in values and all(arg in values for arg in instruction.args):
                values[number] = _emit(instruction, [values[arg] for arg in instruction.args])

    # What follows from scalars alone is computed before the loop.
    strides = {}
    for number, dtype in enumerate(program.inputs):
        if accesses[number] == SCALAR:
            values[number] = _broadcast(builder, dtype, inputs[number])
        elif accesses[number] == STRIDED:
            address = _element(builder, "i64", "%operands", 2 + len(inputs) + number)
            strides[number] = builder.assign(f"load i64, ptr {address}")
    for number, dtype in enumerate(program.constants):
        address = _element(builder, "i64", "%constants", number)
        values[len(inputs) + number] = _broadcast(builder, dtype, address)
    emit_ready_instructions()

    before = builder.block
    builder.start_block("loop")
    at = builder.assign(f"phi i64 [0, %{before}], [%next, %stored]")
    for number, dtype in enumerate(program.inputs):
        if accesses[number] == CONTIGUOUS:
            values[number] = _load(builder, dtype, inputs[number], at)
        elif accesses[number] == STRIDED:
            values[number] = _gather(builder, dtype, inputs[number], at, strides[number])
    emit_ready_instructions()
    _store(values[first + len(program.body) - 1], out, at)
    builder.lines.append(f"  %next = add i64 {at}, {lanes}")
    has_more = builder.assign("icmp ult i64 %next, %count")
    builder.start_block("end", f"i1 {has_more}, label %loop, label %end")
    declarations, body = "\n".join(builder.declarations.values()), "\n".join(builder.lines)
    return _MODULE.format(declarations=declarations, lanes=lanes, body=body)


def _stored(dtype: DType) -> DType:
    return _BYTE if dtype == BOOL else dtype


def _element(builder: Builder, element_type: str, array: str, index: int | str) -> str:
    return builder.assign(f"getelementptr {element_type}, ptr {array}, i64 {index}")


def _load(builder: Builder, dtype: DType, array: str, at: str) -> Vector:
    stored = _stored(dtype)
    address = _element(builder, scalar_type(stored), array, at)
    loaded = builder.vector(stored, f"load {builder.type(stored)}, ptr {address}, align 1")
    return cast(loaded, dtype)


def _gather(builder: Builder, dtype: DType, array: str, at: str, stride: str) -> Vector:
    gathered, scalar = Vector(builder, _stored(dtype), "poison"), scalar_type(_stored(dtype))
    address = _element(builder, "i8", array, builder.assign(f"mul i64 {at}, {stride}"))
    for lane in range(builder.lanes):
        item = builder.assign(f"load {scalar}, ptr {address}, align 1")
        insert = f"insertelement {gathered}, {scalar} {item}, i32 {lane}"
        gathered = builder.vector(gathered.dtype, insert)
        address = _element(builder, "i8", address, stride)
    return cast(gathered, dtype)


def _broadcast(builder: Builder, dtype: DType, address: str) -> Vector:
    stored = _stored(dtype)
    one = f"<1 x {scalar_type(stored)}>"
    loaded = builder.assign(f"load {one}, ptr {address}, align 1")
    shuffle = f"shufflevector {one} {loaded}, {one} poison, <{builder.lanes} x i32> zeroinitializer"
    return cast(builder.vector(stored, shuffle), dtype)


def _store(x: Vector, array: str, at: str) -> None:
    x, builder = cast(x, _stored(x.dtype)), x.builder
    address = _element(builder, scalar_type(x.dtype), array, at)
    alignment = min(builder.lanes * x.dtype.itemsize, 64)
    streams = builder.assign("icmp ne i64 %streams, 0")
    builder.start_block("stream", f"i1 {streams}, label %stream, label %store")
    builder.lines.append(f"  store {x}, ptr {address}, align {alignment}, !nontemporal !{{i32 1}}")
    builder.start_block("store", "label %stored")
    builder.lines.append(f"  store {x}, ptr {address}, align 1")
    builder.start_block("stored")


def _emit(instruction: Instruction, operands: list[Vector]) -> Vector:
    if instruction.op == "cast":
        return cast(operands[0], instruction.dtype)
    if instruction.op in LIBM:
        return libm(instruction.op, *operands)
    return _VECTORIZED[instruction.op](*operands)


def _extreme(beats: Callable[[Vector, Vector], Vector], x: Vector, y: Vector) -> Vector:
    """Of two zeros it gives the second, as NumPy does on x86."""
    chosen = where(beats(x, y), x, y)
    return where(x != x, x, chosen) if is_float(x.dtype) else chosen


def _sign(x: Vector) -> Vector:
    return where(x > 0, 1, where(x < 0, -1, where(x == 0, 0, x)))


def _divide(x: Vector, y: Vector) -> Vector:
    if is_float(x.dtype):
        return x / y
    y = where(y == 0, 1, y)
    if x.dtype.kind == "i":  # The least integer divided by -1 would trap.
        x, y = where(y == -1, -x, x), where(y == -1, 1, y)
    if x.dtype.itemsize == 8:
        return x / y
    # Vector units divide only floats. With twice the width, truncating their quotient is exact.
    real = FLOAT64 if x.dtype.itemsize == 4 else FLOAT32
    return truncated(cast(x, real) / cast(y, real), x.dtype)


def _power(x: Vector, y: Vector) -> Vector:
    if is_float(x.dtype):
        return elementary.power(x, y)

    def square(product: Vector, base: Vector, exponent: Vector) -> tuple[Vector, list[Vector]]:
        product = where((exponent & 1) == 1, product * base, product)
        return exponent > 1, [product, base * base, exponent >> 1]

    return repeat_while(square, x.like(1), x, where(y < 0, 0, y))[0]


def _shift_left(x: Vector, y: Vector) -> Vector:
    return where(y.bits < 8 * x.dtype.itemsize, x << y, 0)


def _shift_right(x: Vector, y: Vector) -> Vector:
    width = 8 * x.dtype.itemsize
    return where(y.bits < width, x >> y, x >> (width - 1) if x.dtype.kind == "i" else 0)


LIBM = {"tan", "asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"}
"""The operations that the C library computes, one element at a time."""

_VECTORIZED: dict[str, Callable[..., Vector]] = {
    "select": where,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": partial(_extreme, operator.gt),
    "minimum": partial(_extreme, operator.lt),
    "negative": operator.neg,
    "abs": abs,
    "sign": _sign,
    "divide": _divide,
    "power": _power,
    "floor": lambda x: x.intrinsic("floor"),
    "rint": lambda x: x.intrinsic("rint"),
    "trunc": lambda x: x.intrinsic("trunc"),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "copysign": lambda x, y: x.intrinsic("copysign", y),
    **elementary.FUNCTIONS,
}
