"""Checks on class labels and lengths, which come before any kernel reads through them."""

from opwire_kernels.errors import BadValueError
from opwire_kernels.indices import _whole
from opwire_kernels.table import Array, Namespace


def checked_below(xp: Namespace, name: str, array: Array, limit: int) -> Array:
    """Labels or lengths, as a flat int64 array. They do not count from the end."""
    flat = _whole(xp, name, array)
    for end in (flat.min().item(), flat.max().item()) if flat.size else ():
        if not 0 <= end < limit:
            raise BadValueError(f"{name}: expected values from 0 to {limit - 1}, got {end}")
    return flat.astype(xp.int64, copy=False)
