"""Applies an `Operation` that is chosen at run time, so that one compiled kernel serves them all.

If the operation is a constant, the compiler removes the choice.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from opwire_kernels.cpu.compiler import intrinsic
from opwire_kernels.cpu.simd import VectorType, repeated
from opwire_kernels.folding import Operation

ADD, MULTIPLY, MAXIMUM, MINIMUM, SUBTRACT, DIVIDE = map(int, list(Operation)[: Operation.ASSIGN])


def _extreme(builder: Any, symbol: str, a: Any, b: Any, is_float: bool) -> Any:
    if not is_float:
        return builder.select(builder.icmp_unsigned(symbol, b, a), b, a)
    # The first choice is one instruction on x86, and keeps a NaN in a.
    chosen = builder.select(builder.fcmp_ordered(symbol, b, a), b, a)
    return builder.select(builder.fcmp_unordered("uno", b, b), b, chosen)


def _apply(builder: Any, operation: int, a: Any, b: Any, is_float: bool) -> Any:
    if operation in (MAXIMUM, MINIMUM):
        return _extreme(builder, ">" if operation == MAXIMUM else "<", a, b, is_float)
    name = {ADD: "add", MULTIPLY: "mul", SUBTRACT: "sub", DIVIDE: "div"}[operation]
    return getattr(builder, "f" * is_float + name)(a, b)


@intrinsic
def combine(_: Any, operation: Any, total: Any, operand: Any) -> Any:
    """`total` combined with `operand`. Each is a vector or a number. Integers are never divided."""
    lane = total.lane if isinstance(total, VectorType) else total
    is_float = isinstance(lane, types.Float)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choice, a, b = values
        if not isinstance(operand, VectorType):
            b = context.cast(builder, b, operand, lane)
            b = repeated(builder, b) if isinstance(total, VectorType) else b
        result, end = cgutils.alloca_once_value(builder, a), builder.append_basic_block()
        switch = builder.switch(choice, end)
        for case in (ADD, MULTIPLY, MAXIMUM, MINIMUM, SUBTRACT, *[DIVIDE] * is_float):
            switch.add_case(case, block := builder.append_basic_block())
            builder.position_at_end(block)
            builder.store(_apply(builder, case, a, b, is_float), result)
            builder.branch(end)
        builder.position_at_end(end)
        return builder.load(result)

    return total(types.intp, total, operand), emit
