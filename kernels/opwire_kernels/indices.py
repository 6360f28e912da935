"""Checks that indices are in range, before any kernel uses them."""

import math

from opwire_kernels.checks import all_true, is_deferred
from opwire_kernels.errors import BadIndexError, BadValueError
from opwire_kernels.table import Array, Namespace


def checked_segment_ids(xp: Namespace, segment_ids: Array, num_segments: int) -> Array:
    """The ids as a flat int64 array, each one negative or a valid segment."""
    if is_deferred(segment_ids):
        return _assumed_within(xp, segment_ids, -(2**62), num_segments)
    ids = checked_whole(xp, "segment_ids", segment_ids)
    if ids.dtype.kind == "f":
        ids = xp.maximum(ids, -1.0)
    if ids.size and (highest := ids.max().item()) >= num_segments:
        raise BadValueError(
            f"segment_ids: expected ids below num_segments, {num_segments}, got {highest}"
        )
    return ids.astype(xp.int64, copy=False)


def checked_indices(xp: Namespace, indices: Array, size: int) -> Array:
    """Indices into an axis, as a flat int64 array. Negative ones are counted from the end."""
    if size and is_deferred(indices):
        places = _assumed_within(xp, indices, -size, size)
        return xp.where(places < 0, places + size, places)
    places = checked_whole(xp, "indices", indices)
    if _are_counts_below(places, size):
        return places.astype(xp.int64, copy=False)
    ends = _ends(places)
    for end in ends:
        if not -size <= end < size:
            raise BadIndexError(f"indices: {end} is outside an axis of size {size}")
    places = places.astype(xp.int64, copy=False)
    return xp.where(places < 0, places + size, places) if ends and ends[0] < 0 else places


def checked_below(xp: Namespace, name: str, array: Array, limit: int) -> Array:
    """Classes or lengths from 0 to `limit` - 1, as a flat int64 array."""
    if limit and is_deferred(array):
        return _assumed_within(xp, array, 0, limit)
    flat = checked_whole(xp, name, array)
    for end in () if _are_counts_below(flat, limit) else _ends(flat):
        if not 0 <= end < limit:
            expected = f"values from 0 to {limit - 1}" if limit else "no values"
            raise BadValueError(f"{name}: expected {expected}, got {end}")
    return flat.astype(xp.int64, copy=False)


def checked_places(xp: Namespace, indices: Array, shape: tuple[int, ...]) -> Array:
    """Coordinates along the last axis, as flat indices into the leading axes of a shape."""
    count, depth = math.prod(indices.shape[:-1]), indices.shape[-1]
    if not depth:
        return xp.zeros(count, xp.int64)
    columns = xp.ascontiguousarray(indices.reshape(count, depth).T)
    places = checked_indices(xp, columns[0], shape[0])
    for axis in range(1, depth):
        places = places * shape[axis] + checked_indices(xp, columns[axis], shape[axis])
    return places


def checked_segment_count(xp: Namespace, segment_ids: Array) -> int:
    """How many segments sorted ids span."""
    ids = checked_whole(xp, "segment_ids", segment_ids)
    if not ids.size:
        return 0
    if (falls := ids[1:] < ids[:-1]).any():
        before, after = ids[:-1][falls][0].item(), ids[1:][falls][0].item()
        raise BadValueError(f"segment_ids: expected sorted ids, got {after} after {before}")
    for end in (ids[0].item(), last := ids[-1].item()):
        if not 0 <= end < 2**63 - 1:
            raise BadValueError(f"segment_ids: expected ids from 0 to 2^63 - 2, got {end}")
    return int(last) + 1


def checked_whole(xp: Namespace, name: str, array: Array) -> Array:
    """Whole numbers of any size, as a flat array of integers or of float64."""
    flat = array.reshape(-1)
    if flat.dtype.kind not in "iu":
        flat = flat.astype(xp.float64)
        whole = xp.isfinite(flat) & (flat == xp.floor(flat))
        if not whole.all():
            raise BadValueError(f"{name}: expected whole numbers, got {flat[~whole][0].item()}")
    return flat


def _assumed_within(xp: Namespace, array: Array, low: int, limit: int) -> Array:
    """As a flat int64 array. Any value that fails the deferred check is moved into the range."""
    flat = array.reshape(-1)
    if flat.dtype.kind not in "iu":
        flat = flat.astype(xp.float64)
    clipped = xp.clip(flat.astype(xp.int64, copy=False), low, limit - 1)
    all_true(clipped == flat)
    return clipped


def _are_counts_below(flat: Array, limit: int) -> bool:
    """Whether all are in [0, limit). One pass does: viewed as unsigned, a negative is large."""
    if flat.dtype.kind != "i" or not flat.size:
        return False
    return bool(
        flat.view(f"u{flat.itemsize}").max().item() < min(limit, 1 << 8 * flat.itemsize - 1)
    )


def _ends(flat: Array) -> tuple[float, ...]:
    return (flat.min().item(), flat.max().item()) if flat.size else ()
