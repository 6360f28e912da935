import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from opwire_kernels import integer_sums
from opwire_kernels.extended import Extended, Number, rounded, unless_overflowed
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(*arrays: Array) -> int:
    size = math.prod(np.broadcast_shapes(*{x.shape for x in arrays}))
    return 16 * size * (len(arrays).bit_length() + 4)


@kernel("mergeadd", elementwise=True, scratch=_scratch)
def mergeadd(xp: Namespace, *arrays: Array) -> Array:
    if len(arrays) == 1:
        return arrays[0].copy()
    has_partial_sums = len(arrays) > 2 and arrays[0].dtype.kind == "f"
    return rounded(_total(xp, arrays)) if has_partial_sums else in_pairs(*arrays)


def _mean_scratch(*arrays: Array) -> int:
    """Integers are all converted at once."""
    return _scratch(*arrays) + sum([8 * x.size for x in arrays if x.dtype.kind in "iu"])


@kernel("mergeavg", elementwise=True, scratch=_mean_scratch)
def mergeavg(xp: Namespace, *arrays: Array) -> Array:
    if arrays[0].dtype.kind in "iu":
        return integer_sums.total(xp, in_pairs, len(arrays), *arrays) / len(arrays)
    return rounded(_total(xp, arrays) / len(arrays))


def _total(xp: Namespace, arrays: Sequence[Array]) -> Number:
    plain = unless_overflowed(xp, in_pairs, *arrays)
    return in_pairs(*arrays, lift=partial(Extended, xp)) if plain is None else plain


def in_pairs(*arrays: Array, lift: Callable[[Array], Number] = lambda x: x) -> Number:
    """A balanced tree, which keeps the sum accurate."""
    if half := len(arrays) // 2:
        return in_pairs(*arrays[:half], lift=lift) + in_pairs(*arrays[half:], lift=lift)
    return lift(arrays[0])
