"""Puts arrays in the one form that the Numba kernels are compiled for."""

from opwire_kernels.table import Array


def is_dense(array: Array) -> bool:
    """Whether the array is contiguous and aligned, so that `readable` does not copy it."""
    return bool(array.flags.c_contiguous and array.flags.aligned)


def readable(array: Array) -> Array:
    """A flat, aligned and read-only view or copy. Numba would compile anew for any other kind."""
    flat = array.ravel()
    if not flat.flags.aligned:
        flat = flat.copy()
    flat.setflags(write=False)
    return flat


def wrapping(array: Array) -> Array:
    """A signed array viewed as unsigned, since Numba lets only unsigned arithmetic wrap around."""
    return array.view(f"u{array.itemsize}") if array.dtype.kind == "i" else array
