"""What a graph's values depend on."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from opwire.declare.op import Op
from opwire.graph.variable import Variable


def needed_for(targets: Iterable[Variable], since: int = 0) -> list[Variable]:
    """The targets and all that goes into them, in an order in which they can be computed.

    It does not look behind a variable whose index is below `since`.
    """
    found = set(targets)
    waiting = list(found)
    while waiting:
        if (op := (last := waiting.pop()).op) is not None and last.index >= since:
            for variable in (*op.results, *reads(op)):
                if variable not in found:
                    found.add(variable)
                    waiting.append(variable)
    return sorted(found, key=attrgetter("index"))


def ops_among(variables: Iterable[Variable]) -> Iterator[Op]:
    """Each op once, at its first result."""
    return (v.op for v in variables if v.op is not None and v is v.op.results[0])


def reads(op: Op) -> list[Variable]:
    """In a graph, every tensor of an op is a variable."""
    tensors: list[Any] = list(op.tensors.values())
    return tensors
