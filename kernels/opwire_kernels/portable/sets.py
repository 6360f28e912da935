"""Tensors as sets of values."""

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel(
    "unique_with_counts", scratch=lambda x: (56 + 2 * max(x.dtype.itemsize, 8)) * x.size, cost=16
)
def unique_with_counts(xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
    flat = x.reshape(-1)
    _, first, in_sorted, counts = xp.unique(
        flat, return_index=True, return_inverse=True, return_counts=True, equal_nan=False
    )
    order = xp.argsort(first)
    places = xp.empty(order.size, xp.int64)
    places[order] = xp.arange(order.size)
    return flat[first[order]], places[in_sorted], counts[order]


@kernel("listdiff", scratch=lambda x, y: 80 * (x.size + y.size), cost=16)
def listdiff(xp: Namespace, x: Array, y: Array) -> tuple[Array, Array]:
    if y.dtype.kind == "f" and (is_nan := xp.isnan(y)).any():
        y = y[~is_nan]  # CuPy sorts a negative NaN first, which misleads its binary search.
    places = xp.flatnonzero(xp.isin(x, y, invert=True))
    return x[places], places
