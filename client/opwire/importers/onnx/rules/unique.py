"""The rule for ONNX's Unique."""

from opwire import ops
from opwire.composites.control import scan
from opwire.core.dtypes import INT64
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.onnx.rules.table import rule
from opwire.importers.shapes import arange, normalize_axis, size_at


@rule("Unique")
def unique(x: Variable, *, sorted: int, axis: int | None = None) -> RuleResult:
    """The distinct elements or slices, where each first is, which one each is, and their counts."""
    x, at = (x.reshape(-1), 0) if axis is None else (x, normalize_axis(axis, x.ndim))
    keys = x if x.ndim == 1 else _slice_ranks(x, at)
    numbers = _ranks(keys) if sorted else ops.Unique(keys).results[1]
    distinct, places = size_at(ops.Unique(keys).results[0], 0), arange(x.graph, size_at(keys, 0))
    firsts = ops.UnsortedSegmentMin(places, numbers, distinct).result
    counts = ops.UnsortedSegmentSum(ops.OnesLike(places).result, numbers, distinct)
    return ops.Gather(x, firsts, axis=at), firsts, numbers, counts


def _ranks(vector: Variable) -> Variable:
    """For each element, how many distinct values are below it."""
    values, numbers = ops.Unique(vector.astype(INT64) if vector.dtype == bool else vector).results
    order = ops.BottomK(values, size_at(values, 0)).results[1]
    return ops.Gather(ops.InvertPermutation(order).result, numbers).result


def _slice_ranks(x: Variable, axis: int) -> Variable:
    """`_ranks` for the slices along an axis, in lexicographic order, an element at a time."""
    others = [k for k in range(x.ndim) if k != axis]
    columns = ops.Flatten2D(ops.Permute(x, [*others, axis]).result, -1).result
    count = size_at(x, axis)

    def refined(ranks: Variable, column: Variable) -> tuple[Variable, None]:
        return ops.Reshapeas(_ranks(ranks * count + _ranks(column)), ranks).result, None

    ranks: Variable = scan(refined, 0 * arange(x.graph, count), columns)[0]
    return ranks
