"""The sum or the mean of any number of arrays, element by element."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from opwire_kernels import integer_sums
from opwire_kernels.extended import Extended, Number, rounded, unless_overflowed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(*arrays: Array, is_mean: bool) -> int:
    size = math.prod(np.broadcast_shapes(*{x.shape for x in arrays}))
    converted = sum([8 * x.size for x in arrays if is_mean and x.dtype.kind in "iu"])
    return 16 * size * (len(arrays).bit_length() + 4) + converted


@kernel("add_n", elementwise=True, scratch=_scratch)
def add_n(xp: Namespace, *arrays: Array, is_mean: bool) -> Array:
    count, are_integers = len(arrays), arrays[0].dtype.kind in "iu"
    if is_mean and are_integers:
        return integer_sums.total(xp, in_pairs, count, *arrays) / count
    if is_mean:
        return rounded(_total(xp, arrays) / count)
    if count == 1:
        return arrays[0].copy()
    return in_pairs(*arrays) if are_integers or count == 2 else rounded(_total(xp, arrays))


def _total(xp: Namespace, arrays: Sequence[Array]) -> Number:
    plain = unless_overflowed(xp, in_pairs, *arrays)
    return in_pairs(*arrays, lift=partial(Extended, xp)) if plain is None else plain


def in_pairs(*arrays: Array, lift: Callable[[Array], Number] = lambda x: x) -> Number:
    """Sums in a balanced tree, for accuracy. `lift` converts each array as it is needed."""
    if half := len(arrays) // 2:
        return in_pairs(*arrays[:half], lift=lift) + in_pairs(*arrays[half:], lift=lift)
    return lift(arrays[0])
