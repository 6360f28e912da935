import numpy as np

from opwire_kernels.cpu.table import kernel
from opwire_kernels.indices import checked_below
from opwire_kernels.pool import empty
from opwire_kernels.portable import reorder as portable
from opwire_kernels.table import Array, Namespace


@kernel("invert_permutation", scratch=48)
def invert_permutation(xp: Namespace, x: Array) -> Array:
    """On the host an index may repeat, so the gap that it leaves can be looked for afterwards."""
    inverse = empty((x.size,), np.int64)
    inverse.fill(-1)
    inverse[checked_below(xp, "x", x, x.size)] = np.arange(x.size)
    if inverse.min() < 0:
        return portable.invert_permutation(xp, x)  # It says what is wrong.
    return inverse.reshape(x.shape)
