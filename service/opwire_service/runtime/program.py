"""A graph cut down to what its targets need, with a numbered slot for each value."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from opwire import Op, Variable, ops
from opwire.core.cache import LruCache
from opwire.core.errors import excerpt
from opwire.core.spec import Array, spec_like
from opwire.declare.expansion import Expansion
from opwire.declare.signature import field_of, signature_of
from opwire.graph.order import needed_for, ops_among, reads
from opwire_kernels.cancellation import checkpoint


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

    part_of: str = ""
    """The op that the request named, if this node comes from its expansion."""
    feeds_args: bool = False
    """Its outputs go into another node's args, so planning may work them out."""

    @property
    def arg_slots(self) -> dict[str, int]:
        """Where the args that it takes from tensors are."""
        names = signature_of(type(self.op)).args
        return {f: slot for f, slot in zip(self.fields, self.reads, strict=True) if f in names}

    @property
    def label(self) -> str:
        """What goes in front of a kernel's refusal."""
        return self.part_of or self.place + self.op.op_name

    @property
    def place(self) -> str:
        """What goes in front of an error that already names the op."""
        if self.part_of:
            return f"{self.part_of}: "
        return f"node {excerpt(self.name)}: " if self.name else ""


class Program:
    """Sources take the first slots, and the nodes' results the rest."""

    __slots__ = (
        "constants",
        "known",
        "nodes",
        "open_sources",
        "plans",
        "shipped",
        "slots",
        "sources",
        "targets",
        "title",
    )

    def __init__(
        self, sources: Sequence[str | None], nodes: Sequence[Node] = (), targets: Sequence[int] = ()
    ) -> None:
        self.sources = sources
        """For each, how an error would name it, or None if only its shape is read."""
        self.nodes, self.targets = nodes, targets
        self.title = ""
        """The op's name, if the request was for just one."""
        self.constants: list[Array] = []
        """The last sources of an expansion, which the request does not bring."""
        self.known: dict[int, Array] = {}
        """By slot, the constants that go into args."""
        self.slots = nodes[-1].writes.stop if nodes else len(sources)
        self.open_sources: Sequence[int] = ()
        """Those whose shapes may differ between runs."""
        self.plans: dict[Any, Any] = {}
        self.shipped: Any = None
        """What a cluster's workers are sent in its place."""

    @classmethod
    def of_graph(
        cls,
        targets: Sequence[Variable],
        constants: Mapping[Variable, Array],
        first: Sequence[Variable] = (),
        aliases: Mapping[Variable, Variable] = MappingProxyType({}),
    ) -> tuple[Self, list[Variable]]:
        """The program and its sources, which start with `first`. `constants` has known values.

        Each key of `aliases` is not computed, and its value is read in its place.
        """
        variables = needed_for(targets)
        sources = list(dict.fromkeys([*first, *[v for v in variables if v.op is None]]))
        results = [v for v in variables if v.op is not None and v not in aliases]
        slots = {variable: slot for slot, variable in enumerate([*sources, *results])}

        live, nodes = set(targets), []
        in_args: set[Variable] = set()
        for op in reversed(list(ops_among(results))):
            checkpoint()
            signature, fields = signature_of(type(op)), list(op.tensors)
            tensors = [aliases.get(variable, variable) for variable in reads(op)]
            runs = not live.isdisjoint(op.results) or op.largest() is not None
            used = [
                variable
                for field, variable in zip(fields, tensors, strict=True)
                if field in signature.args or (runs and field_of(field) not in signature.shape_only)
            ]
            # Going backwards, the first use that is met is the last.
            ends = {v for v in (*used, *op.results) if v.op is not None and v not in live}
            live.update(used)
            feeds_args = not in_args.isdisjoint(op.results)
            in_args.update(used if feeds_args else tensors[len(op.inputs) :])
            start = slots[op.results[0]]
            read, written = [slots[v] for v in tensors], slice(start, start + op.num_outputs)
            frees = [slots[variable] for variable in ends]
            name = op.results[0].name
            nodes.append(Node(op, fields, read, written, name, runs, frees, feeds_args=feeds_args))

        names = [excerpt(v.name) if v in live else None for v in sources]
        program = cls(names, nodes[::-1], [slots[variable] for variable in targets])
        program.known = {slots[v]: constants[v] for v in sources if v in in_args and v in constants}
        program.open_sources = [slots[v] for v in sources if None in v.shape]
        return program, sources


_of_ops: LruCache[Program] = LruCache(capacity=16_384)


def program_of(op: Op) -> Program:
    """One op's program. Planning takes longer than a small op does, so like ops share one."""
    if (program := _of_ops.get(key := op.likeness())) is None:
        program = _of_expansion(op) if op.is_expansion else _of_kernel(op)
        _of_ops.put(key, program, size=program.slots)
    return program


def _of_kernel(op: Op) -> Program:
    tensors, shape_only = op.tensors, signature_of(type(op)).shape_only
    sources = [None if field_of(key) in shape_only else f"{op.op_name}: {key}" for key in tensors]
    bare = op.with_tensors({key: spec_like(tensor) for key, tensor in tensors.items()})
    outputs = range(len(tensors), len(tensors) + len(op.specs))
    node = Node(bare, list(tensors), range(len(tensors)), slice(outputs.start, outputs.stop))
    program = Program(sources, [node], outputs)
    program.title = op.op_name
    return program


def _of_expansion(op: Op) -> Program:
    assert isinstance(op, Expansion)
    placeholders, results = op.trace()
    constants = {v: v.value for v in needed_for(results) if isinstance(v.value, np.ndarray)}
    program, sources = Program.of_graph(results, constants, placeholders, _aliases(results))
    names = [f"{op.op_name}: {key}" for key in op.tensors]
    names += [op.op_name] * (len(sources) - len(names))
    program.sources = [read and name for read, name in zip(program.sources, names, strict=True)]
    program.constants = [constants[variable] for variable in sources[len(placeholders) :]]
    program.nodes = [node._replace(part_of=op.op_name) for node in program.nodes]
    program.title = op.op_name
    return program


def _aliases(targets: Sequence[Variable]) -> dict[Variable, Variable]:
    """The inputs of ops that only serve to build gradients, and would slow a small call down."""
    found: dict[Variable, Variable] = {}
    kept = set(targets)
    for variable in needed_for(targets):
        if isinstance(op := variable.op, ops.Identity | ops.MaskGradient) and variable not in kept:
            x = reads(op)[0]
            if x.dtype == variable.dtype:
                found[variable] = found.get(x, x)
    return found
