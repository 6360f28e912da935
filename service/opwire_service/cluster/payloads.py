"""What the gateway asks of a worker in one task, and what comes back."""

import copy
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from opwire import OpwireError, Spec
from opwire.core.spec import Array, spec_like
from opwire_kernels.cancellation import checkpoint
from opwire_service.cluster.packing import Packed
from opwire_service.runtime.plan import size_in_bytes
from opwire_service.runtime.program import Node, Program

# In elements of a plain kernel: what a node costs however small it is.
_WORK_PER_NODE = 1024


class Shipped:
    """A program, packed once. A worker knows it again by its `id`, and so keeps its plans."""

    def __init__(self, program: Program) -> None:
        bare = copy.copy(program)
        bare.plans, bare.constants, bare.shipped = {}, [], None
        bare.nodes = list(map(_detached, program.nodes))
        self.id, self.packed = secrets.token_bytes(16), Packed(bare)
        ops = [node.op for node in program.nodes]
        self.work = sum(_WORK_PER_NODE + sum(spec.size for spec in op.specs) for op in ops)
        """A rough guess, in which an unknown dimension counts as 1."""
        self.output_bytes = sum(
            size_in_bytes(spec)
            for node in program.nodes
            for slot, spec in enumerate(node.op.largest() or node.op.specs, node.writes.start)
            if program.title and slot in program.targets
        )
        """The most that they can take, if the program is one op's."""

    @classmethod
    def of(cls, program: Program) -> "Shipped":
        shipped: Shipped = program.shipped or cls(program)
        program.shipped = shipped
        return shipped


class Dependency(NamedTuple):
    """A resident input, by its place among the task's."""

    place: int


class Item(NamedTuple):
    """A job, as it travels."""

    program: Shipped
    inputs: Sequence[Array | Dependency | Spec]
    fetch: Sequence[int]
    keep: Sequence[int]


class Terms(NamedTuple):
    """What a worker needs to know of the request, to admit its work."""

    request_id: str
    tenant: str
    is_shared: bool
    limits: dict[str, int]
    """The gateway's, which take the place of the worker's own."""
    reply_bytes: int


class TaskPayload(NamedTuple):
    terms: Terms
    items: list[Item]


class Done(NamedTuple):
    fetched: list[Array]
    kept: list[Spec]


class Reply(NamedTuple):
    outcomes: list[Done | OpwireError]
    device: str
    compute_seconds: float
    refusal: OpwireError | None
    """Why the whole request must end."""


def _detached(node: Node) -> Node:
    """With specs for its variables, which would bring the whole graph along."""
    checkpoint()
    specs = {key: spec_like(tensor) for key, tensor in node.op.tensors.items()}
    return node._replace(op=node.op.with_tensors(specs))
