"""What the state folder holds. docs/state.md defines the format."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True, eq=False)
class Blob:
    """Bytes that are written once and never change."""

    id: str
    size: int
    checksum: str
    is_file: bool
    """False for a small blob, which is a row in the database."""


class Address(NamedTuple):
    tenant: str
    workspace: str
    kind: str
    name: str


@dataclass(frozen=True, eq=False)
class Record:
    """What one name is bound to. Start-up reads every record, and none of their blobs."""

    address: Address
    details: dict[str, Any]
    blobs: Sequence[Blob] = ()
    is_scratch: bool = False
    """Scratch is saved only at shutdown, so its records are valid only after a clean stop."""
    id: str = field(default_factory=new_id)


@dataclass
class Changes:
    """What is committed together, or not at all."""

    new_blobs: list[Blob] = field(default_factory=list)
    """Every blob written for these changes. They are discarded if the commit fails."""
    small_blobs: list[tuple[str, memoryview]] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    """Each replaces any earlier record at its address."""
    removed: list[Address] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.small_blobs or self.records or self.removed)
