"""Resolves the tensors that a request mentions: inline data, binary offsets and resident names."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, NotRequired

from typing_extensions import TypedDict

from opwire import InvalidArgumentError, Spec
from opwire.core.errors import Naming, excerpt
from opwire.core.spec import Opaque, Tensor, describe
from opwire.ir.rules import agree
from opwire.wire.envelope import Envelope
from opwire.wire.tensors import Node, read_tensor
from opwire_service.answers import ref_to
from opwire_service.config.limits import Limits
from opwire_service.handlers.call import Call
from opwire_service.handlers.large_graph import BYTES_PER_VALUE
from opwire_service.runtime.jobs import Job, Outputs, Resident
from opwire_service.workspaces.entries import EntryKind, StoredTensor
from opwire_service.workspaces.transaction import Transaction
from opwire_service.workspaces.workspace import Snapshot, Workspace


class PreparedJob(NamedTuple):
    job: Job
    finish: Callable[[Outputs], Any]
    """Takes the job's outputs, binds those to keep, and returns the answer."""


class _RefNode(TypedDict):
    ref: str
    epoch: NotRequired[str]
    dtype: NotRequired[str]
    shape: NotRequired[list[Any]]


_REF = Envelope(_RefNode)


class Ref(Opaque):
    """A resident tensor's name and spec. It holds no value, so a registered graph can keep it."""

    __slots__ = ("dtype", "name", "shape", "size")

    def __init__(self, name: str, like: Tensor) -> None:
        self.name, self.shape, self.dtype, self.size = name, like.shape, like.dtype, like.size


class Resolver:
    """Reads one request's tensors against a snapshot of its workspace."""

    def __init__(self, call: Call, snapshot: Snapshot, limits: Limits) -> None:
        self.transaction, self.reserve, self._buffers = call.transaction, call.reserve, call.buffers
        self._call, self._stored = call, call.stored
        self.snapshot, self.limits, self.context = snapshot, limits, call.context
        self._refs: dict[str, Ref] = {}
        self._inner_nodes = 0

    @contextmanager
    def within(self, workspace: Workspace) -> Iterator["Resolver"]:
        """The same request's resolver for the names of any workspace."""
        if workspace is self.snapshot.workspace:
            yield self
        else:
            with self._call.snapshot(workspace) as snapshot:
                yield Resolver(self._call, snapshot, self.limits)

    def count_inner(self, size: int) -> None:
        """Count nodes in the bodies of single ops, which are limited as one graph's are."""
        self._inner_nodes += size
        self.limits.check("max_graph_nodes", self._inner_nodes, "the bodies have at least {} nodes")
        self.reserve(size * BYTES_PER_VALUE)

    def read(self, node: Any) -> Any:
        """Like `read_tensor`, but a `{"ref": name}` node becomes a `Ref`."""
        if type(node) is not dict or "ref" not in node:
            return read_tensor(node, self._buffers)
        given = _REF.check(node)
        with Naming("ref"):
            name = self.limits.name(given["ref"])
        found = self.snapshot.find(EntryKind.TENSORS, name, given.get("epoch"))
        if "shape" in given or "dtype" in given:
            expected = Spec(given.get("shape", found.shape), given.get("dtype", found.dtype))
            _check(name, found, expected)
        return self._refs.setdefault(name, Ref(name, found))

    def value(self, tensor: Any) -> Any:
        """The job input for a tensor that `read` returned, in this request or an earlier one."""
        found = tensor
        if type(tensor) is Ref:
            found = self.snapshot.find(EntryKind.TENSORS, tensor.name)
            _check(tensor.name, found, tensor)
        if type(found) is not StoredTensor:
            return found
        given = found if (resident := found.resident) is None else resident
        self._stored[given] = found
        return given

    def values(self, tensors: Iterable[Any]) -> list[Any]:
        """`value` for each of a model's many weights, with a short cut for the usual one."""
        get, kind = self.snapshot.contents.get, EntryKind.TENSORS
        return [
            found
            if type(x) is Ref
            and type(found := get((kind, x.name))) is Resident
            and found.shape == x.shape
            and found.dtype == x.dtype
            else self.value(x)
            for x in tensors
        ]


def kept(transaction: Transaction | None, residents: Mapping[str, Resident]) -> list[Node]:
    """Bind the names in the transaction, and return a ref node for each."""
    if residents:
        assert transaction is not None
        transaction.bind(EntryKind.TENSORS, residents)
    return [ref_to(name, resident) for name, resident in residents.items()]


def _check(name: str, found: Resident, expected: Tensor) -> None:
    if found.dtype != expected.dtype or not agree(found.shape, expected.shape):
        raise InvalidArgumentError(
            f"expected {describe(expected)}, but {excerpt(name)} is now {describe(found)}"
        )
