"""The answers to writes that came with an idempotency key, so that a repeat never runs."""

import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

from opwire import (
    DeadlineExceededError,
    InvalidArgumentError,
    OpwireError,
    OverloadedError,
    TooLargeError,
    UnavailableError,
)
from opwire_service.answers import Output, render, weight
from opwire_service.config.limits import Limits

Key: TypeAlias = tuple[str, str]
"""A workspace, and the caller's key."""


@dataclass(slots=True)
class _Receipt:
    fingerprint: Hashable
    made: float


class Receipts:
    """For the event loop alone. Each workspace's callers come one at a time."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._receipts: OrderedDict[Key, _Receipt] = OrderedDict()
        # A key is never dropped to make room, but an answer is, the oldest first.
        self._answers: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
        self._bytes = 0

    def __contains__(self, key: Key) -> bool:
        return key in self._receipts

    async def once(self, key: Key, fingerprint: Hashable, act: Callable[[], Awaitable[Any]]) -> Any:
        if key in self._receipts:
            return self._replay(key, fingerprint)
        if len(self._receipts) >= self._limits.max_idempotency_keys:
            limit = self._limits.cite("max_idempotency_keys")
            raise OverloadedError(f"the tenant's idempotency keys have reached {limit}")
        self._receipts[key] = _Receipt(fingerprint, time.monotonic())
        try:
            answer = await act()
        except (DeadlineExceededError, OverloadedError, UnavailableError):
            self.forget(key)  # It was called off before it wrote, so a repeat may have its turn.
            raise
        except OpwireError as error:
            self._file(key, fingerprint, error.reworded(error.detail))
            raise
        self._file(key, fingerprint, answer)
        return answer

    def forget(self, key: Key) -> None:
        self._receipts.pop(key, None)
        self._drop_answer(key)

    def expire(self) -> None:
        horizon = time.monotonic() - self._limits.idempotency_seconds
        while self._receipts:
            key, oldest = next(iter(self._receipts.items()))
            if oldest.made > horizon:
                break
            self.forget(key)

    def _replay(self, key: Key, fingerprint: Hashable) -> Any:
        if self._receipts[key].fingerprint != fingerprint:
            raise InvalidArgumentError("Idempotency-Key: this key came with another request before")
        if key not in self._answers:
            raise TooLargeError(
                "this request has run already, but its reply did not fit among those kept, "
                f"past {self._limits.cite('max_replay_bytes')}"
            )
        answer, _ = self._answers[key]
        if isinstance(answer, OpwireError):
            raise answer.reworded(answer.detail)
        return answer

    def _file(self, key: Key, fingerprint: Hashable, answer: Any) -> None:
        self.forget(key)  # The time runs from the end of the work, however long that took.
        self._receipts[key] = _Receipt(fingerprint, time.monotonic())
        if (size := weight(answer)) <= self._limits.max_replay_bytes:
            self._answers[key] = render(answer, _owned, lambda error: error), size
            self._bytes += size
        while self._bytes > self._limits.max_replay_bytes:
            self._drop_answer(next(iter(self._answers)))

    def _drop_answer(self, key: Key) -> None:
        self._bytes -= self._answers.pop(key, (None, 0))[1]


def _owned(output: Output) -> Output:
    """A shared array could keep a far larger one alive."""
    return output if output.array.flags.writeable else Output(output.array.copy(), output.encoding)
