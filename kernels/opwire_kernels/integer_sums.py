"""Sums of integers or of their products, as float64, without rounding the terms first.

The integers are cut into digits so short that float64 adds them up exactly. Most need just one.
`add_up` takes float64 arrays, and each element that it gives is a sum of at most `count` terms.
"""

from collections.abc import Callable, Iterable, Iterator

from opwire_kernels.table import Array, Namespace

_EXACT_BITS = 53


def spare_bits(count: int) -> int:
    """How many bits each of `count` terms may have, if their sum in float64 is to be exact."""
    return _EXACT_BITS - count.bit_length()


def bits_used(x: Array) -> int:
    return int(max(-x.min().item(), x.max().item()).bit_length()) if x.size else 0


def total(xp: Namespace, add_up: Callable[..., Array], count: int, *arrays: Array) -> Array:
    """The sum that `add_up` takes of the elements of its arrays."""
    width, used = spare_bits(count), max(map(bits_used, arrays))
    if used <= width:
        return add_up(*[x.astype(xp.float64) for x in arrays])
    columns = (
        add_up(*[_digit(xp, x, place, width, used) for x in arrays]).astype(xp.int64)
        for place in range(0, used, width)
    )
    return _joined(xp, columns, width)


def sum_of_products(
    xp: Namespace, add_up: Callable[..., Array], count: int, x: Array, y: Array
) -> Array:
    """The sum that `add_up` takes of products of an element of x and an element of y."""
    x_used, y_used, width = bits_used(x), bits_used(y), spare_bits(count) // 2
    if x_used + y_used <= spare_bits(count) or not (x_used and y_used):
        return add_up(x.astype(xp.float64), y.astype(xp.float64))
    x_places, y_places = range(0, x_used, width), range(0, y_used, width)

    def terms(place: int) -> Iterator[Array]:
        for own in x_places:
            if place - own in y_places:
                x_digit = _digit(xp, x, own, width, x_used)
                yield add_up(x_digit, _digit(xp, y, place - own, width, y_used)).astype(xp.int64)

    places = range(0, x_places[-1] + y_places[-1] + 1, width)
    return _joined(xp, (sum(terms(place)) for place in places), width)


def _digit(xp: Namespace, x: Array, place: int, width: int, used: int) -> Array:
    """The `width` bits of x from bit `place` on. The highest digit carries the sign."""
    digit = (x.astype(xp.int64) if x.itemsize < 8 else x) >> place
    if place + width < used:
        digit &= (1 << width) - 1
    return digit.astype(xp.float64)


def _joined(xp: Namespace, columns: Iterable[Array], width: int) -> Array:
    """The total of sums of digits, lowest first.

    Carrying leaves digits of either sign, so that the high digits cannot cancel each other.
    """
    carry: Array = 0
    result: Array = 0.0
    unit = 1.0
    for column in columns:
        value = column + carry
        carry = (value + (1 << width - 1)) >> width
        result = result + (value - (carry << width)) * unit
        unit *= 2.0**width
    return xp.asarray(result + carry * unit)
