"""Integers as strings of bits, in two's complement."""

from opwire.ir import Definition
from opwire.ir.params import Integers
from opwire.primitives.scalar import scalar_op


def _integers(x: Integers, y: Integers) -> None: ...


def _bitwise(name: str, kernel: str, doc: str) -> Definition:
    return scalar_op(name, _integers, doc, kernel=kernel, example={"tensors": [[5, 6, -8], 3]})


bitwise_and = _bitwise("bitwise_and", "and", "The bits that are set in both.")
bitwise_or = _bitwise("bitwise_or", "or", "The bits that are set in either.")
bitwise_xor = _bitwise("bitwise_xor", "xor", "The bits that are set in just one.")
shift_left = _bitwise("shift_bits", "shift_left", "x, shifted left by y bits.")
shift_right = _bitwise(
    "rshift_bits", "shift_right", "x, shifted right by y bits. A signed integer keeps its sign."
)
