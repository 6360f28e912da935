"""What the gradients of factorizations need where two singular values or eigenvalues are equal.

Their vectors are then arbitrary, and the usual formula divides by a gap of 0. If the loss has a
derivative there all the same, the numerator is 0 too, and l'Hôpital's rule gives the quotient.
That rule needs "rates": the derivatives of the vectors' gradients as the values move apart.
"""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter

from opwire.autodiff.backward import backward
from opwire.core.errors import InvalidArgumentError
from opwire.ir import Value
from opwire.ir.liveness import read_inputs
from opwire.ir.node import Node
from opwire.primitives.comparison import where
from opwire.primitives.norm import abs_max
from opwire.primitives.shape import broadcast_as, ones_like, stop_gradient

_MOST_OPS = 100
"""The rates cost a second derivative of this many ops at every run, tie or no tie."""
_MOST_SEARCHED = 10_000
"""Searching more nodes than this for each factorization would take quadratic time."""


def path_from(node: Node, sources: Sequence[Value], targets: Sequence[Value]) -> list[Node] | None:
    """The nodes through which the targets depend on the sources, other than by way of `node`.

    It is empty if they do not depend on them, and None if the search is too long.
    """
    since = min(source.node.index for source in sources)
    found: set[Node] = set()
    waiting = [target.node for target in targets]
    while waiting:
        if (other := waiting.pop()).index > since and other is not node and other not in found:
            if len(found) == _MOST_SEARCHED:
                return None
            found.add(other)
            waiting += [x.node for _, x in read_inputs(other)]
    varying, path = {source.ref for source in sources}, []
    for other in sorted(found, key=attrgetter("index")):
        if any(x.ref in varying for _, x in read_inputs(other)):
            varying.update(y.ref for y in other.outputs)
            path.append(other)
    return path or [target.node for target in targets if target.ref in varying]


def rates(
    matrix: Value,
    values: Value,
    gradients: Sequence[Value],
    direction: Value,
    matrix_direction: Callable[[], Value],
) -> list[Value] | None:
    """How the vectors' gradients change as the values move in a direction that breaks every tie.

    The matrix moves with its values, since a loss can compute them again from it. The result is
    empty if the gradients do not change, and None if finding out would cost too much.
    """
    path = path_from(values.node, [values, matrix], gradients)
    if path == []:
        return []
    if path is None or sum(n.typed.size for n in path) > _MOST_OPS or any(map(_has_vectors, path)):
        return None
    directions = {values: direction}
    if path_from(values.node, [matrix], gradients):
        directions[matrix] = matrix_direction()
    # A backward pass is linear in its seeds, so differentiating it in them runs it forward.
    seeds = {g: ones_like(g) for g in gradients}
    try:
        pulled = backward(seeds, list(directions), held=values.node)
        pushed = dict(zip(pulled, directions.values(), strict=True))
        return [*map(stop_gradient, backward(pushed, [seeds[g] for g in gradients]))]
    except InvalidArgumentError:  # An op on the path has no second derivative.
        return None


def _has_vectors(node: Node) -> bool:
    if body := node.typed.body:
        return any(map(_has_vectors, body.nodes))
    return node.op.name in ("eig", "eigh", "svd") and len(node.typed.outputs) > 1


def unknown_rates(of_vectors: Value, of_values: Value, axis: int | tuple[int, ...]) -> Value:
    """Given the gradients: 0 where the loss uses neither a vector nor its value, or else NaN."""
    is_unused = (abs_max(of_vectors, axis=axis, keep_dims=True) == 0) & (of_values == 0)
    return broadcast_as(where(is_unused, 0, math.nan).astype(of_vectors.dtype), of_vectors)
