"""The vector types and their arithmetic. A number beside a vector stands in every lane."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from opwire_kernels.cpu.compiler import intrinsic

LANES = 16
"""Several registers' worth, so that the processor has others to work on while one waits."""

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
    """Call one of LLVM's intrinsics. LLVM mends the name's type suffix, which must be unique."""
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
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "ge": ">=",
    "gt": ">",
}.items():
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
    kind = vector_of(number)
    return kind(kind.lane), lambda context, builder, signature, values: repeated(builder, *values)


@intrinsic
def with_lane(_: Any, vector: Any, index: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_element(values[0], values[2], values[1])

    return vector(vector, types.intp, vector.lane), emit


@intrinsic
def reinterpret(_: Any, vector: Any) -> Any:
    """Floats as their bits, or bits as the floats that they spell."""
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
    """No lane may be NaN."""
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
    """The condition, with a hint to keep the branch that it guards out of the loop's way."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, "expect", cgutils.bool_t, *values, cgutils.false_bit)

    return types.boolean(types.boolean), emit
