"""Notices when a function no longer leads to the arrays that it used when it was traced.

After `w = w - step`, a global `w` is another array, and the trace still refers to the old one.
"""

import operator
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from opwire.array._cell import Cell

_MOST_LINKS = 20_000
"""The search is breadth first, and ends after so many."""


class Link(NamedTuple):
    """A variable, an attribute or an item, and what it held."""

    get: Callable[[Any, Any], Any]
    holder: Any
    key: Any
    held: Any

    def holds(self) -> bool:
        try:
            return self.get(self.holder, self.key) is self.held
        except (AttributeError, LookupError, ValueError):
            return False


def links_to(arrays: Container[int], roots: list[Any]) -> list[Link]:
    """The links that lead from some objects to the arrays with these ids, or to their views."""
    reached, room = list(roots), _MOST_LINKS
    into: dict[int, list[tuple[int, Link]]] = {id(root): [] for root in roots}
    for thing in reached:
        for link in islice(_links_of(thing), room):
            room -= 1
            if id(link.held) not in into:
                reached.append(link.held)
            into.setdefault(id(link.held), []).append((id(thing), link))
    waiting = [id(x) for x in reached if isinstance(x, Cell) and id(x._root) in arrays]
    found = []
    while waiting:
        for source, link in into.pop(waiting.pop(), ()):
            waiting.append(source)
            found.append(link)
    return found


def _links_of(thing: Any) -> Iterator[Link]:
    if isinstance(thing, FunctionType):
        for cell in thing.__closure__ or ():
            try:
                yield Link(getattr, cell, "cell_contents", cell.cell_contents)
            except ValueError:  # The variable has no value yet.
                continue
        yield from _items(thing.__globals__, _names_in(thing.__code__) & thing.__globals__.keys())
        yield from _attributes(thing, "__defaults__", "__kwdefaults__")
    elif isinstance(thing, MethodType):
        yield from _attributes(thing, "__self__", "__func__")
    elif isinstance(thing, partial):
        yield from _attributes(thing, "func", "args", "keywords")
    elif isinstance(thing, dict):
        yield from _items(thing, [*islice(thing, _MOST_LINKS)])
    elif isinstance(thing, list | tuple):
        yield from _items(thing, range(len(thing)))
    elif isinstance(thing, ModuleType | type):  # Going further would search whole libraries.
        yield from _attributes(thing, *_arrays_in(thing))
    elif type(thing).__dictoffset__:
        yield from _links_of(vars(thing))
        yield from _attributes(thing, *_arrays_in(type(thing)))


def _arrays_in(namespace: ModuleType | type) -> list[str]:
    return [name for name, x in [*vars(namespace).items()] if issubclass(type(x), Cell)]


def _items(holder: Any, keys: Iterable[Any]) -> Iterator[Link]:
    return (Link(operator.getitem, holder, key, holder[key]) for key in keys)


def _attributes(holder: Any, *names: str) -> Iterator[Link]:
    return (Link(getattr, holder, name, getattr(holder, name)) for name in names)


def _names_in(code: CodeType) -> set[str]:
    inner = [_names_in(const) for const in code.co_consts if isinstance(const, CodeType)]
    return set(code.co_names).union(*inner)
