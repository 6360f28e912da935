import numpy as np

from opwire_kernels.cpu.segment import grouped, scattered
from opwire_kernels.cpu.simd import LANES
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.views import readable, wrapping
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.pool import empty
from opwire_kernels.table import Array, Namespace

_STRIP = 1 << 17
_MAX_STRIPS = 64
# Partial products pay while each stands for several rows, and a strip's stay in the cache.
_ROWS_PER_PARTIAL = 6
_CACHED_PARTIALS = 1 << 20


def _strips(data: Array, rows: int, num_segments: int) -> int:
    """Into how many strips to scatter, or 0 to group instead. Shapes alone decide, not cores."""
    width = data.size // rows
    worthwhile = rows // (_ROWS_PER_PARTIAL * num_segments + 1)
    strips = int(max(1, min(_MAX_STRIPS, data.size // _STRIP, worthwhile)))
    suits = strips > 1 and num_segments * width <= _CACHED_PARTIALS
    return strips if suits or width < LANES or not num_segments else 0


def _scratch(data: Array, segment_ids: Array, *, num_segments: int) -> int:
    rows = segment_ids.size
    partials = (_strips(data, rows, num_segments) * 2) * (data.size // rows)
    return int(
        (8 if segment_ids.dtype == np.int64 else 32) * rows + 8 * num_segments * (1 + partials)
    )


@kernel("unsorted_segment_prod", scratch=_scratch)
def unsorted_segment_prod(
    xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int
) -> Array:
    def checked_ids() -> Array:
        return readable(checked_segment_ids(xp, segment_ids, num_segments))

    out = empty((num_segments, *data.shape[segment_ids.ndim :]), data.dtype)
    values, products = wrapping(readable(data)), wrapping(out.ravel())
    width = data.size // segment_ids.size
    one = 1.0 if data.dtype.kind == "f" else np.uint64(1)
    if strips := _strips(data, segment_ids.size, num_segments):
        # Scattering checks each id as it goes, which saves a pass over them.
        ids = readable(segment_ids) if segment_ids.dtype == np.int64 else checked_ids()
        if not scattered.multiply(values, ids, width, one, products, strips):
            checked_ids()  # This names the id, and raises.
    else:
        grouped.multiply(values, checked_ids(), width, one, products)
    return out
