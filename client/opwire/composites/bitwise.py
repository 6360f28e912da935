"""Rotating, flipping and counting bits."""

from collections.abc import Sequence

from opwire.core.dtypes import INT64, is_float
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import describe
from opwire.ir import Value, composite, elementwise
from opwire.ir.params import Indices, Integers
from opwire.ir.rules import is_known
from opwire.primitives.arithmetic import as_unsigned
from opwire.primitives.bitwise import bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right
from opwire.primitives.comparison import invert
from opwire.primitives.shape import reshape_as

_rotation = elementwise(example={"tensors": [[1, 2, -2], 63]})


@_rotation
def cyclic_shift_bits(x: Integers, y: Indices) -> Value:
    """x, rotated left by y bits, in its own dtype."""
    return _rotated(x, *_counts(x, y))


@_rotation
def cyclic_rshift_bits(x: Integers, y: Indices) -> Value:
    """x, rotated right by y bits, in its own dtype."""
    return _rotated(x, *reversed(_counts(x, y)))


def _counts(x: Value, y: Value) -> tuple[Value, Value]:
    """The two shifts of a rotation: y modulo the width of x's own dtype, and the rest of it."""
    width = 8 * x.dtype.itemsize
    count = bitwise_and(_integers("y", y).astype(f"uint{width}"), width - 1)
    return count, width - count


def _rotated(x: Value, left: Value, right: Value) -> Value:
    bits = as_unsigned(x)
    return bitwise_or(shift_left(bits, left), shift_right(bits, right)).astype(x.dtype)


@composite(example={"tensors": [[0, 5, -8]]})
def toggle_bits(arrays: Sequence[Indices]) -> list[Value]:
    """Each of the arrays with every bit flipped, in its own dtype."""
    return [invert(_integers(f"arrays[{k}]", x)) for k, x in enumerate(arrays)]


def _integers(name: str, x: Value) -> Value:
    if is_float(x.dtype):
        raise InvalidArgumentError(f"{name}: expected integers, got {describe(x)}; cast it first")
    return x


@composite(example={"tensors": [[1, 2, 3], [1, 3, 0]]})
def bits_hamming_distance(x: Integers, y: Integers) -> Value:
    """How many bits differ, in all, between two tensors with as many elements as each other."""
    if is_known(x.shape, y.shape) and x.size != y.size:
        raise InvalidArgumentError(
            f"y: expected as many elements as x, {x.size}, got {describe(y)}"
        )
    return _count_differing_bits(x, reshape_as(y, x)).sum()


@elementwise(name="count_differing_bits", internal=True)
def _count_differing_bits(x: Integers, y: Integers) -> Value:
    """Counts within each pair of bits, then each four and each byte, and adds up the bytes."""
    bits, size = as_unsigned(bitwise_xor(x, y)), x.dtype.itemsize
    in_each_byte = int.from_bytes(b"\1" * size)

    def kept(bits: Value, mask: int) -> Value:
        return bitwise_and(bits, mask * in_each_byte)

    bits -= kept(shift_right(bits, 1), 0x55)
    bits = kept(bits, 0x33) + kept(shift_right(bits, 2), 0x33)
    bits = kept(bits + shift_right(bits, 4), 0x0F)
    return shift_right(bits * in_each_byte, 8 * size - 8).astype(INT64)
