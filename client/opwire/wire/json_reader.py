"""Parses long JSON a slice at a time, so that other threads run and memory is reserved first.

Each slice is turned into a complete document: the lists and objects that are open at its start are
reopened in front of it, and those open at its end are closed. orjson parses that, and the fragment
is merged into the result.
"""

import math
import secrets
from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import accumulate
from operator import mul
from typing import Any, Protocol

import orjson

from opwire.wire import json_slices, json_text
from opwire.wire.json_slices import Slice
from opwire.wire.long_data import TensorBuilder

# Estimated bytes of memory. A number's includes its tensor element, and an object's includes the op
# that is built from it.
_PER_CHARACTER, _PER_VALUE, _PER_LIST, _PER_OBJECT, _PER_ELEMENT = 4, 80, 160, 1280, 18
_WORKING_BYTES_PER_CHARACTER = 64
# A tensor with fewer numbers and lists is quicker to leave as Python lists.
_PACKED_ELEMENTS, _PACKED_LISTS = 64, 8

# Keys and values that no caller can guess, so they cannot clash with the text's own.
_START, _END, _BASE64 = (secrets.token_hex(12) for _ in range(3))
_REOPEN = {ord("["): b"[", ord("{"): b'{"%b":' % _START.encode()}
_CLOSE = {ord("["): b'"%b"]' % _END.encode(), ord("{"): b'"%b":0}' % _END.encode()}


class Checks(Protocol):
    def check(self, name: str, amount: int, what: str) -> None:
        """Raise if the amount is past the named limit."""


class _Place(Enum):
    """Whether a value may be a tensor, judging by the keys that lead to it."""

    OTHER = auto()
    TENSORS = auto()
    TENSOR = auto()
    NO_TENSORS = auto()

    def of_member(self, key: str | None) -> "_Place":
        if self is _Place.TENSORS:
            return _Place.TENSOR
        return self if self is _Place.NO_TENSORS else _PLACES.get(key, _Place.OTHER)


_PLACES: dict[str | None, _Place] = {
    **dict.fromkeys(["tensors", "placeholders"], _Place.TENSORS),
    **dict.fromkeys(["data", "real", "imag", "seed"], _Place.TENSOR),
    **dict.fromkeys(["args", "keep", "parameters", "wrt"], _Place.NO_TENSORS),
}


class _Open:
    """A list or an object that is still open where a slice ends."""

    def __init__(self, bracket: int, key: str | None, place: _Place, value: Any) -> None:
        self.bracket, self.key, self.place = bracket, key, place
        self.value: list[Any] | dict[str, Any] | TensorBuilder = value


