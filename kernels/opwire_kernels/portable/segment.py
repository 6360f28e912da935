from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.layout import segment_rows
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("unsorted_segment_prod", scratch=64)
def unsorted_segment_prod(
    xp: Namespace, data: Array, segment_ids: Array, *, num_segments: int
) -> Array:
    _, ids, rows = _grouped(xp, data, segment_ids, num_segments)
    products = xp.ones((num_segments, rows.shape[1]), data.dtype)
    if rows.size:
        is_last = xp.concatenate([ids[1:] != ids[:-1], xp.ones(1, bool)])
        products[ids[is_last]] = _running_products(xp, rows, ids)[is_last].astype(data.dtype)
    return products.reshape(num_segments, *data.shape[segment_ids.ndim :])


@kernel("unsorted_segment_prod_bp", scratch=96)
def unsorted_segment_prod_bp(
    xp: Namespace, data: Array, segment_ids: Array, gradient: Array, *, num_segments: int
) -> Array:
    places, ids, rows = _grouped(xp, data, segment_ids, num_segments)
    result = xp.zeros((segment_ids.size, rows.shape[1]), data.dtype)
    if rows.size:
        before = _products_before(xp, rows, ids)
        after = _products_before(xp, rows[::-1], ids[::-1])[::-1]
        incoming = gradient.reshape(num_segments, -1)[ids]
        result[places] = (before * after * incoming).astype(data.dtype)
    return result.reshape(data.shape)


def _grouped(
    xp: Namespace, data: Array, segment_ids: Array, num_segments: int
) -> tuple[Array, Array, Array]:
    """The rows that are kept, sorted by id: where each came from, its id, and its values."""
    ids = checked_segment_ids(xp, segment_ids, num_segments)
    kept = xp.flatnonzero(ids >= 0)
    places = kept[xp.argsort(ids[kept], kind="stable")]
    rows = segment_rows(data, segment_ids)[places]
    return places, ids[places], rows.astype(xp.float64) if data.dtype.kind == "f" else rows


def _running_products(xp: Namespace, rows: Array, ids: Array) -> Array:
    """Each row times those before it in its segment. CuPy has no `multiply.at` to do this with."""
    products, reach = rows.copy(), 1
    while reach < len(ids) and (same := ids[reach:] == ids[:-reach]).any():
        products[reach:] *= xp.where(same[:, None], products[:-reach], 1)
        reach *= 2
    return products


def _products_before(xp: Namespace, rows: Array, ids: Array) -> Array:
    before = xp.ones_like(rows)
    same = ids[1:] == ids[:-1]
    before[1:] = xp.where(same[:, None], _running_products(xp, rows, ids)[:-1], 1)
    return before
