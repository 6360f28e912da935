"""What the gradients of factorizations need where two singular values or eigenvalues are equal.

Their vectors are then arbitrary, and the usual formula divides by a gap of 0. If the loss has a
derivative there all the same, the numerator is 0 too, and l'Hôpital's rule gives the quotient.
"""

import math
from collections.abc import Sequence

from opwire import ops
from opwire.declare.op import Op
from opwire.declare.signature import field_of, signature_of
from opwire.errors import InvalidArgumentError
from opwire.graph import gradients
from opwire.graph.order import needed_for, ops_among
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.stretch import ones_like

# The rates cost a second derivative of these ops at every run, tie or no tie.
_MOST_OPS = 100
# Searching further for each factorization would take quadratic time.
_MOST_SEARCHED = 10_000


def path_from(values: Variable, targets: Sequence[Variable]) -> list[Op] | None:
    """The ops through which the targets depend on the values, or None if they are too far apart."""
    if max(target.index for target in targets) - values.index > _MOST_SEARCHED:
        return None
    varying, path = {values}, []
    for op in ops_among(needed_for(targets, values.index)):
        shape_only = signature_of(type(op)).shape_only
        if any(x in varying and field_of(key) not in shape_only for key, x in op.tensors.items()):
            varying.update(op.results)
            path.append(op)
    return [] if varying.isdisjoint(targets) else path


def rates(
    of_vectors: Sequence[Variable], values: Variable, direction: Variable
) -> list[Variable] | None:
    """How the vectors' gradients change as the values move in a direction, which parts every tie.

    It is empty if they do not change, and None if finding out would cost too much.
    """
    path = path_from(values, of_vectors)
    if path == []:
        return []
    if (
        path is None
        or len(path) > _MOST_OPS
        or any(isinstance(op, ops.Svd | ops.Eig) for op in path)
    ):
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
