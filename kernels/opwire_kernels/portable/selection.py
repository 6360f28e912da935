"""Finding the elements that a mask selects, and splitting rows into partitions."""

from opwire_kernels.errors import BadValueError
from opwire_kernels.indices import checked_whole
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def _nonzero_scratch(condition: Array, *, stacked: bool) -> int:
    """A GPU also keeps a running count of the true elements."""
    return 8 * (len(condition.shape) + 2) * int(condition.size)


@kernel("nonzero", scratch=_nonzero_scratch)
def nonzero(xp: Namespace, condition: Array, *, stacked: bool) -> Array:
    """Faster than NumPy's `nonzero` of several axes, whose outputs also share their memory."""
    if not condition.ndim:
        return xp.zeros((int(condition.item()), 0), xp.int64)
    places = xp.flatnonzero(condition) if condition.size else xp.zeros(0, xp.int64)
    inner = []
    for size in condition.shape[:0:-1]:
        outer = places // max(size, 1)
        inner.append(places - outer * size)
        places = outer
    coordinates = (places, *inner[::-1])
    return xp.stack(coordinates, axis=1) if stacked else coordinates


def _sort_scratch(x: Array, partitions: Array, *_: Array, num_partitions: int) -> int:
    return int(40 * partitions.size)


@kernel("dynamic_partition", moves=True, scratch=_sort_scratch, cost=4)
def dynamic_partition(
    xp: Namespace, x: Array, partitions: Array, *, num_partitions: int
) -> tuple[Array, ...]:
    rows = x.reshape((partitions.size, *x.shape[partitions.ndim :]))
    return tuple([rows[places] for places in _partition_indices(xp, partitions, num_partitions)])


@kernel("dynamic_partition_bp", moves=True, scratch=_sort_scratch, cost=4)
def dynamic_partition_bp(
    xp: Namespace, x: Array, partitions: Array, *gradients: Array, num_partitions: int
) -> Array:
    rows = xp.zeros((partitions.size, *x.shape[partitions.ndim :]), gradients[0].dtype)
    for k, places in enumerate(_partition_indices(xp, partitions, num_partitions)):
        if len(gradients[k]) != len(places):
            raise BadValueError(
                f"gradients[{k}]: expected its partition's {len(places)} rows, "
                f"got {len(gradients[k])}"
            )
        rows[places] = gradients[k]
    return rows.reshape(x.shape)


def _partition_indices(xp: Namespace, partitions: Array, count: int) -> list[Array]:
    """For each partition, the indices of its rows."""
    ids = checked_whole(xp, "partitions", partitions)
    if ids.size and (highest := ids.max().item()) >= count:
        raise BadValueError(f"partitions: expected numbers below {count}, got {highest}")
    # NumPy sorts 16 bits in linear time.
    ids = (ids if ids.dtype.kind == "u" else xp.maximum(ids, -1)).astype(xp.int16)
    order = xp.argsort(ids, kind="stable")
    starts = xp.searchsorted(ids[order], xp.arange(count + 1, dtype=xp.int16)).tolist()
    return [order[starts[k] : starts[k + 1]] for k in range(count)]
