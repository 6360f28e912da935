"""What a request asks to compute: a function, with the names by which errors know its parts."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from opwire import Variable
from opwire.core.cache import LruCache
from opwire.core.errors import excerpt
from opwire.core.spec import Array, Tensor
from opwire.graph.variable import Kind
from opwire.ir.liveness import live_values
from opwire.ir.node import Function, Node, TypedOp, Value, parameter
from opwire_kernels.cancellation import checkpoint

_PLANS_PER_PROGRAM = 64


class Program:
    """A job gives one input for each of its sources, which are the function's parameters."""

    def __init__(
        self,
        function: Function,
        sources: Sequence[str | None],
        names: Sequence[str] = (),
        known: Mapping[int, Array] | None = None,
        title: str = "",
        *,
        weights: Sequence[int] = (),
    ) -> None:
        self.function = function
        self.sources = sources
        """For each, how an error would name it, or None if only its shape is read."""
        self.names = dict(zip(function.nodes, names, strict=False))
        self.known = known or {}
        """By their places, the sources that are small constants. The compiler may read them."""
        self.title = title
        """The op's name, if the request was for just one."""
        self.weights = weights
        """The places of a graph's constants and variables, which seldom change between runs."""
        self.open_dimensions = [
            (place, axis)
            for place, x in enumerate(function.parameters)
            for axis, size in enumerate(x.shape)
            if size is None
        ]
        """The sources' axes whose sizes may differ between runs."""
        places = {x.node: k for k, x in enumerate(function.parameters)}
        ends = enumerate(function.outputs)
        self.forwarded = {k: places[y.node] for k, y in ends if y.node in places}
        """For each output that is just a source: that source's place."""
        self.opened_size = sum(node.typed.size for node in function.nodes)
        """Roughly how many nodes it has once its composites are opened."""
        self.size = len(sources) + self.opened_size
        self.plans: LruCache[Any] = LruCache(_PLANS_PER_PROGRAM)
        self.planned_size = 0
        """Roughly how many steps its plans hold together."""
        self.may_outline = bool(names)
        self.outlined: Function | None = None
        self.regions: list[Program] = []
        """What `regions.py` has made of it, if anything."""
        self.row_proofs: Any = None
        """What `rows/` has proved about it, if its calls may be joined."""
        self.packed: Any = None
        """What a cluster's workers are sent in its place."""

    @classmethod
    def of_graph(
        cls, targets: Sequence[Variable], constants: Mapping[Variable, Array]
    ) -> tuple[Self, list[Variable]]:
        """The program and its sources. `constants` has the values that the compiler may read."""
        function = Function(None, [target.ir for target in targets])
        checkpoint()
        graph = targets[0].graph if targets else None
        sources = [graph.variables_of(x.node)[0] for x in function.parameters if graph]
        names = [graph.variables_of(node)[0].name for node in function.nodes if graph]
        known = {k: constants[source] for k, source in enumerate(sources) if source in constants}
        titles = _if_read(function, [excerpt(source.name) for source in sources])
        weights = [k for k, source in enumerate(sources) if source.kind is not Kind.PLACEHOLDER]
        return cls(function, titles, names, known, weights=weights), sources

    @classmethod
    def of_op(cls, typed: TypedOp) -> "Program":
        """Planning takes longer than a small op does, so like ops share one program."""
        if (program := _of_ops.get(typed.key)) is None:
            name, inputs = typed.op.name, [*map(parameter, typed.inputs.values())]
            function = Function(inputs, Value.emit(typed, inputs))
            sources = _if_read(function, [f"{name}: {key}" for key in typed.inputs])
            program = cls(function, sources, title=name)
            program = _of_ops.put(typed.key, program, program.size)
        return program

    @classmethod
    def identity(cls, tensors: Sequence[Tensor], names: Sequence[str]) -> Self:
        """It gives its inputs back, which moves them to or from the device."""
        parameters = [*map(parameter, tensors)]
        return cls(Function(parameters, parameters), names)

    def clear_plans(self) -> None:
        for program in (self, *self.regions):
            program.plans.clear()
            program.planned_size = 0

    def place(self, node: Node) -> str:
        """What goes in front of an error that already names the node's op."""
        return f"node {excerpt(self.names[node])}: " if self.names else ""

    def label(self, node: Node) -> str:
        """What goes in front of any other error that one of its nodes causes."""
        return self.place(node) + node.op.name


_of_ops: LruCache[Program] = LruCache(capacity=16_384)


def _if_read(function: Function, names: Sequence[str]) -> list[str | None]:
    live = live_values(function, function.outputs, checkpoint)
    return [n if x.ref in live else None for n, x in zip(names, function.parameters, strict=True)]
