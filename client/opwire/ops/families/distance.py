"""Reductions of two tensors: distances, similarities and the dot product."""

from opwire.composites import distance
from opwire.ir import Value, composite
from opwire.ir.params import Axes, Dynamic, Flag, Floats
from opwire.ir.rules import match_shape
from opwire.ops.api import T_ARGS, Convention, Fields, Lists, OpType, declare
from opwire.ops.families.reduction import declare_reduction, read_reduction_lists
from opwire.primitives.distance import cosine, integer_dot
from opwire.primitives.reduction import reduce_sum_bp


@composite(name="reduce_dot_bp", example={"tensors": [[1, 2], [3, 4], 10]})
def dot_bp(
    orig_input1: Floats,
    orig_input2: Floats,
    grad_at_output: Floats,
    *,
    keep_dims: Flag = False,
    axis: Dynamic[Axes] = (),
) -> list[Value]:
    """Gradients of Dot, for two inputs of one shape."""
    match_shape("orig_input2", orig_input2, orig_input1.shape, "orig_input1")
    spread = reduce_sum_bp(orig_input1, grad_at_output, axis=axis)
    return [orig_input2 * spread, orig_input1 * spread]


def _read_eps(convention: Convention, lists: Lists, count: int) -> Fields:
    """Java puts two zeros before eps."""
    values = lists.get(T_ARGS, ())
    return read_reduction_lists(convention, lists | {T_ARGS: values[2:] or values}, count)


declare_reduction("ManhattanDistance", distance.manhattan_distance, OpType.REDUCE3, 0)
declare_reduction("EuclideanDistance", distance.euclidean_distance, OpType.REDUCE3, 1)
declare_reduction("CosineSimilarity", distance.cosine_similarity, OpType.REDUCE3, 2)
declare_reduction("Dot", distance.dot, OpType.REDUCE3, 3)
declare("EqualsWithEps", distance.equals_with_eps, OpType.REDUCE3, 4, read_lists=_read_eps)
declare_reduction("CosineDistance", distance.cosine_distance, OpType.REDUCE3, 5)
declare_reduction("JaccardDistance", distance.jaccard_distance, OpType.REDUCE3, 6)
declare_reduction("HammingDistance", distance.hamming_distance, OpType.REDUCE3, 7)
declare_reduction("DotBp", dot_bp)

declare_reduction("Cosine", cosine)
declare_reduction("Jaccard", distance.jaccard)
declare_reduction("IntegerDot", integer_dot)
