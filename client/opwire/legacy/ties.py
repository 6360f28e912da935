# mypy: ignore-errors
# ruff: noqa
"""What the gradients of factorizations need where two singular values or eigenvalues are equal.

Their vectors are then arbitrary, and the usual formula divides by a gap of 0. If the loss has a
derivative there all the same, the numerator is 0 too, and l'Hôpital's rule gives the quotient.
"""

import math
from collections.abc import Callable, Sequence

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError
from opwire.legacy._adapter import Op
from opwire.ir.liveness import read_inputs
from opwire.autodiff import backward as gradients
from opwire.ir.node import needed_for
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.stretch import ones_like

# The rates cost a second derivative of these ops at every run, tie or no tie.
_MOST_OPS = 100
# Searching further for each factorization would take quadratic time.
_MOST_SEARCHED = 10_000


def path_from(op: Op, sources: Sequence[Variable], targets: Sequence[Variable]) -> list[Op] | None:
    """The other ops through which the targets depend on the sources, or None if too far apart."""
    own = op.results[0].node
    varying, path = {v.ref for v in sources}, []
    for other in needed_for(targets, min(source.node.index for source in sources)):
        if other is not own and any(x.ref in varying for _, x in read_inputs(other)):
            varying.update(y.ref for y in other.outputs)
            path.append(other)
    return path if any(t.ref in varying for t in targets) else []


def rates(
    op: Op, of_vectors: Sequence[Variable], of_values: Variable, of_matrix: Callable[[], Variable]
) -> list[Variable] | None:
    """How the vectors' gradients change as the values move in a direction, which parts every tie.

    The matrix moves with its values, since a loss can work them out again from it. The result is
    empty if the gradients do not change, and None if finding out would cost too much.
    """
    values, (matrix,) = op.results[0], op.inputs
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
        pulled = gradients.backward(seeds, list(directions), held=op.results[0].node)
        found = gradients.backward(
            dict(zip(pulled, directions.values(), strict=True)), [seeds[g] for g in of_vectors]
        )
    except InvalidArgumentError:  # An op on the path has no second derivative.
        return None
    return [ops.StopGradient(rate).result for rate in found]


def _has_vectors(op: Op) -> bool:
    return op.op.name == "eig" or (op.op.name == "svd" and op.attrs["compute_uv"])


def unknown_rates(
    of_vectors: Variable, of_values: Variable, axis: int | tuple[int, ...]
) -> Variable:
    """0 for a vector that the loss does not use, nor its value, and otherwise NaN."""
    is_unused = (ops.Amax(of_vectors, axis=axis, keep_dims=True).result == 0) & (of_values == 0)
    return ops.BroadcastAs(
        where(is_unused, 0, math.nan).astype(of_vectors.dtype), of_vectors
    ).result
