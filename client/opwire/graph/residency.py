"""Where a graph's values are: in arrays here, or on a server that has updated them.

A variable starts as an array, of which a client uploads a copy. The array remains the variable's
value until an update of that copy is known to have landed, so an update that fails loses nothing.
From then on the copy is the value, and the array is dropped so that nothing can fall back to it.
"""

import mmap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from opwire.core.errors import (
    GoneError,
    Naming,
    NotFoundError,
    OutOfMemoryError,
    TooLargeError,
)
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.graph.variable import Kind, Variable

Values: TypeAlias = dict[Variable, Array | RemoteTensor]

MISSING = GoneError, NotFoundError
"""The errors for a name that the server does not have."""

_SENT, _LANDED = 0, 1


class Copy:
    """An array, as it was uploaded to one workspace."""

    __slots__ = ("_counts", "tensor")

    def __init__(self, tensor: RemoteTensor, counts: memoryview) -> None:
        self.tensor, self._counts = tensor, counts

    @property
    def is_updated(self) -> bool:
        return bool(self._counts[_LANDED])

    @property
    def may_differ(self) -> bool:
        """Whether an update has landed, is on its way, or got no answer."""
        return any(self._counts)

    def update_sent(self) -> None:
        self._counts[_SENT] += 1

    def update_refused(self) -> None:
        self._counts[_SENT] -= 1

    def update_landed(self) -> None:
        self._counts[_LANDED] = 1


class Residency:
    """One graph's copies on servers, and the updates that clients are making to it."""

    def __init__(self) -> None:
        self.revision = 0
        """Rises when what clients have registered is out of date: a name, or where a value is."""
        self.updates_begun = 0
        self.updates_running: set[object] = set()
        self._copies: dict[Variable, dict[str, Copy]] = {}
        """By workspace address, for as long as the variable's value is its array."""

    def copies(self, variable: Variable) -> dict[str, Copy]:
        return self._copies.get(variable, {}).copy()

    def copies_at(self, address: str) -> dict[Variable, Copy]:
        found = {v: copies.get(address) for v, copies in self._copies.copy().items()}
        return {variable: copy for variable, copy in found.items() if copy is not None}

    def add_copies(self, uploads: Mapping[Variable, RemoteTensor]) -> None:
        if not uploads:
            return
        # A fork shares an anonymous mapping, so each process sees the others' updates.
        counts = memoryview(mmap.mmap(-1, 16 * len(uploads))).cast("q")
        for place, (variable, tensor) in enumerate(uploads.items()):
            tensor.owner.track(variable.graph)
            if isinstance(variable.value, np.ndarray):
                # If clients race, they all take the first copy, so that no update goes astray.
                copy = Copy(tensor, counts[2 * place : 2 * place + 2])
                self._copies.setdefault(variable, {}).setdefault(tensor.owner.address, copy)

    def drop_copy(self, variable: Variable, copy: Copy) -> None:
        """Give up a copy that the server has lost or is to free, unless it has become the value."""
        copies = self._copies.get(variable, {})
        if copy.is_updated:
            self.move(variable, copy.tensor)
        elif copies.get(copy.tensor.owner.address) is copy:
            copies.pop(copy.tensor.owner.address, None)
            self.revision += 1

    def move(self, variable: Variable, value: Array | RemoteTensor) -> None:
        """Make this the variable's value, and drop its copies."""
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        variable.value = value
        copies = self._copies.pop(variable, {})
        if [copy.tensor is value for copy in copies.values()] != [True]:
            self.revision += 1

    def current(self, variables: Iterable[Variable]) -> Values:
        """Each value, or the copy to ask for it, if an update may have changed that copy."""
        values: Values = {}
        for variable in variables:
            if variable.value is not None:
                changed = [copy for copy in self.copies(variable).values() if copy.may_differ]
                newest = max(changed, key=lambda copy: copy.is_updated, default=None)
                values[variable] = newest.tensor if newest else variable.value
        return values

    def changed_copies(self) -> list[tuple[Variable, Copy]]:
        """The copies that may differ from their arrays."""
        return [
            (variable, copy)
            for variable, copies in self._copies.copy().items()
            if variable.kind is Kind.VARIABLE
            for copy in copies.copy().values()
            if copy.may_differ
        ]

    def confirm(self, seen: Iterable[object]) -> None:
        """Note that the caller has seen these tensors' values, and so must never see older ones.

        An update that got no answer may have made them, so from now on it counts as landed.
        """
        changed = self.changed_copies()
        identities = set(map(id, seen if changed else ()))
        for variable, copy in changed:
            if id(copy.tensor) in identities:
                copy.update_landed()
                self.move(variable, copy.tensor)

    @contextmanager
    def updating(self) -> Iterator[None]:
        try:
            self.updates_running.add(token := object())
            self.updates_begun += 1
            yield
        finally:
            self.updates_running.discard(token)

    def snapshot(self, variables: Sequence[Variable]) -> dict[Variable, Array]:
        """The values as arrays, all from between the same two updates."""
        while True:
            values = self.current(variables)
            try:
                arrays = _download(values)
            except MISSING:
                if not self._drop_lost_copies():
                    raise
                continue
            if is_same(values, self.current(variables)):  # Or a first update began meanwhile.
                self.confirm(values.values())
                return arrays

    def reclaim(self, variables: Sequence[Variable]) -> None:
        """Take back the values that a closed client had to leave on its server."""
        left = [
            variable
            for variable, value in self.current(variables).items()
            if isinstance(value, RemoteTensor) and value.owner.is_closed and not value.is_durable
        ]
        for variable, array in self.snapshot(left).items():
            self.move(variable, array)

    def _drop_lost_copies(self) -> bool:
        """Whether any was dropped. Their updates got no answer, so the arrays are still right."""
        revision = self.revision
        for variable, copy in self.changed_copies():
            try:
                copy.tensor.numpy()
            except MISSING:
                self.drop_copy(variable, copy)
        return self.revision != revision


def is_same(first: Values, second: Values) -> bool:
    return all(value is second[variable] for variable, value in first.items())


def _by_address(values: Values) -> dict[str, dict[Variable, RemoteTensor]]:
    groups: dict[str, dict[Variable, RemoteTensor]] = {}
    for variable, value in values.items():
        if isinstance(value, RemoteTensor):
            groups.setdefault(value.owner.address, {})[variable] = value
    return groups


def _download(values: Values) -> dict[Variable, Array]:
    arrays = {v: value for v, value in values.items() if isinstance(value, np.ndarray)}
    for tensors in _by_address(values).values():
        owner = min([t.owner for t in tensors.values()], key=lambda owner: owner.is_closed)
        try:
            arrays.update(zip(tensors, owner.read([*tensors.values()]), strict=True))
        except (*MISSING, OutOfMemoryError, TooLargeError):
            arrays |= _download_each(tensors)
    for array in arrays.values():
        array.setflags(write=False)
    return arrays


def _download_each(tensors: Mapping[Variable, RemoteTensor]) -> dict[Variable, Array]:
    """For tensors that do not fit in one reply. Reading them twice shows any write in between."""

    def read(variable: Variable) -> Array:
        with Naming(variable.kind, variable.name):
            return tensors[variable].numpy()

    arrays = {variable: read(variable) for variable in tensors}
    if any(read(variable).tobytes() != array.tobytes() for variable, array in arrays.items()):
        raise TooLargeError(
            "the graph's values do not fit in one reply, and changed while they were read one by "
            "one; pause the updates, or give the server more memory"
        )
    return arrays
