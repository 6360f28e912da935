"""Finds the float constants that `trainable=True` must not train, by how the graph uses them.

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

_PASS_THROUGH = (
    ops.After,
    ops.BroadcastAs,
    ops.BroadcastTo,
    ops.Cast,
    ops.ExpandDims,
    ops.Identity,
    ops.Negative,
    ops.PreventGradient,
    ops.Reshape,
    ops.Squeeze,
    ops.StridedSlice,
)
"""A use of such an op's result counts as a use of its input `x`."""
_NEED_POSITIVE_INPUT = (ops.Log, ops.RSqrt, ops.Sqrt)
_ADDITIONS = (ops.AddOp, ops.BiasAdd)
_DIVISIONS = (ops.DivOp, ops.RealDivOp)
_BOUNDS = (ops.Maximum, ops.Minimum)


def find_untrainable(weights: Iterable[Variable], graph: Graph) -> list[Variable]:
    uses = _Uses(graph)
    return [w for w in weights if any(uses.forbids_training(w, *use) for use in uses.of(w))]


class _Uses:
    def __init__(self, graph: Graph) -> None:
        self._readers: dict[object, list[tuple[Op, str]]] = defaultdict(list)
        for op in ops_among(graph):
            for key, tensor in op.tensors.items():
                self._readers[tensor].append((op, field_of(key)))

    def of(self, variable: Variable) -> Iterator[tuple[Op, str]]:
        """Each op that reads the variable, with the name of the parameter that it fills."""
        waiting = [variable]
        while waiting:
            for op, field in self._readers[waiting.pop()]:
                if isinstance(op, _PASS_THROUGH) and field == "x":
                    waiting.append(op.result)
                else:
                    yield op, field

    def forbids_training(self, weight: Variable, op: Op, field: str) -> bool:
        is_exponent = isinstance(op, ops.Pow) and field == "y"
        is_batch_norm_mean = isinstance(op, ops.AffineMap) and field == "origin"
        if field in op.args or is_exponent or is_batch_norm_mean:
            return True
        if isinstance(op, _NEED_POSITIVE_INPUT):
            return True
        if weight.size == 1 and (isinstance(op, _BOUNDS) or _is_divisor(op, field)):
            return True
        if not isinstance(op, _ADDITIONS):
            return False
        # In a sum that must stay positive, the weight is an epsilon if it has one element, and a
        # stored variance if the other term is an epsilon.
        (other,) = [tensor for key, tensor in op.tensors.items() if key != field]
        is_stored = isinstance(other, Variable) and other.kind is not Kind.RESULT
        return (weight.size == 1 or (is_stored and other.size == 1)) and any(
            isinstance(use[0], _NEED_POSITIVE_INPUT) or _is_divisor(*use)
            for use in self.of(op.result)
        )


def _is_divisor(op: Op, field: str) -> bool:
    return isinstance(op, ops.Reciprocal) or (isinstance(op, _DIVISIONS) and field == "y")
