"""Sorting, and picking elements by their place in sorted order."""

from opwire_kernels.indices import checked_below
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("sort", scratch=64, cost=16)
def sort(xp: Namespace, x: Array, *, axis: int) -> Array:
    return xp.take_along_axis(x, argsort(xp, x, axis=axis), axis) if x.size else x.copy()


@kernel("argsort", scratch=48, cost=16)
def argsort(xp: Namespace, x: Array, *, axis: int) -> Array:
    if not x.size:
        return xp.zeros(x.shape, xp.int64)
    if x.dtype.kind == "f":  # CuPy sorts a negative NaN first.
        x = xp.where(xp.isnan(x), xp.nan, x)
    return xp.argsort(x, axis=axis, kind="stable")


@kernel("searchsorted", scratch=24, cost=16)
def searchsorted(xp: Namespace, x: Array, values: Array, *, side: str) -> Array:
    return xp.searchsorted(x, values.reshape(-1), side=side).reshape(values.shape)


@kernel("top_k", scratch=56, cost=8)
def top_k(xp: Namespace, x: Array, *, k: int, sorted: bool, largest: bool) -> tuple[Array, Array]:
    shape = (*x.shape[:-1], k)
    if 0 in shape:
        return xp.zeros(shape, x.dtype), xp.zeros(shape, xp.int64)
    rows = x.reshape(-1, x.shape[-1])
    places = _top_indices(xp, rows, k, largest)
    if sorted:
        order = _order(xp, xp.take_along_axis(rows, places, 1), largest)
        places = xp.take_along_axis(places, order, 1)
    return xp.take_along_axis(rows, places, 1).reshape(shape), places.reshape(shape)


def _top_indices(xp: Namespace, rows: Array, k: int, largest: bool) -> Array:
    """The indices of each row's top k, ascending. Only rows with a tie at the k-th are sorted."""
    width = rows.shape[1]
    at = width - k if largest else k - 1
    last = xp.partition(rows, at, axis=1)[:, at, None]
    is_in = ~(rows < last) if largest else rows <= last
    del last  # As a view, it keeps the whole partitioned copy alive.
    tied = xp.flatnonzero(xp.count_nonzero(is_in, axis=1) != k)
    if tied.size:
        is_in[tied] = False
        is_in[tied[:, None], _order(xp, rows[tied], largest)[:, :k]] = True
    return xp.flatnonzero(is_in).reshape(-1, k) % width


def _order(xp: Namespace, rows: Array, largest: bool) -> Array:
    """A stable argsort. It descends by reversing, since negating fails for integers and NaN."""
    if not largest:
        return xp.argsort(rows, axis=1, kind="stable")
    return rows.shape[1] - 1 - xp.argsort(rows[:, ::-1], axis=1, kind="stable")[:, ::-1]


@kernel(
    "in_top_k", scratch=lambda predictions, targets, k: 2 * predictions.size + 48 * targets.size
)
def in_top_k(xp: Namespace, predictions: Array, targets: Array, *, k: int) -> Array:
    count, width = predictions.shape
    own = predictions[xp.arange(count), checked_below(xp, "targets", targets, width)]
    is_in = xp.count_nonzero(predictions > own[:, None], axis=1) < min(k, width)
    return is_in & ~xp.isnan(predictions).any(axis=1)


@kernel("nth_element", scratch=32, cost=4)
def nth_element(xp: Namespace, x: Array, *, n: int, reverse: bool) -> Array:
    if not x.size:
        return xp.zeros(x.shape[:-1], x.dtype)
    rows, n = x.reshape(-1, x.shape[-1]), x.shape[-1] - 1 - n if reverse else n
    picked = xp.partition(rows, n, axis=1)[:, n].copy()
    if x.dtype.kind == "f":
        picked = xp.where(xp.isnan(rows).any(axis=1), xp.nan, picked)
    return picked.reshape(x.shape[:-1])
