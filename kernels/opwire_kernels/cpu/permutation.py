"""The inverse of a permutation, in fewer passes than its composite takes."""

import numpy as np

from opwire_kernels.cpu.table import kernel
from opwire_kernels.errors import BadValueError
from opwire_kernels.indices import checked_below
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace


@kernel("invert_permutation", scratch=48)
def invert_permutation(xp: Namespace, x: Array) -> Array:
    """A repeated index leaves a -1 in the inverse, which is how it is detected."""
    inverse = empty((x.size,), np.int64)
    inverse.fill(-1)
    inverse[checked_below(xp, "x", x, x.size)] = np.arange(x.size)
    if inverse.min() < 0:
        raise BadValueError(
            f"x: expected each of 0 to {x.size - 1} once, got no {inverse.argmin()}"
        )
    return inverse.reshape(x.shape)
