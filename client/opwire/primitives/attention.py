"""The one step of attention that needs a kernel: recomputing scores that have overflowed."""

from opwire.ir import Spec, primitive
from opwire.ir.params import Condition, Floats
from opwire.ir.rules import check_broadcasts, check_ndim, match_shape


@primitive(example={"tensors": [[["Infinity"], ["Infinity"]], [[2e200, 2e200]], [[1e200]]]})
def shift_scores(
    scores: Floats, keys: Floats, queries: Floats, mask: Condition | None = None
) -> Spec:
    """Attention's scores, which are the transposed keys times the queries, made safe for a softmax.

    Where a query's largest score has overflowed, its scores are worked out again, less that
    largest one. Steps that the mask hides do not count. Only the scores have a gradient.
    """
    check_ndim("scores", scores, 2)
    *leading, steps, count = scores.shape
    *_, features, _ = match_shape("keys", keys, (*leading, None, steps), "the scores")
    match_shape("queries", queries, (*leading, features, count), "the scores and keys")
    if mask is not None:
        check_broadcasts("mask", mask.shape, (*leading, steps, 1))
    return scores.spec


shift_scores.defvjp(lambda g, out, *inputs: [g, 0, 0, 0])
