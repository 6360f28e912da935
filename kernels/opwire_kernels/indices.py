"""Checks on indices, which come before any kernel reads through them."""

from opwire_kernels.errors import BadValueError
from opwire_kernels.table import Array, Namespace


def checked_segment_ids(xp: Namespace, segment_ids: Array, num_segments: int) -> Array:
    """The ids as a flat int64 array, each one negative or a valid segment."""
    ids = segment_ids.reshape(-1)
    if ids.dtype.kind not in "iu":
        ids = ids.astype(xp.float64)
        whole = xp.isfinite(ids) & (ids == xp.floor(ids))
        if not whole.all():
            raise BadValueError(f"segment_ids: expected whole numbers, got {ids[~whole][0].item()}")
        ids = xp.maximum(ids, -1.0)
    if ids.size and (highest := ids.max().item()) >= num_segments:
        raise BadValueError(
            f"segment_ids: expected ids below num_segments, {num_segments}, got {highest}"
        )
    return ids.astype(xp.int64, copy=False)