class JsonReader:
    """Reads one document like `json_text.parse`, but stores long tensors compactly.

    A tensor's list becomes a `Literal`, or the error from reading it. Its base64 becomes
    `DecodedBase64`. `reserve` is called with each amount of memory before it is allocated.
    """

    def __init__(
        self, limits: Checks, reserve: Callable[[int], None], *, null_is_nan: bool = False
    ) -> None:
        self._limits, self._reserve, self._null_is_nan = limits, reserve, null_is_nan
        self._root: list[Any] = []
        self._open = [_Open(ord("["), None, _Place.OTHER, self._root)]
        self._items = 0
        self._slice: Slice
        self._may_hold_tensors, self._packed_elements, self._packed_lists = False, 0, 0
        """These describe the current slice."""

    def read(self, given: bytes | memoryview) -> Any:
        text = memoryview(json_text.without_mark(given))
        # This covers the current slice. What each slice leaves behind is reserved separately.
        self._reserve(_WORKING_BYTES_PER_CHARACTER * min(len(text), json_slices.SLICE_BYTES))
        start = 0
        while not self._root:
            self._slice = json_slices.cut(text, start, orjson.dumps(_BASE64), self._reserve)
            self._read_slice(text)
            start = self._slice.end
        return self._root[0]

    def _read_slice(self, text: memoryview) -> None:
        bare, before = self._slice.bare, bytes(level.bracket for level in self._open[1:])
        closed, opened, deepest = json_slices.brackets(bare)
        self._limits.check("max_json_nesting", len(before) + deepest, "the JSON nests {} deep")
        after = before[: max(len(before) - closed, 0)] + opened
        is_last = self._slice.end == len(text) or not after
        parsed = self._parse(text, before, b"" if is_last else after)

        self._packed_elements = self._packed_lists = 0
        is_all_tensor = isinstance(self._open[-1 - closed].value, TensorBuilder)
        commas, lists, objects, strings = [0 if is_all_tensor else bare.count(c) for c in b',[{"']
        self._may_hold_tensors = commas + lists > strings or self._slice.base64 is not None
        self._merge(parsed, closed, opened)

        lists = max(lists - self._packed_lists, 0)
        self._items += lists + objects + strings
        what = "the JSON has at least {} strings, lists and objects outside its tensors"
        self._limits.check("max_json_items", self._items, what)
        self._reserve(
            _PER_ELEMENT * self._packed_elements
            + _PER_VALUE * max(commas - self._packed_elements, 0)
            + _PER_LIST * lists
            + _PER_OBJECT * objects
            + _PER_CHARACTER * (0 if is_all_tensor else len(self._slice.text))
        )

    def _parse(self, text: memoryview, before: bytes, after: bytes) -> Any:
        """Parse the slice, with a marker member in each reopened and each unfinished container."""
        prefix = b"".join([_REOPEN[bracket] for bracket in before]) + (b"0," if before else b"")
        whole = prefix + self._slice.text + b",".join([_CLOSE[b] for b in reversed(after)])
        try:
            return json_text.loads(whole)
        except orjson.JSONDecodeError as error:
            offset, problem = json_slices.locate(whole, error)
        raise json_slices.malformed(text, self._slice.origin(offset - len(prefix)), problem)

    def _merge(self, parsed: Any, closed: int, opened: bytes) -> None:
        fragments: list[Any] = [[parsed, _END]]
        for _ in self._open[1:]:
            fragments.append(_pop_start(fragments[-1]))
        if len(fragments) > 1:
            _pop_start(fragments[-1])
        for _ in range(closed):
            self._extend(fragments.pop())
            self._close()
        fragment = fragments.pop()
        for bracket in opened:
            key, child = _pop_open_child(_unmarked(fragment))
            self._extend(fragment)
            self._descend(bracket, key)
            fragment = child
        self._extend(_unmarked(fragment))

    def _descend(self, bracket: int, key: str | None) -> None:
        parent = self._open[-1]
        place, value = parent.place.of_member(key), parent.value
        if isinstance(value, TensorBuilder):
            value.open_row()
        elif bracket == ord("{"):
            value = {}
        else:
            value = TensorBuilder(self._null_is_nan) if place is _Place.TENSOR else []
        self._open.append(_Open(bracket, key, place, value))

    def _close(self) -> None:
        level = self._open.pop()
        parent, value = self._open[-1].value, level.value
        if isinstance(parent, TensorBuilder):
            return parent.close_row()
        finished = value.finish() if isinstance(value, TensorBuilder) else value
        if isinstance(parent, list):
            return parent.append(finished)
        parent[str(level.key)] = finished
        return None

    def _extend(self, members: Any) -> None:
        """Add whole members to the innermost open container."""
        level = self._open[-1]
        if isinstance(level.value, TensorBuilder):
            return self._pack(level.value, members)
        if self._may_hold_tensors:
            self._convert_tensors(members, level.place)
        if isinstance(level.value, list):
            level.value += members
        else:
            level.value.update(members)
        what = "a list or an object in the JSON has at least {} members"
        return self._limits.check("max_json_members", len(level.value), what)

    def _convert_tensors(self, members: Any, place: _Place) -> None:
        """Pack the tensors that lie entirely within the current slice."""
        pending = [(members, place)]
        while pending:
            node, place = pending.pop()
            entries: Iterable[Any] = node.items() if type(node) is dict else enumerate(node)
            for key, value in entries:
                if type(value) is dict or type(value) is list:
                    own = place.of_member(key)
                    if own is not _Place.TENSOR or type(value) is dict:
                        pending.append((value, own))
                    elif _is_long(value):
                        self._pack(builder := TensorBuilder(self._null_is_nan), value)
                        node[key] = builder.finish()
                elif key == "base64" and value == _BASE64:
                    node[key] = self._slice.base64

    def _pack(self, builder: TensorBuilder, rows: Any) -> None:
        bare = self._slice.bare
        if shape := builder.extend(rows, may_hold_booleans=b"r" in bare or b"l" in bare):
            self._packed_elements += math.prod(shape)
            self._packed_lists += sum(accumulate(shape[:-1], mul))


def _is_long(rows: Any) -> bool:
    """Whether a nested list is worth packing, estimated from the first row at each depth."""
    elements, lists = 1, 0
    while type(rows) is list and lists < _PACKED_LISTS:
        lists += elements
        elements, rows = elements * len(rows), rows[0] if rows else None
    return elements >= _PACKED_ELEMENTS or lists >= _PACKED_LISTS


def _pop_start(fragment: Any) -> Any:
    return fragment.pop(0 if type(fragment) is list else _START)


def _unmarked(fragment: Any) -> Any:
    fragment.pop(-1 if type(fragment) is list else _END)
    return fragment


def _pop_open_child(fragment: Any) -> tuple[str | None, Any]:
    if type(fragment) is list:
        return None, fragment.pop()
    # The last value, unless its key has come before.
    key = next(key for key, value in reversed(fragment.items()) if _is_marked(value))
    child, fragment[key] = fragment[key], None
    return key, child


def _is_marked(value: Any) -> bool:
    return value[-1:] == [_END] if type(value) is list else type(value) is dict and _END in value
