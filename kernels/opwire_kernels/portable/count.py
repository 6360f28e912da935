from opwire_kernels.folding import Load
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.fold import folding
from opwire_kernels.portable.segment import unsorted_segment_sum
from opwire_kernels.table import Array, Namespace


def _load(ids: Array, *_: Array, size: int = 0, num_classes: int = 0) -> Load:
    bins = size + num_classes**2 + 1
    return Load(ids.size, 1, bins, other_bytes=40 * ids.size + 8 * bins)


@folding("tally", load=_load, cost=4)
def tally(xp: Namespace, values: Array, weights: Array = None, *, size: int) -> Array:
    ids = checked_below(xp, "values", values, 2**63)
    if ids.size and ids.max() >= size:
        ids = xp.minimum(ids, size)  # One more bin takes all that is past the end.
    return _totals(xp, ids, weights, size + 1)[:size]


@folding("tally_pairs", load=_load, cost=4)
def tally_pairs(
    xp: Namespace, labels: Array, predictions: Array, weights: Array = None, *, num_classes: int
) -> Array:
    cells = checked_below(xp, "labels", labels, num_classes) * num_classes
    cells += checked_below(xp, "predictions", predictions, num_classes)
    return _totals(xp, cells, weights, num_classes**2).reshape(num_classes, num_classes)


def _totals(xp: Namespace, ids: Array, weights: Array, size: int) -> Array:
    if weights is None:
        return xp.bincount(ids, minlength=size)
    # With weights, `bincount` rounds integers, and CuPy's varies from run to run.
    return unsorted_segment_sum(xp, weights.reshape(-1), ids, num_segments=size)
