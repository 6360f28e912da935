"""A graph that checks its size, and reserves memory, as it grows."""

from collections.abc import Callable, Sequence

from opwire import TooLargeError, Variable
from opwire.core.spec import Tensor
from opwire.ir.body import VALUES_PER_NODE
from opwire.ir.node import TypedOp
from opwire_service.config.limits import Limits
from opwire_service.handlers.large_graph import BYTES_PER_VALUE, LargeGraph

_NODES_PER_RESERVATION = 32
_GROWTH_FREE, _GROWTH_PER_OP = 10_000, 100


class BoundedGraph(LargeGraph):
    """Gradients of gradients grow exponentially, so nodes are counted as they come."""

    def __init__(self, limits: Limits, sent: int) -> None:
        super().__init__()
        self._limits, self.nodes, self._reserved = limits, 0, 0
        self._most = _GROWTH_FREE + _GROWTH_PER_OP * sent
        self._inner = 0
        """The nodes that were counted in the bodies of the op that is being read."""
        self.reserve: Callable[[int], None] | None = None

    def apply(
        self, typed: TypedOp, tensors: Sequence[Tensor], names: Sequence[str] | None = None
    ) -> tuple[Variable, ...]:
        self._count(max(typed.size - self._inner, 0))
        self._inner = 0
        return super().apply(typed, tensors, names)

    def count_inner(self, size: int) -> None:
        self._inner, self._most = self._inner + size, self._most + _GROWTH_PER_OP
        self._count(size)

    def _count(self, size: int) -> None:
        self.nodes += size
        self._limits.check("max_graph_nodes", self.nodes, "the graph has at least {} nodes")
        if self.nodes > self._most:  # Or a few hundred bytes could ask for seconds of checking.
            raise TooLargeError(
                f"the gradients grow the graph past the limit of {self._most} nodes, which is "
                f"{_GROWTH_FREE} and {_GROWTH_PER_OP} for each op that was sent"
            )
        # One op may bring a thousand inline tensors or outputs.
        weight = max(self.nodes, self.next_index // VALUES_PER_NODE)
        if self.reserve and weight - self._reserved >= _NODES_PER_RESERVATION:
            self.reserve((weight - self._reserved) * BYTES_PER_VALUE)
            self._reserved = weight
