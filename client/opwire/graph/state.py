"""A graph's weights by name, as PyTorch's `state_dict` has them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from opwire.core.convert import TensorLike, typed
from opwire.core.dtypes import is_float
from opwire.core.errors import InvalidArgumentError, Naming, excerpt, mismatch, suggest
from opwire.core.names import PRIVATE
from opwire.core.remote import RemoteTensor
from opwire.core.rounding import narrowed
from opwire.core.spec import Array
from opwire.graph.variable import Kind, Variable
from opwire.ir.rules import check_like

if TYPE_CHECKING:
    from opwire.graph.graph import Graph

OPTIMIZER = "optimizer/"
"""Starts the name of each variable that an optimizer keeps."""


def read_state(graph: "Graph", with_optimizer: bool) -> dict[str, Array]:
    state = {n: v for n, v in graph.state.items() if with_optimizer or not n.startswith(OPTIMIZER)}
    copies = {v: x.copy() for v, x in graph.residency.snapshot([*state.values()]).items()}
    return {name: copies[variable] for name, variable in state.items()}


def load_state(graph: "Graph", given: Mapping[str, TensorLike], strict: bool) -> None:
    """Everything is checked before anything changes."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise mismatch("a dict of arrays by name, or the path of a safetensors file", given)
    if graph.residency.updates_running:
        raise InvalidArgumentError("a run is updating the variables; wait for it to end")
    unknown = [name for name in given if name not in graph.state]
    if strict:
        _check_names(graph, given, [name for name in unknown if not name.startswith(OPTIMIZER)])

    values: dict[Variable, Array] = {}
    for name in given.keys() & graph.state.keys():
        with Naming(excerpt(name)):
            array = _fitting(variable := graph.state[name], given[name])
            if variable in values and values[variable].tobytes() != array.tobytes():
                raise InvalidArgumentError("it is tied to another weight, whose values differ")
            values[variable] = array
    # `minimize` finds an optimizer's variables by name, so it may come before or after this.
    with graph.keeping_only() as kept:
        names = [name for name in unknown if name.startswith(OPTIMIZER)]
        kept += [graph.variable(n, np.asarray(typed(given[n])), trainable=False) for n in names]
    for variable, array in values.items():
        graph.residency.move(variable, array)


def _check_names(graph: "Graph", given: Mapping[str, object], unknown: list[str]) -> None:
    if unknown:
        nearest = suggest(unknown[0], graph.state)
        raise InvalidArgumentError(
            f"the graph has no weights named {_listed(unknown)}{nearest}; "
            "strict=False would skip them"
        )
    covered = {variable for name, variable in graph.state.items() if name in given}
    missing = [n for n, v in graph.state.items() if not (v in covered or n.startswith(OPTIMIZER))]
    if missing:
        raise InvalidArgumentError(
            f"expected values for {_listed(missing)} too; strict=False would leave them as they are"
        )


def _fitting(variable: Variable, given: TensorLike) -> Array:
    if variable.kind is not Kind.VARIABLE:
        raise InvalidArgumentError("it is a constant; import the model with trainable=True")
    if isinstance(held := variable.value, RemoteTensor) and not held.name.startswith(PRIVATE):
        raise InvalidArgumentError(
            f"its value is the server's {excerpt(held.name)}; set it with client.run(updates=...)"
        )
    array = np.array(typed(given, variable.dtype))
    if is_float(array.dtype) and is_float(variable.dtype):
        array = narrowed(array, variable.dtype)
    check_like(array, variable)
    return array


def _listed(names: Iterable[str]) -> str:
    first, *others = names
    return excerpt(first) + f" and {len(others)} more" * bool(others)
