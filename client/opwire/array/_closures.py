"""Notices when a function no longer leads to the arrays that it used when it was traced.

After `w = w - step`, a global `w` is another array, and the trace still refers to the old one.
"""

import operator
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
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
    length: int | None = None
    """That of a container, since `history[-1]` is another array after an `append`."""

    def holds(self) -> bool:
        try:
            is_held = self.get(self.holder, self.key) is self.held
            return is_held and (self.length is None or self.length == len(self.holder))
        except (AttributeError, LookupError, ValueError):
            return False


def links_to(arrays: Collection[int], roots: list[Any]) -> list[Link] | None:
    """The links that lead from some objects to the arrays with these ids, or to their views.

    It is None if an array was not found, so that nothing would show that it has been replaced.
    """
    reached, room = list(roots), _MOST_LINKS
    into: dict[int, list[tuple[int, Link]]] = {id(root): [] for root in roots}
    for thing in reached:
        for link in islice(_links_of(thing), room):
            room -= 1
            if id(link.held) not in into:
                reached.append(link.held)
            into.setdefault(id(link.held), []).append((id(thing), link))
    ends = [x for x in reached if isinstance(x, Cell) and id(x._root) in arrays]
    if len({id(x._root) for x in ends}) < len(arrays):
        return None
    waiting, found = [*map(id, ends)], []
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
        yield from _items(vars(thing), [*vars(thing)])  # A decorator's `__wrapped__` is among them.
    elif isinstance(thing, MethodType):
        yield from _attributes(thing, "__self__", "__func__")
    elif isinstance(thing, partial):
        yield from _attributes(thing, "func", "args", "keywords")
    elif isinstance(thing, dict):
        yield from _items(thing, [*islice(thing, _MOST_LINKS)], len(thing))
    elif isinstance(thing, list | tuple | deque):
        yield from _items(thing, range(len(thing)), len(thing))
    elif isinstance(thing, ModuleType | type):  # Going further would search whole libraries.
        yield from _attributes(thing, *_arrays_in(thing))
    elif type(thing).__dictoffset__ or type(thing).__module__ != "builtins":
        yield from _links_of_instance(thing)


def _links_of_instance(thing: Any) -> Iterator[Link]:
    if type(thing).__dictoffset__:
        yield from _items(vars(thing), [*vars(thing)])
    if str(type(thing).__module__).startswith("opwire."):  # A `jit`'s slots lead to stale arrays.
        return
    for kind in type(thing).__mro__[:-1]:
        for name, member in [*vars(kind).items()]:
            if type(member) is FunctionType:
                yield from _items(vars(kind), [name])
            elif issubclass(type(member), Cell | MemberDescriptorType) and hasattr(thing, name):
                yield from _attributes(thing, name)


def _arrays_in(namespace: ModuleType | type) -> list[str]:
    return [name for name, x in [*vars(namespace).items()] if issubclass(type(x), Cell)]


def _items(holder: Any, keys: Iterable[Any], length: int | None = None) -> Iterator[Link]:
    return (Link(operator.getitem, holder, key, holder[key], length) for key in keys)


def _attributes(holder: Any, *names: str) -> Iterator[Link]:
    return (Link(getattr, holder, name, getattr(holder, name)) for name in names)


def _names_in(code: CodeType) -> set[str]:
    inner = [_names_in(const) for const in code.co_consts if isinstance(const, CodeType)]
    return set(code.co_names).union(*inner)
