"""What the gateway asks of a worker in one task, and what comes back."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opwire import OpwireError, Spec
from opwire.core.spec import Array
from opwire.ir.node import Function, Node, TypedOp, parameter
from opwire_kernels.cancellation import checkpoint
from opwire_service.cluster.packing import Packed
from opwire_service.compiler.program import Program
from opwire_service.compiler.schedule import size_in_bytes

# In elements of a plain kernel: what a node costs however small it is.
_WORK_PER_NODE = 1024


class FlatProgram(NamedTuple):
    """A program with its values numbered, since pickle would recurse along linked nodes."""

    parameters: list[Spec]
    nodes: list[tuple[TypedOp, list[int]]]
    outputs: list[int]
    sources: Sequence[str | None]
    names: list[str]
    known: Mapping[int, Array]
    title: str
    weights: Sequence[int]

    @classmethod
    def of(cls, program: Program) -> "FlatProgram":
        function, nodes = program.function, []
        numbers = {source.ref: k for k, source in enumerate(function.parameters)}
        for node in function.nodes:
            checkpoint()
            nodes.append((node.typed, [numbers[value.ref] for value in node.inputs]))
            numbers |= {value.ref: k for k, value in enumerate(node.outputs, len(numbers))}
        specs, outputs = (
            [x.spec for x in function.parameters],
            [numbers[y.ref] for y in function.outputs],
        )
        names = [*program.names.values()]
        return cls(
            specs,
            nodes,
            outputs,
            program.sources,
            names,
            program.known,
            program.title,
            program.weights,
        )

    def program(self) -> Program:
        values = [*map(parameter, self.parameters)]
        for typed, inputs in self.nodes:
            checkpoint()
            values += Node(typed, tuple([values[k] for k in inputs])).outputs
        function = Function(values[: len(self.parameters)], [values[k] for k in self.outputs])
        return Program(
            function, self.sources, self.names, self.known, self.title, weights=self.weights
        )


class PackedProgram:
    """A program, packed once. A worker knows it again by its `id`, and so keeps its plans."""

    def __init__(self, program: Program) -> None:
        self.id, self.packed = secrets.token_bytes(16), Packed(FlatProgram.of(program))
        ops = [node.typed for node in program.function.nodes]
        self.work = sum(op.size * (_WORK_PER_NODE + sum(y.size for y in op.outputs)) for op in ops)
        """A rough guess, in which an unknown dimension counts as 1."""
        self.output_bytes = sum(map(_most_bytes, ops)) if program.title else 0
        """The most that the outputs can take, if the program is one op's."""

    @classmethod
    def of(cls, program: Program) -> "PackedProgram":
        packed: PackedProgram = program.packed or cls(program)
        program.packed = packed
        return packed


def _most_bytes(typed: TypedOp) -> int:
    """An output whose shape depends on data is taken to be as large as the largest input."""
    largest = max([x.size for x in typed.inputs.values()], default=1)
    return sum(size_in_bytes(y) * (largest if None in y.shape else 1) for y in typed.outputs)


class Dependency(NamedTuple):
    """A resident input, by its place among the task's."""

    place: int


class RemoteJob(NamedTuple):
    """A job, in the form that a worker is sent."""

    program: PackedProgram
    inputs: Sequence[Array | Dependency | Spec]
    fetch: Sequence[int]
    keep: Sequence[int]
    is_profiled: bool


class RequestInfo(NamedTuple):
    """What a worker needs to know of the request, to admit its work."""

    request_id: str
    tenant: str
    is_shared: bool
    limits: dict[str, int]
    """The gateway's, which take the place of the worker's own."""
    reply_bytes: int


class TaskPayload(NamedTuple):
    info: RequestInfo
    items: list[RemoteJob]


class JobResult(NamedTuple):
    fetched: list[Array]
    kept: list[Spec]
    profile: dict[str, Any] | None


class Reply(NamedTuple):
    outcomes: list[JobResult | OpwireError]
    device: str
    compute_seconds: float
    refusal: OpwireError | None
    """Why the whole request must end."""
