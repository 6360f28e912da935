"""A client as the device of arrays: which arrays are pending on it, and when to compute them."""

import copy
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeAlias

import numpy as np

from opwire.array import _sources
from opwire.array._requests import Sender, Work, is_over_quota
from opwire.clients.transport import run_to_end
from opwire.clients.workspace import Workspace
from opwire.core.errors import (
    GoneError,
    InvalidArgumentError,
    NotFoundError,
    OpwireError,
    OutOfMemoryError,
    TooLargeError,
)
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.ir.node import CONSTANT, Node, Ref, Value

MAX_WAITING_NODES = 2000
MAX_UPLOADED_BYTES = 1 << 26
"""Pending work holds on to the uploads that it reads, so it is sent once they add up to this."""

Computed: TypeAlias = tuple[Value, Array | None]
"""A source, and its elements if they were fetched."""

_LASTING = InvalidArgumentError, GoneError, NotFoundError
_NO_ROOM = TooLargeError, OutOfMemoryError


class Holder(Protocol):
    """An array, as its device sees it."""

    def _waiting(self) -> Value | None:
        """What a flush should compute for it, if anything."""

    def _settle(self, old: Value, new: Value) -> None:
        """Take a source in place of a value, unless that was overwritten in the meantime."""


class _Queue(threading.local):
    """Each thread has its own, so that its requests do not depend on what the others are doing."""

    def __init__(self) -> None:
        self.arrays: list[weakref.ref[Holder]] = []
        self.nodes = self.uploaded = 0
        self.turn = object()
        self.cut_at: Node | None = None
        """The line at which the queue was last found full."""


class _Thread(threading.local):
    traces = 0
    latest: "weakref.ref[Device] | None" = None


_thread = _Thread()


def latest_device() -> "Device | None":
    """The open device that this thread last built on, or else that any thread did."""
    device = _thread.latest() if _thread.latest else None
    return None if device is None or device.workspace.is_closed else device


@contextmanager
def tracing() -> Iterator[None]:
    """In this block, new arrays keep the nodes that they were built from, even if they are read."""
    _thread.traces += 1
    try:
        yield
    finally:
        _thread.traces -= 1


def is_tracing() -> bool:
    return _thread.traces > 0


