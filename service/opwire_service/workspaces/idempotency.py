"""Remembers the replies to writes with an idempotency key, so that a retry never runs twice."""

import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from opwire import (
    DeadlineExceededError,
    InvalidArgumentError,
    OpwireError,
    OverloadedError,
    StorageError,
    TooLargeError,
    UnavailableError,
)
from opwire_service.answers import Output, estimate_bytes, render
from opwire_service.disk.records import Record
from opwire_service.workspaces.store import WorkspaceStore

Key: TypeAlias = tuple[str, str]
"""A workspace, and the caller's key."""

# After one of these the request may succeed next time, so its key is not remembered.
_TRANSIENT = (DeadlineExceededError, OverloadedError, StorageError, UnavailableError)


class Idempotency(NamedTuple):
    key: Key
    fingerprint: str
    """A hash of the request, to tell a retry from another request that reuses the key."""


@dataclass(slots=True)
class Receipt:
    """The fact that a key has been used. It outlives the answer, which may be evicted."""

    fingerprint: str
    made: float
    record: Record | None = None


@dataclass(slots=True)
class Answer:
    value: Any
    size: int
    record: Record | None = None
    is_in_memory: bool = True
    """False after a restart, when the answer is read from `record` only if a retry comes."""


class IdempotencyCache:
    """One tenant's keys. Use it only from the event loop, under the workspace's lock."""

    def __init__(self, workspace_store: WorkspaceStore) -> None:
        self._workspace_store, self._limits = workspace_store, workspace_store.limits
        self.by_key: OrderedDict[Key, Receipt] = OrderedDict()
        # A key is never dropped to make room, but an answer is, the oldest first.
        self.answers: OrderedDict[Key, Answer] = OrderedDict()
        self._bytes = 0

    @contextmanager
    def claim(self, idempotency: Idempotency) -> Iterator[None]:
        """Reserve a new key while its write runs. A permanent error is remembered as the answer."""
        key, fingerprint = idempotency
        if len(self.by_key) >= self._limits.max_idempotency_keys:
            limit = self._limits.cite("max_idempotency_keys")
            raise OverloadedError(f"the tenant's idempotency keys have reached {limit}")
        self.by_key[key] = Receipt(fingerprint, time.monotonic())
        try:
            yield
        except BaseException as error:
            self.forget(key)
            if isinstance(error, OpwireError) and not isinstance(error, _TRANSIENT):
                self.add(key, *self.draft(fingerprint, error.copy()))
            raise

    def draft(self, fingerprint: str, answer: Any) -> tuple[Receipt, Answer | None]:
        """The arguments for `add`. The key's lifetime starts now, when its write has ended."""
        receipt = Receipt(fingerprint, time.monotonic())
        if (size := estimate_bytes(answer)) > self._limits.max_replay_bytes:
            return receipt, None
        return receipt, Answer(render(answer, _owned, lambda error: error), size)

    def add(self, key: Key, receipt: Receipt, answer: Answer | None) -> None:
        self.forget(key)
        self.by_key[key] = receipt
        if answer:
            self.answers[key] = answer
            self._bytes += answer.size
        while self._bytes > self._limits.max_replay_bytes:
            self._drop_answer(next(iter(self.answers)))

    def replay(self, idempotency: Idempotency) -> Answer:
        key, fingerprint = idempotency
        if self.by_key[key].fingerprint != fingerprint:
            raise InvalidArgumentError("Idempotency-Key: this key came with another request before")
        if key not in self.answers:
            raise TooLargeError(
                "this request has run already, but its reply did not fit among those kept, "
                f"past {self._limits.cite('max_replay_bytes')}"
            )
        return self.answers[key]

    def forget(self, key: Key) -> None:
        if receipt := self.by_key.pop(key, None):
            self._discard(receipt.record)
            self._drop_answer(key)

    def expire(self) -> None:
        horizon = time.monotonic() - self._limits.idempotency_seconds
        while self.by_key:
            key, oldest = next(iter(self.by_key.items()))
            if oldest.made > horizon:
                break
            self.forget(key)

    def _drop_answer(self, key: Key) -> None:
        if answer := self.answers.pop(key, None):
            self._bytes -= answer.size
            self._discard(answer.record)

    def _discard(self, record: Record | None) -> None:
        if record and (folder := self._workspace_store.folder):
            folder.discard(record)


def _owned(output: Output) -> Output:
    """Copy a borrowed array, which could be a view that keeps a far larger one alive."""
    return output if output.array.flags.writeable else Output(output.array.copy(), output.encoding)
