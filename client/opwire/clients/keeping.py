"""Where an op's outputs go: to the caller, into `out` arrays, or under names on the server."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from opwire.clients.transport import Reply
from opwire.clients.workspace import Workspace
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Tensor
from opwire.ops.api.op import Op, Out, check_fit

Keep: TypeAlias = bool | str | Sequence[str | None]
"""True keeps every output on the server, unnamed. Names say which outputs to keep, and as what."""


def handles_for(keep: Keep, count: int, workspace: Workspace) -> list[RemoteTensor | None]:
    if isinstance(keep, bool):
        return [workspace.handle() if keep else None for _ in range(count)]
    names = [keep] if isinstance(keep, str) else keep
    with Naming("keep"):
        if not isinstance(names, Sequence) or len(names) != count:
            raise mismatch(f"True, or a name for each of {count} output(s)", keep)
        return [None if name is None else workspace.handle(name) for name in names]


def made_up(keep: Keep, handles: Sequence[RemoteTensor | None]) -> list[str]:
    """The names that `handles_for` generated for unnamed outputs."""
    return [handle.name for handle in handles if handle is not None] if keep is True else []


class Delivery:
    """Builds one op's descriptor, and turns its reply into what the caller gets."""

    __slots__ = ("_handles", "_op", "_workspace", "binds", "creates", "descriptor")

    def __init__(self, workspace: Workspace, op: Op, out: Out = None, keep: Keep = False) -> None:
        if not isinstance(op, Op):
            raise mismatch("an op, such as opwire.ops.CumSum(x)", op)
        self._workspace = workspace
        self._op = op = op if out is None else dataclasses.replace(op, out=out)
        self.descriptor = op.descriptor(workspace.write, lean=True)
        self.binds: Sequence[RemoteTensor] = ()
        self.creates: Sequence[str] = ()
        if op.out is None and keep is False:
            return
        if op.out is None:
            self._handles = handles_for(keep, op.num_outputs, workspace)
            self.creates = made_up(keep, self._handles)
        elif keep is False:
            self._handles = [to if isinstance(to, RemoteTensor) else None for to in op.destinations]
        else:
            raise InvalidArgumentError(f"{op.op_name}: expected out or keep, got both")
        names = [None if to is None else workspace.name_of(to) for to in self._handles]
        if any(names):
            self.binds = [to for to in self._handles if to is not None]
            self.descriptor["keep"] = names

    @property
    def writes(self) -> bool:
        return "keep" in self.descriptor

    @property
    def fetched(self) -> Sequence[Tensor]:
        return () if self.binds else self._op.specs

    def receive(self, nodes: Sequence[Any], reply: Reply) -> list[Any]:
        return [self._workspace.output(node, reply) for node in nodes]

    def deliver(self, outputs: Sequence[Any]) -> Any:
        """One output, or a tuple of several. With `out`, the `out` objects themselves."""
        if self._op.out is not None:
            for destination, output in zip(self._op.destinations, outputs, strict=True):
                if isinstance(destination, np.ndarray):
                    with Naming(f"{self._op.op_name}: out"):
                        check_fit(destination, output)
                    np.copyto(destination, output)
            outputs = self._op.destinations
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
