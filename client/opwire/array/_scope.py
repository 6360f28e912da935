"""What a traced function sees of the arrays from outside it.

Its writes to them are held back, since their values are in terms of the trace's parameters.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opwire.array._device import tracing
from opwire.ir.node import Value, parameter


class Scope:
    """One call of a traced function. It knows arrays by their ids, and only those with no base."""

    def __init__(self) -> None:
        self._outer = current.scope
        self.written: dict[int, tuple[Any, Value]] = {}

    @contextmanager
    def entered(self) -> Iterator[None]:
        current.scope = self
        try:
            with tracing():
                yield
        finally:
            current.scope = self._outer

    def read(self, array: Any) -> Value:
        return self.written[id(array)][1] if id(array) in self.written else self._unwritten(array)

    def write(self, array: Any, value: Value) -> None:
        self.written[id(array)] = array, value

    def _unwritten(self, array: Any) -> Value:
        if self._outer and self._outer is not array._scope:
            return self._outer.read(array)
        value: Value = array._value
        return value


class WritingScope(Scope):
    """Its writes reach the arrays afterwards, so it notes which version of each it started from."""

    def __init__(self) -> None:
        super().__init__()
        self._versions: dict[int, tuple[Any, int]] = {}

    def take_writes(self) -> list[tuple[Any, Value, int]]:
        """Each written array, with its new value and that version."""
        writes = [(x, value, self._versions[id(x)][1]) for x, value in self.written.values()]
        self.written, self._versions = {}, {}  # An array that leaks keeps its scope alive.
        return writes

    def write(self, array: Any, value: Value) -> None:
        self._versions.setdefault(id(array), (array, array._version))
        super().write(array, value)

    def _unwritten(self, array: Any) -> Value:
        self._versions.setdefault(id(array), (array, array._version))
        return super()._unwritten(array)


class CapturingScope(Scope):
    """Each array from outside becomes a parameter, so that the trace holds for its later values."""

    def __init__(self) -> None:
        super().__init__()
        self.captured: dict[int, tuple[Any, Value]] = {}

    def _unwritten(self, array: Any) -> Value:
        if id(array) not in self.captured:
            self.captured[id(array)] = array, parameter(array._value)
        return self.captured[id(array)][1]


class ReadOnlyScope(Scope):
    def write(self, array: Any, value: Value) -> None:
        raise TypeError(
            "a loop's or a branch's function cannot write to an array from outside it; "
            "pass the array in as a carry or an operand, and return it"
        )


class _Current(threading.local):
    scope: Scope | None = None


current = _Current()
