"""Puts numbers in the place of the symbolic sizes within kernel calls, specs and the like."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from opwire.core.polynomial import Terms, evaluate
from opwire.core.spec import Spec
from opwire.core.symint import SymbolicKey, SymInt
from opwire.ir.body import Body, bodies_of
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.table import Kernel

T = TypeVar("T")

_PLAIN = int, str, bytes, type(None), type(...), np.dtype, Enum, ScalarProgram


class Template:
    """Holds each distinct part once, so that filling it takes time only for those that vary."""

    def __init__(self) -> None:
        self._parts: list[Any] = []
        self._by_id: dict[int, tuple[int, Any]] = {}
        self._by_structure: dict[Hashable, int] = {}
        self._sizes: dict[int, Terms] = {}
        self._builders: dict[int, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}
        """For each part that holds a size: how to build it, and how to get its own parts."""

    def add(self, thing: Any) -> int:
        """Its place in what `fill` gives. Things that are alike get one place."""
        if (known := self._by_id.get(id(thing))) is None:
            known = self._by_id[id(thing)] = self._place(thing), thing
        return known[0]

    def close(self) -> None:
        self._by_id.clear()
        self._by_structure.clear()

    def varies(self, place: int) -> bool:
        return place in self._builders or place in self._sizes

    def fill(self, variables: Sequence[int]) -> list[Any]:
        parts = self._parts.copy()
        for place, terms in self._sizes.items():
            parts[place] = evaluate(terms, variables)
        for place, (build, get) in self._builders.items():
            parts[place] = build(get(parts))
        return parts

    def _place(self, thing: Any) -> int:
        checkpoint()
        build, inner = _opened(thing)
        places = [*map(self.add, inner)]
        key: Any = type(thing), *(places if build else [_identity(thing)])
        if (place := self._by_structure.get(key)) is None:
            place = self._by_structure[key] = len(self._parts)
            if type(thing) is SymInt:
                self._sizes[place] = thing.terms
            elif build and any(map(self.varies, places)):
                self._builders[place] = build, getter(places)
            self._parts.append(None if self.varies(place) else thing)
        return place


def with_pinned_sizes(thing: Any) -> Any:
    """A copy with the numbers of the request at hand, which other requests must then share."""
    build, inner = _opened(thing)
    if build:
        return build([*map(with_pinned_sizes, inner)])
    return int(thing) if type(thing) is SymInt else thing


def getter(places: Sequence[int]) -> Callable[[Sequence[T]], Sequence[T]]:
    """Like `itemgetter`, but it gives a sequence even for one place or none."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def _opened(thing: Any) -> tuple[Callable[[Any], Any] | None, Sequence[Any]]:
    """How to build a container from its parts, and those parts."""
    kind = type(thing)
    if kind is tuple or kind is list:
        return kind, thing
    if kind is Spec:
        return lambda parts: Spec.unchecked(*parts), (thing.shape, thing.dtype, thing.size)
    if kind is slice:
        return lambda parts: slice(*parts), (thing.start, thing.stop, thing.step)
    if isinstance(thing, tuple) and kind is not ScalarProgram:
        return partial(tuple.__new__, kind), thing
    if isinstance(thing, Mapping):
        return lambda parts: dict(zip(*parts, strict=True)), (tuple(thing), tuple(thing.values()))
    return None, ()


def _is_concrete(body: Body) -> bool:
    return all(
        type(node.typed.key) is not SymbolicKey
        and all(map(_is_concrete, bodies_of(node.typed).values()))
        for node in body.nodes
    )


def _identity(thing: Any) -> Hashable:
    """Equal only for things that are interchangeable. It raises for any that might hide a size."""
    if type(thing) is SymInt:
        return thing.terms
    if isinstance(thing, np.generic):
        return thing.tobytes()
    if isinstance(thing, float):
        return thing.hex()
    if isinstance(thing, _PLAIN):
        return thing
    if isinstance(thing, Kernel) or (isinstance(thing, np.ndarray) and thing.dtype != object):
        return id(thing)
    if isinstance(thing, Body) and _is_concrete(thing):
        return thing
    raise TypeError(f"cannot look for sizes inside a {type(thing).__name__}")
