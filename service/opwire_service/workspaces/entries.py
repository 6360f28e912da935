"""What a workspace's names are bound to."""

from enum import StrEnum
from typing import Any, Protocol, TypeAlias

from opwire.core.errors import excerpt
from opwire.core.names import PRIVATE
from opwire.core.spec import Opaque, Tensor
from opwire_service.disk.records import Blob, Record
from opwire_service.runtime.jobs import Resident

# The least that an entry counts against the quota, for its bookkeeping.
_MIN_BYTES = 1024


class EntryKind(StrEnum):
    TENSORS = "tensor"
    GRAPHS = "graph"


Key: TypeAlias = tuple[EntryKind, str]


class Entry(Protocol):
    nbytes: int


class StoredTensor(Opaque):
    """A tensor in the state folder. It is loaded on first use, and again if a cluster loses it."""

    __slots__ = ("blob", "dtype", "loaded", "nbytes", "shape", "size", "title")
    is_lost = False

    def __init__(
        self, title: str, like: Tensor, blob: Blob, loaded: Resident | None = None
    ) -> None:
        self.title, self.blob, self.loaded = title, blob, loaded
        self.shape, self.dtype, self.size, self.nbytes = (
            like.shape,
            like.dtype,
            like.size,
            blob.size,
        )

    @property
    def resident(self) -> Resident | None:
        loaded = self.loaded
        return None if loaded is None or loaded.is_lost else loaded


class StoredGraph:
    """A registered graph in the state folder. It is built on first use."""

    is_lost = False

    def __init__(self, record: Record, loaded: Any = None) -> None:
        self.record, self.loaded = record, loaded
        self.nbytes: int = record.details["nbytes"]
        self.serving: dict[str, Any] = record.details.get("serving", {})
        """As for a graph in memory: `shared` and `max_batch`, if they are set."""


def is_scratch(workspace: str, name: str) -> bool:
    """Scratch lasts only as long as its client. All other names are durable."""
    return workspace.startswith(PRIVATE) or name.startswith(PRIVATE)


def title(key: Key) -> str:
    """The phrase for an entry in an error message."""
    return f"the {key[0]} {excerpt(key[1])}"


def cost(entry: Entry | None) -> int:
    return 0 if entry is None else max(entry.nbytes, _MIN_BYTES)
