"""Traces a function of arrays once, and then calls it as a single node."""

import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from opwire.array import _arguments
from opwire.array._array import Array
from opwire.array._calls import call_of
from opwire.array._cell import write_lock
from opwire.array._closures import links_to
from opwire.array._device import Device, is_tracing
from opwire.array._devices import default_if_any, device_of, only_device
from opwire.array._scope import CapturingScope
from opwire.array._sources import calling_line
from opwire.core import trees
from opwire.core.cache import LruCache
from opwire.core.errors import excerpt
from opwire.core.remote import RemoteTensor
from opwire.core.spec import spec_of
from opwire.ir.node import Function, Node, Value, parameter

MAX_TRACES = 64
"""For each function. The one that was used least recently makes room."""


class Traces:
    """A jitted function's traces, by what its arguments were like."""

    __slots__ = ("_cache", "_function")

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._cache = function, LruCache[list[_Trace]](MAX_TRACES)

    def call(self, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        given = trees.leaves(tree := (args, named))
        device = _arguments.device_among(given) or default_if_any() or only_device()
        leaves = [_argument(leaf, device) for leaf in given]
        key = device and weakref.ref(device), trees.structure(tree), *map(_key_of, leaves)
        slot = self._cache.get(key)
        # Inside another trace, a closure may have changed in a way that would lose a gradient.
        if slot and slot[0].is_current() and not (slot[0].captured and is_tracing()):
            trace = slot[0]
        else:
            trace = _Trace(self._function, tree, leaves, device)
            if trace.is_current() and not (trace.captured and is_tracing()):
                self._cache.put(key, [trace])[0] = trace
        return trace.call(leaves, given)


class _Trace:
    """A function's inputs are the arrays among its arguments, and then those from its closure."""

    def __init__(
        self, function: Callable[..., Any], tree: Any, leaves: list[Any], device: Device | None
    ) -> None:
        scope = CapturingScope()
        with scope.entered():
            own = [_parameter_like(x) if isinstance(x, Array) else x for x in leaves]
            arguments = [x for x in own if isinstance(x, Array)]
            inputs = [x._get() for x in arguments]
            args, named = trees.rebuilt(tree, own)
            results = trees.leaves(result := function(*args, **named))
            outputs = [x._get() for x in results if isinstance(x, Array)]
            self.captured = [x for x, _ in scope.captured.values()]
            written = {k: x._get() for k, x in enumerate(arguments) if x._version}
        inputs += [value for _, value in scope.captured.values()]
        for k, x in enumerate(self.captured, len(arguments)):
            written |= {k: scope.written[id(x)][1]} if id(x) in scope.written else {}
        others = [function, *[x for x in leaves if not isinstance(x, Array)]]
        self._links = links_to(scope.captured, others) if self.captured else []
        device = _arguments.device_among([*arguments, *results, *self.captured]) or device
        self._device = weakref.ref(device) if device else None
        self._result = trees.mapped(lambda x: _OUTPUT if isinstance(x, Array) else x, result)
        self._written = list(written)

        # What the function uploaded is an input too, so that only this trace keeps it alive.
        outputs += written.values()
        known = {x.node for x in inputs}
        self._uploads = [x for x in Function(None, outputs).parameters if x.node not in known]
        fresh = [*map(parameter, inputs + self._uploads)]
        self._function = Function(fresh, Function(inputs + self._uploads, outputs).inline(fresh))
        self._call = call_of(self._function)

    def is_current(self) -> bool:
        return self._links is not None and all(link.holds() for link in self._links)

    def call(self, leaves: list[Any], given: list[Any]) -> Any:
        """`given` has the arguments as the caller passed them, and `leaves` has them as arrays."""
        if not self._function.outputs:
            return trees.mapped(lambda x: x, self._result)
        device = device_of(self._device and self._device())
        inputs = [x for x in leaves if isinstance(x, Array)] + self.captured
        if self._written:
            passed = [x for x, own in zip(given, leaves, strict=True) if isinstance(own, Array)]
            _check_writes(passed + self.captured, self._written)
        device.before_building(line := calling_line())
        with write_lock if self._written else nullcontext():
            return self._built(inputs, device, line)

    def _built(self, inputs: list[Array], device: Device, line: Node) -> Any:
        values = (*[x._get() for x in inputs], *self._uploads)
        if is_tracing():
            outputs: Sequence[Value] = self._function.inline(values)
        else:
            outputs = Node(self._call, values, line).outputs
            device.note_count(self._call.size)
        found = iter(outputs)
        result = trees.mapped(
            lambda x: Array._of(next(found), device) if x is _OUTPUT else x, self._result
        )
        for place, value in zip(self._written, found, strict=True):
            inputs[place]._set(value)
        return result


_OUTPUT = object()
"""Marks an array's place in a result."""


def _argument(leaf: Any, device: Device | None) -> Any:
    """Any library's array as one of ours."""
    is_foreign = isinstance(leaf, RemoteTensor) or hasattr(type(leaf), "__array__")
    if isinstance(leaf, Array) or not is_foreign:
        return leaf
    return Array._of(_arguments.tensor(leaf, device), device_of(device))


def _parameter_like(x: Array) -> Array:
    return Array._of(parameter(spec_of(x.shape, x.dtype)), x._device)


def _key_of(leaf: Any) -> Hashable:
    """It tells apart what Python takes for equal: 0.0 and -0.0, or 1 and 1.0."""
    if isinstance(leaf, Array):
        return leaf.shape, leaf.dtype
    if not isinstance(leaf, Hashable):
        raise TypeError(
            "jit: expected arrays, hashable values, or tuples, lists and dicts of them, "
            f"got {excerpt(leaf)}"
        )
    return type(leaf), repr(leaf) if isinstance(leaf, float | complex) else leaf


def _check_writes(inputs: list[Any], written: list[int]) -> None:
    """The trace took each input for an array of its own, which it can write."""
    uses = Counter(id(x._root) for x in inputs if isinstance(x, Array))
    for x in map(inputs.__getitem__, written):
        if not isinstance(x, Array):
            raise TypeError(
                f"jit: the function writes to an argument that is a {type(x).__name__}; "
                "pass xp.asarray(x), or write to a copy"
            )
        if uses[id(x._root)] > 1:
            raise TypeError(
                "jit: the function writes to an array that it is given twice, perhaps as a view "
                "or through its closure; pass x.copy()"
            )
