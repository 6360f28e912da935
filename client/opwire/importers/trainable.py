"""Which of a model's float constants `trainable=True` leaves alone, judged by how they are used.

A file does not say which constants were learned. Training an exponent, an epsilon or a variance
soon takes it out of its op's domain, and the loss becomes NaN.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from opwire import ops
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable, ops_among
from opwire.ir.signature import field_of
from opwire.ops.api.op import Op

_SAME_VALUES = (
    ops.After,
    ops.BroadcastAs,
    ops.BroadcastTo,
    ops.Cast,
    ops.ExpandDims,
    ops.Identity,
    ops.Negative,
    ops.Reshape,
    ops.Squeeze,
    ops.StridedSlice,
)
_OF_POSITIVES = (ops.Log, ops.RSqrt, ops.Sqrt)
_BOUNDS = (ops.Maximum, ops.Minimum)


def settings_among(weights: Iterable[Variable], graph: Graph) -> list[Variable]:
    uses = _Uses(graph)
    return [w for w in weights if any(uses.is_setting(w, *use) for use in uses.of(w))]


class _Uses:
    def __init__(self, graph: Graph) -> None:
        self._readers: dict[object, list[tuple[Op, str]]] = defaultdict(list)
        for op in ops_among(graph):
            for key, tensor in op.tensors.items():
                self._readers[tensor].append((op, field_of(key)))

    def of(self, variable: Variable) -> Iterator[tuple[Op, str]]:
        """Each op that takes its values, however they are laid out, and in which field."""
        waiting = [variable]
        while waiting:
            for op, field in self._readers[waiting.pop()]:
                if isinstance(op, _SAME_VALUES) and field == "x":
                    waiting.append(op.result)
                else:
                    yield op, field

    def is_setting(self, weight: Variable, op: Op, field: str) -> bool:
        if field in op.args or (isinstance(op, ops.Pow) and field == "y"):
            return True
        if isinstance(op, _OF_POSITIVES) or (isinstance(op, ops.AffineMap) and field == "origin"):
            return True  # The origin is a batch normalization's stored mean.
        if weight.size == 1 and (isinstance(op, _BOUNDS) or _is_divisor(op, field)):
            return True
        if not isinstance(op, ops.AddOp):
            return False
        # An epsilon beside anything, or a stored variance beside its epsilon.
        other = op.y if field == "x" else op.x
        is_stored = isinstance(other, Variable) and other.kind is not Kind.RESULT
        return (weight.size == 1 or (is_stored and other.size == 1)) and any(
            isinstance(use[0], _OF_POSITIVES) or _is_divisor(*use) for use in self.of(op.result)
        )


def _is_divisor(op: Op, field: str) -> bool:
    return isinstance(op, ops.Reciprocal) or (isinstance(op, ops.DivOp) and field == "y")
