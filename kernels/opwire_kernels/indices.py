"""Checks on indices, which come before any kernel reads through them."""

from opwire_kernels.errors import BadValueError
from opwire_kernels.table import Array, Namespace


def checked_segment_ids(xp: Namespace, segment_ids: Array, num_segments: int) -> Array:
    """The ids as a flat int64 array, each one negative or a valid segment."""
    ids = _whole(xp, "segment_ids", segment_ids)
    if ids.dtype.kind == "f":
        ids = xp.maximum(ids, -1.0)
    if ids.size and (highest := ids.max().item()) >= num_segments:
        raise BadValueError(
            f"segment_ids: expected ids below num_segments, {num_segments}, got {highest}"
        )
    return ids.astype(xp.int64, copy=False)


def checked_indices(xp: Namespace, indices: Array, size: int) -> Array:
    """Indices into an axis, as a flat int64 array, counted from the front."""
    places = _whole(xp, "indices", indices)
    for end in (places.min().item(), places.max().item()) if places.size else ():
        if not -size <= end < size:
            raise BadValueError(f"indices: {end} is outside an axis of size {size}")
    places = places.astype(xp.int64, copy=False)
    return xp.where(places < 0, places + size, places)


def _whole(xp: Namespace, name: str, array: Array) -> Array:
    flat = array.reshape(-1)
    if flat.dtype.kind not in "iu":
        flat = flat.astype(xp.float64)
        whole = xp.isfinite(flat) & (flat == xp.floor(flat))
        if not whole.all():
            raise BadValueError(f"{name}: expected whole numbers, got {flat[~whole][0].item()}")
    return flat
