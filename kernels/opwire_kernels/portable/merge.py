import math
from collections.abc import Sequence

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _scratch(*arrays: Array) -> int:
    size = math.prod(np.broadcast_shapes(*{x.shape for x in arrays}))
    return 8 * size * (len(arrays).bit_length() + 3)


@kernel("mergeavg", elementwise=True, scratch=_scratch)
def mergeavg(xp: Namespace, *arrays: Array) -> Array:
    mean = _total(arrays, 1) / len(arrays)
    if (is_finite := xp.isfinite(mean)).all():
        return mean
    scale = 0.5 ** len(arrays).bit_length()  # A power of two, so it rounds nothing large.
    return xp.where(is_finite, mean, _total(arrays, scale) / (len(arrays) * scale))


def _total(arrays: Sequence[Array], scale: float) -> Array:
    """In pairs, which keeps the sum accurate."""
    if half := len(arrays) // 2:
        return _total(arrays[:half], scale) + _total(arrays[half:], scale)
    return arrays[0] if scale == 1 else arrays[0] * scale
