"""A graph as the JSON that docs/graphs.md describes."""

from collections.abc import Callable, Sequence
from typing import Any

from opwire.graph.variable import Kind, Variable, ops_among
from opwire.wire.tensors import write_spec


def write_graph(variables: Sequence[Variable], write: Callable[[Variable], Any]) -> dict[str, Any]:
    """`write` gives the tensor of a constant or a variable."""
    return {
        "placeholders": {v.name: write_spec(v) for v in variables if v.kind is Kind.PLACEHOLDER},
        "tensors": {v.name: write(v) for v in variables if v.value is not None},
        "ops": [
            op.descriptor(_name) | {"outputs": list(map(_name, op.results))}
            for op in ops_among(variables)
        ],
    }


def _name(variable: Any) -> Any:
    return variable.name
