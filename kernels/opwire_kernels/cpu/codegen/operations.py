"""The scalar operations on vectors. No instruction has a fast-math flag."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from opwire_kernels.codegen.program import Instruction
from opwire_kernels.cpu.codegen import elementary, trigonometry
from opwire_kernels.cpu.codegen.casts import cast, truncated
from opwire_kernels.cpu.codegen.vector import (
    FLOAT32,
    FLOAT64,
    Vector,
    is_float,
    repeat_while,
    where,
)
from opwire_kernels.philox import philox


def emit(instruction: Instruction, operands: Sequence[Vector]) -> Vector:
    if instruction.op == "cast":
        return cast(operands[0], instruction.dtype)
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
    "philox": lambda key, counter, stream, high: where(high == 0, *philox(key, counter, stream)),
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
    **trigonometry.FUNCTIONS,
}
