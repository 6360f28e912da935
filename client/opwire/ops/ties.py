"""What the gradients of factorizations need where two singular values or eigenvalues are equal.

Their vectors are then arbitrary, and the usual formula divides by a gap of 0. If the loss has a
derivative there all the same, the numerator is 0 too, and l'Hôpital's rule gives the quotient.
"""

import math
from collections.abc import Callable, Sequence

from opwire import ops
from opwire.core.errors import InvalidArgumentError
from opwire.declare.op import Op
from opwire.declare.signature import field_of, signature_of
from opwire.graph import gradients
from opwire.graph.order import needed_for, ops_among, reads
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.stretch import ones_like

# The rates cost a second derivative of these ops at every run, tie or no tie.
_MOST_OPS = 100
# Searching further for each factorization would take quadratic time.
_MOST_SEARCHED = 10_000


def path_from(op: Op, sources: Sequence[Variable], targets: Sequence[Variable]) -> list[Op] | None:
    """The other ops through which the targets depend on the sources, or None if too far apart."""
    start = op.results[0].index
    if max(target.index for target in targets) - start > _MOST_SEARCHED:
        return None
    since = max(min(source.index for source in sources), start - _MOST_SEARCHED)
    varying, path = set(sources), []
    for other in ops_among(needed_for(targets, since)):
        shape_only = signature_of(type(other)).shape_only
        read = [x for key, x in other.tensors.items() if field_of(key) not in shape_only]
        if other is not op and not varying.isdisjoint(read):
            varying.update(other.results)
            path.append(other)
    return [] if varying.isdisjoint(targets) else path


def rates(
    op: Op, of_vectors: Sequence[Variable], of_values: Variable, of_matrix: Callable[[], Variable]
) -> list[Variable] | None:
    """How the vectors' gradients change as the values move in a direction, which parts every tie.

    The matrix moves with its values, since a loss can work them out again from it. The result is
    empty if the gradients do not change, and None if finding out would cost too much.
    """
    values, (matrix,) = op.results[0], reads(op)
    path = path_from(op, [values, matrix], of_vectors)
    if path == []:
        return []
    if path is None or len(path) > _MOST_OPS or any(map(_has_vectors, path)):
        return None
    directions = {values: of_values}
    if path_from(op, [matrix], of_vectors):
        directions[matrix] = of_matrix()
    # A backward pass is linear in its seeds, so differentiating it in them runs it forward.
    seeds = {g: ones_like(g) for g in of_vectors}
    try:
        pulled = gradients.backward(seeds, list(directions), held=op)
        found = gradients.backward(
            dict(zip(pulled, directions.values(), strict=True)), [seeds[g] for g in of_vectors]
        )
    except InvalidArgumentError:  # An op on the path has no second derivative.
        return None
    return [ops.StopGradient(rate).result for rate in found]


def _has_vectors(op: Op) -> bool:
    return isinstance(op, ops.Eig) or (isinstance(op, ops.Svd) and bool(op.compute_uv))


def unknown_rates(
    of_vectors: Variable, of_values: Variable, axis: int | tuple[int, ...]
) -> Variable:
    """0 for a vector that the loss does not use, nor its value, and otherwise NaN."""
    is_unused = (ops.Amax(of_vectors, axis=axis, keep_dims=True).result == 0) & (of_values == 0)
    return ops.BroadcastAs(
        where(is_unused, 0, math.nan).astype(of_vectors.dtype), of_vectors
    ).result
