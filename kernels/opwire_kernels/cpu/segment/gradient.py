import numpy as np

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.views import readable
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace


@kernel("unsorted_segment_prod_bp", scratch=40)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    ids = readable(checked_segment_ids(xp, segment_ids, num_segments))
    out, running = empty(data.shape, np.float64), np.ones(gradient.size)
    _products_of_others(readable(data), ids, readable(gradient), running, out.ravel())
    return out


@compiled
def _products_of_others(
    values: Array, ids: Array, gradient: Array, running: Array, out: Array
) -> None:
    """One pass gives each row the product of those before it, and a second of those after it."""
    width = len(values) // len(ids)
    for row in range(len(ids)):
        for i in range(width):
            at, slot = np.uintp(row * width + i), np.uintp(ids[row] * width + i)
            if ids[row] < 0:
                out[at] = 0
            else:
                out[at] = running[slot]
                running[slot] *= values[at]
    running[:] = 1
    for row in range(len(ids) - 1, -1, -1):
        if ids[row] >= 0:
            for i in range(width):
                at, slot = np.uintp(row * width + i), np.uintp(ids[row] * width + i)
                out[at] = out[at] * running[slot] * gradient[slot]
                running[slot] *= values[at]
