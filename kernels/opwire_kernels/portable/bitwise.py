"""No shift here goes as far as the dtype's width: on a card, the result would be undefined."""

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

kernel.ufuncs(bitwise_and="bitwise_and", bitwise_or="bitwise_or", bitwise_xor="bitwise_xor")


@kernel("shift_bits", elementwise=True, ufunc="left_shift", scratch=32)
def shift_bits(xp: Namespace, x: Array, y: Array) -> Array:
    count, last = _unsigned(y), _last_bit(x)
    if (count <= last).all():
        return (_unsigned(x) << count).view(x.dtype)
    return ((_unsigned(x) << xp.minimum(count, last)) * (count <= last)).view(x.dtype)


@kernel("rshift_bits", elementwise=True, ufunc="right_shift", scratch=32)
def rshift_bits(xp: Namespace, x: Array, y: Array) -> Array:
    count, last = _unsigned(y), _last_bit(x)
    if (count <= last).all():
        return x >> y
    shifted = x >> xp.minimum(count, last).view(x.dtype)
    return shifted if x.dtype.kind == "i" else shifted * (count <= last)


@kernel("cyclic_shift_bits", elementwise=True, scratch=40)
def cyclic_shift_bits(xp: Namespace, x: Array, y: Array) -> Array:
    count = y.astype(f"u{x.itemsize}")
    return _rotated(x, count, xp.negative(count))


@kernel("cyclic_rshift_bits", elementwise=True, scratch=40)
def cyclic_rshift_bits(xp: Namespace, x: Array, y: Array) -> Array:
    count = y.astype(f"u{x.itemsize}")
    return _rotated(x, xp.negative(count), count)


@kernel("toggle_bits")
def toggle_bits(xp: Namespace, *arrays: Array) -> tuple[Array, ...]:
    return tuple([~x for x in arrays])


@kernel("bits_hamming_distance", scratch=32)
def bits_hamming_distance(xp: Namespace, x: Array, y: Array) -> Array:
    # Of a signed integer, the libraries would count the absolute value's bits.
    return xp.sum(xp.bitwise_count(_unsigned(x.ravel() ^ y.ravel())), dtype=xp.int64)


def _rotated(x: Array, left: Array, right: Array) -> Array:
    bits, last = _unsigned(x), _last_bit(x)
    return (bits << (left & last) | bits >> (right & last)).view(x.dtype)


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _last_bit(x: Array) -> int:
    return int(8 * x.itemsize - 1)
