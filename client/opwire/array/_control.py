"""Loops and branches on arrays. They run on the arrays' `Value`s, as they do for composites."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from opwire.array import _arguments
from opwire.array._array import Array, wrapped_results
from opwire.array._device import Device, is_tracing, latest_device
from opwire.array._devices import default_if_any
from opwire.array._scope import ReadOnlyScope
from opwire.array._sources import calling_line
from opwire.core import trees
from opwire.core.spec import Array as NumPyArray
from opwire.ir.node import Value, next_index
from opwire.ir.operators import Symbolic
from opwire.ir.tracing import Tracer


def run(loop: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """`while_loop`, `scan` or `cond`, on arrays unless it is given a graph's variables."""
    leaves = trees.leaves(args)
    if any(isinstance(leaf, Symbolic) for leaf in leaves):
        return loop(*args, **named)
    device = _arguments.device_among(leaves) or default_if_any()
    if (device := device or (latest_device() if is_tracing() else None)) is None:
        return loop(*args, **named)
    device.before_building(line := calling_line())
    since = next_index()
    given = [partial(_call, device, x) if callable(x) else _values(device, x) for x in args]
    results = loop(*given, **named, tracer=_ArrayTracer())
    return trees.rebuilt(results, wrapped_results(trees.leaves(results), device, since, line))


def _call(device: Device, function: Callable[..., Any], *values: Any) -> Any:
    with ReadOnlyScope().entered():
        return _values(device, function(*trees.mapped(lambda x: Array._of(x, device), values)))


def _values(device: Device, tree: Any) -> Any:
    _arguments.device_among(trees.leaves(tree), device)
    return trees.mapped(lambda leaf: _arguments.operand(leaf, device), tree)


class _ArrayTracer(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self._since = next_index()

    def _constant(self, value: Value) -> NumPyArray | None:
        """A small array from outside stays an input, so that its next value compiles nothing."""
        return value.array if value.node.index > self._since else None
