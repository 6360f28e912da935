"""Integers as strings of bits, in two's complement."""

from opwire.composites import bitwise
from opwire.ops.api import declare
from opwire.primitives.bitwise import bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right

_ANY_SHIFT = "A count that is negative or too large shifts every bit out, on any hardware."
_ANY_ROTATION = "Any count is taken modulo the width, and the sign bit goes round like the others."

declare("BitwiseAnd", bitwise_and, tensorflow="BitwiseAnd", onnx="BitwiseAnd")
declare("BitwiseOr", bitwise_or, tensorflow="BitwiseOr", onnx="BitwiseOr")
declare("BitwiseXor", bitwise_xor, tensorflow="BitwiseXor", onnx="BitwiseXor")
declare("ShiftBits", shift_left, tensorflow="LeftShift", differs=_ANY_SHIFT)
declare("RShiftBits", shift_right, tensorflow="RightShift", differs=_ANY_SHIFT)
declare("CyclicShiftBits", bitwise.cyclic_shift_bits, differs=_ANY_ROTATION)
declare("CyclicRShiftBits", bitwise.cyclic_rshift_bits, differs=_ANY_ROTATION)
declare("ToggleBits", bitwise.toggle_bits, tensorflow="Invert", onnx="BitwiseNot")
declare(
    "BitsHammingDistance",
    bitwise.bits_hamming_distance,
    differs="Only the dtype's own bits count, where ND4J first extends the sign to 64.",
)
