"""What the gradients of factorizations need where two singular values or eigenvalues are equal.

Their vectors are then arbitrary, and the usual formula divides by a gap of 0. If the loss has a
derivative there all the same, the numerator is 0 too, and l'Hôpital's rule gives the quotient.
"""

import math
from collections.abc import Sequence

from opwire import ops
from opwire.errors import InvalidArgumentError
from opwire.graph import gradients
from opwire.graph.order import needed_for, ops_among, reads
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.stretch import ones_like

# The rates cost a second derivative of these ops at every run, tie or no tie.
_MOST_OPS = 100
# Searching further for each factorization would take quadratic time.
_MOST_SEARCHED = 10_000


def rates(
    of_vectors: Sequence[Variable], values: Variable, direction: Variable
) -> list[Variable] | None:
    """How the vectors' gradients change as the values move in a direction, which parts every tie.

    It is empty if they do not change, and None if finding out would cost too much.
    """
    if max(g.index for g in of_vectors) - values.index > _MOST_SEARCHED:
        return None
    varying, path = {values}, []
    for op in ops_among(needed_for(of_vectors, values.index)):
        if not varying.isdisjoint(reads(op)):
            varying.update(op.results)
            path.append(op)
    if varying.isdisjoint(of_vectors):
        return []
    if len(path) > _MOST_OPS or any(isinstance(op, ops.Svd | ops.Eig) for op in path):
        return None
    # A backward pass is linear in its seeds, so differentiating it in them runs it forward.
    seeds = {g: ones_like(g) for g in of_vectors}
    try:
        (pulled,) = gradients.backward(seeds, [values])
        found = gradients.backward({pulled: direction}, [seeds[g] for g in of_vectors])
    except InvalidArgumentError:  # An op on the path has no second derivative.
        return None
    return [ops.StopGradient(rate).result for rate in found]


def unknown_rates(
    of_vectors: Variable, of_values: Variable, axis: int | tuple[int, ...]
) -> Variable:
    """0 for a vector that the loss does not use, nor its value, and otherwise NaN."""
    is_unused = (ops.Amax(of_vectors, axis=axis, keep_dims=True).result == 0) & (of_values == 0)
    return ops.BroadcastAs(
        where(is_unused, 0, math.nan).astype(of_vectors.dtype), of_vectors
    ).result