class Device:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.client = workspace, workspace.client()
        self._sender, self.queue = Sender(workspace), _Queue()
        self._reference = weakref.ref(self)

    def check_open(self) -> None:
        if self.workspace.is_closed:
            raise GoneError(
                "this array's client is closed, which freed its arrays; before closing it, "
                "download one with np.asarray(x), or name it with client.put(x, name)",
                "closed",
            )

    def upload(self, tensor: Array | RemoteTensor) -> Value:
        """A source with the elements that the tensor has now."""
        self.check_open()
        if isinstance(tensor, np.ndarray):
            if _sources.is_small(tensor):
                return _sources.holding(tensor.copy())
            self.queue.uploaded += tensor.nbytes
        return self._resident(self.copy_of(tensor))

    def copy_of(self, tensor: Array | RemoteTensor) -> RemoteTensor:
        """A new resident. That of a handle shares its memory, since residents never change."""
        try:
            return run_to_end(self.workspace.upload(tensor))
        except TooLargeError as error:
            if not is_over_quota(error):
                raise
        if not _thread.traces:
            self.compute([])  # Pending work may be all that still holds some earlier uploads.
        self._sender.forget()
        return run_to_end(self.workspace.upload(tensor))

    def before_building(self, line: Node) -> None:
        """Send the queue if it is full.

        A loop is cut at the same line each time, so that its pieces are the same graph.
        """
        self.check_open()
        # The class's attribute is what a new thread starts with.
        _thread.latest, queue = self._reference, self.queue
        if _Thread.latest is not self._reference:
            _Thread.latest = self._reference
        waiting = max(queue.nodes, len(queue.arrays) // 2)
        if waiting < MAX_WAITING_NODES and queue.uploaded < MAX_UPLOADED_BYTES:
            return
        is_overdue = waiting > 1.25 * MAX_WAITING_NODES or queue.uploaded >= MAX_UPLOADED_BYTES
        if not _thread.traces and (is_overdue or queue.cut_at in (line, None)):
            queue.cut_at = line
            self.compute([])

    def note_built(self, value: Value, since: int, line: Node) -> None:
        """Count the nodes that went into a value since an index, and note the line in each."""
        waiting = [value.node]
        new: set[Node] = set()
        while waiting:
            if (node := waiting.pop()).index > since and node.typed.key and node not in new:
                new.add(node)
                node.attribute_to(node.origin or line)
                for x in node.inputs:
                    waiting.append(x.node)
        self.note_count(len(new))

    def note_count(self, nodes: int) -> None:
        if not _thread.traces:
            self.queue.nodes += nodes

    def enqueue(self, array: Holder) -> object:
        """Gives the queue's `turn`, which stays the same for as long as the array is in it."""
        if _thread.traces:
            return None
        self.queue.arrays.append(weakref.ref(array))
        return self.queue.turn

    def compute(self, wanted: Sequence[Value], *, fetch: bool = False) -> list[Computed]:
        """Compute some values along with every pending array, and give each one's source.

        With `fetch`, each comes paired with its elements if the same request could bring them.
        """
        self.check_open()
        queue = self.queue
        # After Ctrl-C or a timeout, the same work is sent again only if it is asked for.
        queued, queue.arrays, queue.nodes, queue.uploaded = queue.arrays, [], 0, 0
        queue.turn = object()
        arrays = [array for reference in queued if (array := reference()) is not None]
        pending = [(x, value) for x in arrays if (value := x._waiting()) is not None]
        values = {value.ref: value for value in (*[value for _, value in pending], *wanted)}
        outcome = _Outcome(wanted, fetch)
        self._compute_all([x for x in values.values() if not _sources.is_source(x)], outcome)
        for array, value in pending:
            if (source := outcome.sources.get(value.ref)) is not None:
                array._settle(value, source)
        if outcome.error:
            raise outcome.error
        found = [outcome.sources.get(x.ref, x) for x in wanted]
        return [(y, outcome.fetched.get(x.ref)) for x, y in zip(wanted, found, strict=True)]

    def elements(self, source: Value) -> Array | RemoteTensor:
        """Where a source's elements are. If it has none, the reason is raised."""
        self.check_open()
        if error := _sources.error_of(source.node):
            raise error.copy() if isinstance(error, OpwireError) else copy.copy(error)
        found: Array | RemoteTensor = source.node.attrs[
            "array" if source.node.op is CONSTANT else "tensor"
        ]
        return found

    def _compute_all(self, values: list[Value], outcome: "_Outcome") -> None:
        """Values that fail are set apart, and the others are tried again without them."""
        groups = [values]
        while groups:
            if not (group := groups.pop()):
                continue
            work = Work(group)
            blamed = next(((n, e) for n in work.sources if (e := _sources.error_of(n))), None)
            try:
                if blamed is None:
                    self._run(work, outcome)
                    continue
            except (*_LASTING, *_NO_ROOM) as error:
                blamed = work.blame(error) if isinstance(error, _LASTING) else None
                if blamed is None:
                    if len(group) > 1:
                        groups += group[len(group) // 2 :], group[: len(group) // 2]
                    else:
                        outcome.fail(group, (work.blame(error) or (None, error.copy()))[1])
                    continue
            harmed = work.dependents(blamed[0])
            outcome.fail([x for x in group if x.node in harmed], blamed[1])
            groups.append([x for x in group if x.node not in harmed])

    def _run(self, work: Work, outcome: "_Outcome") -> None:
        fetch = [x for x in work.values if _sources.is_small(x) or x.ref in outcome.to_fetch]
        keep = [x for x in work.values if not _sources.is_small(x)]
        arrays, handles = self._sender.run(work, fetch, keep)
        for value, handle in zip(keep, handles, strict=True):
            outcome.sources[value.ref] = self._resident(handle)
        for value, array in zip(fetch, arrays, strict=True):
            if _sources.is_small(array):
                outcome.sources[value.ref] = _sources.holding(array.copy())
            else:
                outcome.fetched[value.ref] = array

    def _resident(self, handle: RemoteTensor) -> Value:
        self.workspace.behind_arrays[handle.name] = handle
        return _sources.holding(handle)


class _Outcome:
    """What one flush has come to so far."""

    def __init__(self, wanted: Sequence[Value], fetch: bool) -> None:
        self._wanted = {value.ref for value in wanted}
        self.to_fetch = self._wanted if fetch else set()
        self.sources: dict[Ref, Value] = {}
        self.fetched: dict[Ref, Array] = {}
        self.error: Exception | None = None

    def fail(self, values: Iterable[Value], error: Exception) -> None:
        """A value that found no room stays as it is, to be tried again when it is next needed.

        That is not so in a full queue, where a loop would build on it without end.
        """
        for value in values:
            if not (self._wanted and isinstance(error, _NO_ROOM)):
                self.sources[value.ref] = _sources.failed(value, error)
            elif value.ref in self._wanted:
                self.error = error
