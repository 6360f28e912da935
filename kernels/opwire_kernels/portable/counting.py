"""Counting how often each class, or each combination of classes, occurs."""

from opwire_kernels.folding import Load
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.fold import folding
from opwire_kernels.portable.segment import unsorted_segment_sum
from opwire_kernels.table import Array, Namespace


def _load(ids: Array, *_: Array, names: tuple[str, ...], size: int, drops: bool) -> Load:
    cells = size ** len(names) + 1
    return Load(ids.size, 1, cells, other_bytes=40 * ids.size + 8 * cells)


@folding("count_cells", load=_load, cost=4)
def count_cells(
    xp: Namespace, *inputs: Array, names: tuple[str, ...], size: int, drops: bool
) -> Array:
    """The inputs are a tensor of ids for each name, and then perhaps the weights."""
    rank = len(names)
    cells = checked_below(xp, names[0], inputs[0], 2**63 if drops else size)
    if drops and cells.size and cells.max() >= size:
        cells = xp.minimum(cells, size)  # Ids past the end go to an extra cell, which is dropped.
    for name, ids in zip(names[1:], inputs[1:rank], strict=True):
        cells = cells * size
        cells += checked_below(xp, name, ids, size)
    count = size**rank
    if len(inputs) == rank:
        totals = xp.bincount(cells, minlength=count + 1)
    else:  # With weights, `bincount` rounds integers, and CuPy's varies from run to run.
        totals = unsorted_segment_sum(xp, inputs[-1].reshape(-1), cells, num_segments=count + 1)
    return totals[:count].reshape((size,) * rank)
