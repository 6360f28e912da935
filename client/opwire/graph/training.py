"""Builds a training step from a loss and an optimizer."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from opwire.core.dtypes import is_float
from opwire.core.errors import InvalidArgumentError, excerpt, mismatch
from opwire.graph.gradients import add_reached_gradients
from opwire.graph.variable import Kind, Variable, needed_for


@runtime_checkable
class SupportsUpdates(Protocol):
    """What `Graph.minimize` needs of an optimizer."""

    def updates(self, gradients: Mapping[Variable, Variable]) -> dict[Variable, Variable]:
        """The new values of the weights, and of any variables that the optimizer keeps."""


def training_step(
    loss: Variable, optimizer: SupportsUpdates, wrt: Sequence[Variable] | None
) -> dict[Variable, Variable]:
    if isinstance(optimizer, type) or not isinstance(optimizer, SupportsUpdates):
        raise mismatch("an optimizer, such as opwire.optim.Adam(0.001)", optimizer)
    if wrt is None:
        wrt = [v for v in needed_for([loss]) if v.trainable and is_float(v.dtype)]
    for variable in wrt:
        if variable.kind is not Kind.VARIABLE:
            name = excerpt(variable.name)
            raise InvalidArgumentError(f"wrt: expected variables, but {name} is a {variable.kind}")
    # As in PyTorch, a weight that gets no gradient does not decay either.
    if not (gradients := add_reached_gradients(loss, wrt)):
        raise InvalidArgumentError(
            f"{excerpt(loss.name)} has no gradient for any trainable variable; "
            "make weights with graph.variable, or import the model with trainable=True"
        )
    return loss.graph.updates | optimizer.updates(gradients)
