"""A graph cut down to what its targets need, with a numbered slot for each value."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from opwire import Op, Variable
from opwire.declare.signature import signature_of
from opwire.errors import excerpt
from opwire.graph.order import needed_for, ops_among, reads
from opwire.tensors.spec import Tensor, spec_like

_REMEMBERED_OPS = 4096


class Node(NamedTuple):
    op: Op
    fields: Sequence[str]
    """Its inputs, and then the args whose values only the run will tell."""
    reads: Sequence[int]
    writes: slice
    name: str = ""
    runs: bool = True
    """False if only its outputs' shapes matter."""
    frees: Sequence[int] = ()
    """The results that nothing needs once it has run."""

    @property
    def place(self) -> str:
        """What goes in front of an error that already names the op."""
        return f"node {excerpt(self.name)}: " if self.name else ""


class Program:
    """Sources take the first slots, and the nodes' results the rest."""

    __slots__ = ("nodes", "open_sources", "plans", "slots", "sources")

    def __init__(self, sources: Sequence[str | None], nodes: Sequence[Node] = ()) -> None:
        self.sources = sources
        """For each, how an error would name it, or None if only its shape is read."""
        self.nodes = nodes
        self.slots = nodes[-1].writes.stop if nodes else len(sources)
        self.open_sources: Sequence[int] = ()
        """Those whose shapes may differ between runs."""
        self.plans: dict[Any, Any] = {}

    @classmethod
    def of_graph(cls, targets: Sequence[Variable]) -> tuple[Self, list[Variable], list[int]]:
        """The program, its sources, and the targets' slots."""
        variables = needed_for(targets)
        sources = [variable for variable in variables if variable.op is None]
        results = [variable for variable in variables if variable.op is not None]
        slots = {variable: slot for slot, variable in enumerate([*sources, *results])}

        live, nodes = set(targets), []
        for op in reversed(list(ops_among(results))):
            signature, fields = signature_of(type(op)), list(op.tensors)
            runs = not live.isdisjoint(op.results)
            used = [
                variable
                for field, variable in zip(fields, reads(op), strict=True)
                if field in signature.args or (runs and field not in signature.shape_only)
            ]
            # Going backwards, the first use that is met is the last.
            ends = {v for v in (*used, *op.results) if v.op is not None and v not in live}
            live.update(used)
            first = slots[op.results[0]]
            read, written = [slots[v] for v in reads(op)], slice(first, first + op.num_outputs)
            frees = [slots[variable] for variable in ends]
            nodes.append(Node(op, fields, read, written, op.results[0].name, runs, frees))

        program = cls([excerpt(v.name) if v in live else None for v in sources], nodes[::-1])
        program.open_sources = [slots[v] for v in sources if None in v.shape]
        return program, sources, [slots[variable] for variable in targets]


_of_ops: dict[Any, Program] = {}


def program_of(op: Op, tensors: dict[str, Tensor]) -> Program:
    """A program of one node. Planning takes longer than a small op does, so like ops share one."""
    signature, fields = signature_of(type(op)), vars(op)
    key: Any = (type(op),)
    for name in signature.args:
        key += (repr(fields[name]),)  # A repr tells 0.0 from -0.0.
    for tensor in tensors.values():
        key += tensor.shape, tensor.dtype
    if (program := _of_ops.get(key)) is None:
        shape_only, count = signature.shape_only, len(tensors)
        sources = [None if name in shape_only else f"{op.op_name}: {name}" for name in tensors]
        bare = op.on({name: spec_like(tensor) for name, tensor in tensors.items()})
        node = Node(bare, list(tensors), range(count), slice(count, count + len(op.specs)))
        if len(_of_ops) >= _REMEMBERED_OPS:
            _of_ops.clear()
        program = _of_ops[key] = Program(sources, [node])
    return program
