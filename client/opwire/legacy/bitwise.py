# mypy: ignore-errors
# ruff: noqa
"""Integers as strings of bits, in two's complement."""

from typing import Annotated

from opwire.core.dtypes import INT64, is_float
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Spec, describe, spec_like, spec_of
from opwire.legacy._families import Elementwise
from opwire.legacy._fields import Indices, Integers, Many, Role
from opwire.legacy._adapter import Op


class Bitwise(Elementwise):
    x: Integers
    y: Integers

    example = {"tensors": [[5, 6, -8], 3]}


class BitwiseAnd(Bitwise, name="bitwise_and"):
    """The bits that are set in both."""

    tensorflow_names = onnx_names = ("BitwiseAnd",)


class BitwiseOr(Bitwise, name="bitwise_or"):
    """The bits that are set in either."""

    tensorflow_names = onnx_names = ("BitwiseOr",)


class BitwiseXor(Bitwise, name="bitwise_xor"):
    """The bits that are set in just one."""

    tensorflow_names = onnx_names = ("BitwiseXor",)


class Shift(Bitwise):
    differs = "A count that is negative or too large shifts every bit out, on any hardware."


class ShiftBits(Shift, name="shift_bits"):
    """x, shifted left by y bits."""

    tensorflow_names = ("LeftShift",)


class RShiftBits(Shift, name="rshift_bits"):
    """x, shifted right by y bits. A signed integer keeps its sign."""

    tensorflow_names = ("RightShift",)


class Rotation(Elementwise):
    """The count takes no part in promotion, which would change how far the bits go round."""

    x: Integers
    y: Indices

    differs = "Any count is taken modulo the width, and the sign bit goes round like the others."
    example = {"tensors": [[1, 2, -2], 63]}

    def infer(self) -> Spec:
        _check_no_floats(self)
        return super().infer()


class CyclicShiftBits(Rotation, name="cyclic_shift_bits"):
    """x, rotated left by y bits, in its own dtype."""


class CyclicRShiftBits(Rotation, name="cyclic_rshift_bits"):
    """x, rotated right by y bits, in its own dtype."""


class ToggleBits(Op, name="toggle_bits"):
    """Each of the arrays with every bit flipped, in its own dtype."""

    arrays: Annotated[Many, Role.INDICES]

    tensorflow_names = ("Invert",)
    onnx_names = ("BitwiseNot",)
    example = {"tensors": [[0, 5, -8]]}

    def infer(self) -> list[Spec]:
        _check_no_floats(self)
        return list(map(spec_like, self.arrays))

    def extent(self) -> int:
        return sum(x.size for x in self.arrays)


class BitsHammingDistance(Op, name="bits_hamming_distance"):
    """How many bits differ, in all, between two tensors with as many elements as each other."""

    x: Integers
    y: Integers

    differs = "Only the dtype's own bits count, where ND4J first extends the sign to 64."
    example = {"tensors": [[1, 2, 3], [1, 3, 0]]}

    def infer(self) -> Spec:
        if None not in (*self.x.shape, *self.y.shape) and self.x.size != self.y.size:
            raise InvalidArgumentError(
                f"y: expected as many elements as x, {self.x.size}, got {describe(self.y)}"
            )
        return spec_of((), INT64)


def _check_no_floats(op: Op) -> None:
    for name, tensor in op.keyed_inputs.items():
        if is_float(tensor.dtype):
            raise InvalidArgumentError(
                f"{name}: expected integers, got {describe(tensor)}; cast it first"
            )
