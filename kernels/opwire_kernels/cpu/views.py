"""Arrays in the one form that the kernels are compiled for."""

from opwire_kernels.table import Array


def readable(array: Array) -> Array:
    """A flat, aligned and read-only view or copy. Numba would compile anew for any other kind."""
    flat = array.ravel()
    if not flat.flags.aligned:
        flat = flat.copy()
    flat.setflags(write=False)
    return flat


def wrapping(array: Array) -> Array:
    """Signed integers as unsigned ones: the same bits, but Numba lets only the latter overflow."""
    return array.view(f"u{array.itemsize}") if array.dtype.kind == "i" else array
