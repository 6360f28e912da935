"""Runs pending work as a registered graph, of which each source is a placeholder.

Work that differs only in its sources' elements is the same graph, and the server reuses its plan.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from opwire.array._calls import write_ops
from opwire.clients.transport import Request, Route, are_large, run_to_end
from opwire.clients.workspace import Workspace
from opwire.core.cache import LruCache
from opwire.core.errors import OpwireError, TooLargeError
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.graph.residency import MISSING
from opwire.ir.node import CONSTANT, PARAMETER, Node, Value, needed_for
from opwire.wire.tensors import write_spec

_REGISTERED_NODES, _NODES_PER_GRAPH = 12_000, 16
_NAMED_NODE = re.compile(r"node 'v(\d+)(?:/(\d+))?': ")


class Work:
    """Some values and all that goes into them, numbered in the order that they were built."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.values, self.nodes = values, needed_for(values)
        self._places = {node: place for place, node in enumerate(self.nodes)}
        self.sources = [node for node in self.nodes if node.typed.op in (PARAMETER, CONSTANT)]

    def name(self, value: Value) -> str:
        name = f"v{self._places[value.node]}"
        return f"{name}_{value.position}" if value.position else name

    def structure(self) -> Hashable:
        places, key = self._places, list[Hashable]()
        for node in self.nodes:
            key.append(node.typed if node.typed.key else node.typed.outputs[0])
            for x in node.inputs:
                key += places[x.node], x.position
        return tuple(key)

    def document(self) -> dict[str, Any]:
        ends = [node.outputs[0] for node in self.sources]
        return {
            "placeholders": {self.name(x): write_spec(x) for x in ends},
            "ops": [
                op for node in self.nodes if node.typed.key for op in write_ops(node, self.name)
            ],
        }

    def feeds(self, workspace: Workspace) -> dict[str, Any]:
        return {
            f"v{self._places[node]}": node.attrs["array"]
            if node.typed.op is CONSTANT
            else {"ref": (held := node.attrs["tensor"]).name, "epoch": held.epoch}
            for node in self.sources
        }

    def blame(self, error: OpwireError) -> tuple[Node, OpwireError] | None:
        """The node that the server's error names, and the error in terms of the caller's code."""
        if not (named := _NAMED_NODE.match(error.detail)):
            return None
        node, detail = self.nodes[int(named[1])], error.detail[named.end() :]
        line = (node.attrs["function"].nodes[int(named[2])] if named[2] else node).origin
        place = f" (in the array built at {line.attrs['place']})" if line else ""
        return node, error.with_message(detail + place)

    def dependents(self, first: Node) -> set[Node]:
        found = {first}
        for node in self.nodes:
            if any(x.node in found for x in node.inputs):
                found.add(node)
        return found


def is_over_quota(error: TooLargeError) -> bool:
    return "RESIDENT_BYTES" in error.detail


@dataclass(eq=False)
class _Registration:
    name: str


class Sender:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._registered = LruCache[_Registration](_REGISTERED_NODES)

    def run(
        self, work: Work, fetch: Sequence[Value], keep: Sequence[Value]
    ) -> tuple[list[Array], list[RemoteTensor]]:
        try:
            return self._run_registered(work, fetch, keep)
        except TooLargeError as error:
            if not is_over_quota(error):
                raise
        self.forget()
        return self._run(work, fetch, keep, None)

    def forget(self) -> None:
        """Free the registered graphs, which count against the tenant's quota."""
        self._registered.clear()

    def _run_registered(
        self, work: Work, fetch: Sequence[Value], keep: Sequence[Value]
    ) -> tuple[list[Array], list[RemoteTensor]]:
        if known := self._registered.get(structure := work.structure()):
            try:
                return self._run(work, fetch, keep, known)
            except MISSING as error:
                if known.name not in error.detail:
                    raise
                self.forget()  # The server has restarted, or a fork's parent has freed it.
        known = self._register(work)
        # Even the graph of a very long jitted function must fit, or each call would send it again.
        size = min(sum(node.typed.size for node in work.nodes), _REGISTERED_NODES // 3)
        self._registered.put(structure, known, _NODES_PER_GRAPH + size)
        return self._run(work, fetch, keep, known)

    def _register(self, work: Work) -> _Registration:
        made = self._workspace.scratch.make(_Registration)
        request = Request(Route.PUT_GRAPH, work.document(), made.name, writes=True)
        request.creates = [made.name]
        run_to_end(self._workspace.send(request))
        return made

    def _run(
        self, work: Work, fetch: Sequence[Value], keep: Sequence[Value], known: _Registration | None
    ) -> tuple[list[Array], list[RemoteTensor]]:
        workspace, fetched = self._workspace, [*map(work.name, fetch)]
        document = {"tensors": work.feeds(workspace), "fetch": fetched}
        if known:
            request = Request(Route.RUN_GRAPH, document, known.name)
        else:
            request = Request(Route.RUN, document := document | work.document())
        request.has_large_reply = are_large(fetch)
        if handles := [workspace.handle() for _ in keep]:
            request.writes, request.binds = True, handles
            request.query = {"kept": "true"} if any(None in x.shape for x in keep) else None
            request.creates = [handle.name for handle in handles]
            document["keep"] = dict(zip(map(work.name, keep), request.creates, strict=True))
        reply = run_to_end(workspace.send(request))
        for handle, value in zip(handles, keep, strict=True):
            handle.refresh(value.spec, reply.epoch)
        for node in reply.document.get("kept", ()):
            workspace.bound(node, reply)
        outputs = reply.document["outputs"]
        arrays: list[Any] = [workspace.output(outputs[name], reply) for name in fetched]
        return arrays, handles
