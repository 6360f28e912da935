"""The mutable part of an array: which value of the IR it has now."""

import os
import threading
from collections.abc import Sequence
from typing import Any, Self

from opwire.array import _sources, _views
from opwire.array._device import Computed, Device, is_tracing
from opwire.array._scope import Scope, current
from opwire.core.dtypes import DType
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array
from opwire.ir.node import CONSTANT, Function, Node, Value

_NO_GRADIENT = (
    "reading this array here would hide its part in the gradient; compute with the array itself, "
    "or return it from the function that is differentiated"
)

write_lock = threading.RLock()
"""A write replaces the whole value, so it could undo another thread's write to another part."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=write_lock.acquire,
        after_in_parent=write_lock.release,
        after_in_child=write_lock.release,
    )


class Cell:
    """A write gives a cell a new value. A view has a base instead, and works its value out."""

    __slots__ = (
        "__weakref__",
        "_base",
        "_device",
        "_path",
        "_scope",
        "_turn",
        "_value",
        "_version",
        "dtype",
        "shape",
    )
    dtype: DType
    shape: tuple[int, ...]
    _base: "Cell | None"
    _device: Device
    _path: _views.Path
    _scope: Scope | None
    """The traced call in which it was made."""
    _turn: object
    """Which queue it was last put in."""
    _value: Any
    _version: int
    """How often the cell was written. For a view: how often its base was, as of its value."""

    @classmethod
    def _of(cls, value: Value, device: Device) -> Self:
        if value.node.typed.op is CONSTANT and not _sources.is_small(value):
            value = device.upload(value.node.attrs["array"])  # Or each request would carry it.
        made = object.__new__(cls)
        made._device, made._value, made._base, made._path, made._version = (
            device,
            value,
            None,
            (),
            0,
        )
        made._scope = current.scope
        made.shape, made.dtype = value.shape, value.dtype  # type: ignore[assignment]
        made._turn = device.enqueue(made)
        return made

    @property
    def _root(self) -> "Cell":
        return self if self._base is None else self._base

    def _view(self, own: Value, value: Value, step: _views.Step, *, may_copy: bool = False) -> Self:
        """The view that a step makes of this cell. The step gave `value` for the cell's `own`."""
        made, path = self._of(value, self._device), (*self._path, step)
        base = self._root
        if may_copy and self._path and _views.needs_copy(base._value.spec, path):
            return made
        if len(path) > _views.MAX_STEPS and all(step.is_strided for step in path):
            path = _views.shortened(base._value.spec, path)
        made._base, made._path, made._version = base, path, self._version
        if self._value is not own:  # Another thread may have written to it since.
            made._value = None
        return made

    def _get(self) -> Value:
        if (scope := current.scope) and self._root._scope is not scope:
            return _views.read(scope.read(self._root), self._path)
        base, version, value = self._base, self._version, self._value
        if base is not None and (value is None or version != base._version):
            with write_lock:
                value = self._value = _views.read(base._get(), self._path)
                self._version = base._version
        if self._turn is not self._device.queue.turn:  # Another thread may have built it.
            self._turn = self._device.enqueue(self)
        return value  # type: ignore[no-any-return]

    def _set(self, value: Value) -> Value:
        """Gives the value that is stored, which for a view is its base's."""
        with write_lock:
            if (base := self._base) is not None:
                return base._set(_views.write(base._get(), self._path, value))
            if (scope := current.scope) and self._scope is not scope:
                scope.write(self, value)
                return value
            self._value = value
            self._version += 1
            return self._get()

    def _waiting(self) -> Value | None:
        if (value := self._value) is None or _sources.is_source(value):
            return None
        if self._base is None:
            return value  # type: ignore[no-any-return]
        self._value = None  # It is cheaper to work out again than to keep as a copy.
        return None

    def _settle(self, old: Value, new: Value) -> None:
        with write_lock:
            if self._value is old:
                self._value = new

    def _elements(self, *, fetch: bool = False, is_exact: bool = True) -> Array | RemoteTensor:
        """Compute the cell. With `fetch`, an array that is the caller's own.

        `is_exact` is False if the caller learns only what a small change would leave as it is.
        """
        ((source, fetched),) = computed([self], fetch=fetch, is_exact=is_exact)
        found = self._device.elements(source)
        if not fetch:
            return found
        if fetched is not None:
            return fetched
        return found.numpy() if isinstance(found, RemoteTensor) else found.copy()


def computed(
    cells: Sequence[Cell], *, fetch: bool = False, is_exact: bool = True
) -> list[Computed]:
    """`Device.compute` for the cells of one device, which take the results as their values."""
    with write_lock:
        device, values = cells[0]._device, [cell._get() for cell in cells]
        versions = [cell._version for cell in cells]
    known = [concrete(x, is_exact=is_exact) for x in values] if is_tracing() else values
    if all(map(_sources.is_source, known)) and fetch:
        return [(value, None) for value in known]
    results = device.compute(known, fetch=fetch)
    for cell, value, own, version, (source, _) in zip(
        cells, values, known, versions, results, strict=True
    ):
        # A trace may see another value than the cell's own.
        is_own = own is value is cell._value and _sources.error_of(source.node) is None
        with write_lock:
            if (is_own or not is_tracing()) and cell._version == version:
                cell._value = source
    return results


def concrete(value: Value, *, is_exact: bool) -> Value:
    """The value in terms of real arrays, with no parameter of a gradient in between."""
    while True:
        function = Function(None, [value])
        given = [x.node.attrs.get("value", x) for x in function.parameters]
        if all(x is own for x, own in zip(given, function.parameters, strict=True)):
            return value
        if is_exact and value.dtype.kind not in "biu":
            raise TypeError(_NO_GRADIENT)
        (value,) = function.inline(given, Node.copy)
