"""The gradient of a function of arrays.

The function runs on parameters that stand for its arguments. So an argument is told apart from
the same array in a closure, and no pending work that is sent meanwhile can cut a gradient's path.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opwire.array import _arguments, _sources
from opwire.array._array import Array
from opwire.array._cell import write_lock
from opwire.array._device import Device
from opwire.array._namespace import asarray
from opwire.array._scope import WritingScope
from opwire.autodiff.backward import backward
from opwire.core import trees
from opwire.core.dtypes import is_float, is_inexact
from opwire.core.errors import excerpt
from opwire.ir.node import Node, Value, constant, needed_for, next_index


def differentiated(
    function: Callable[..., Any],
    args: Sequence[Any],
    named: Mapping[str, Any],
    argnums: int | Sequence[int],
    has_aux: bool,
) -> tuple[Any, Any]:
    """The function's result, and its gradients."""
    places = _places(argnums, len(args))
    chosen = tuple([args[place] for place in places])
    arrays = _varying(trees.leaves(chosen), trees.leaves([args, named]))
    device = arrays[0]._device
    device.before_building(line := _sources.calling_line())
    values, since, scope = [x._get() for x in arrays], next_index(), WritingScope()
    parameters = [*map(_sources.standing_for, values)]
    with scope.entered():
        own = trees.rebuilt(chosen, [Array._of(x, device) for x in parameters])
        by_place = dict(enumerate(args)) | dict(zip(places, own, strict=True))
        result = function(*by_place.values(), **named)
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError(f"grad: expected a pair, since has_aux is set, got {excerpt(result)}")
        number, aux = result if has_aux else (result, None)
        loss, extras = _loss(number, device, since), trees.leaves(aux)
        outputs = [x._get() for x in extras if isinstance(x, Array)]
    gradients = backward({loss: constant(1, loss.dtype)}, parameters)
    written = scope.take_writes()

    symbolic = [loss, *gradients, *outputs, *[value for _, value, _ in written]]
    nodes = needed_for(symbolic, since)
    found = iter(_substituted(symbolic, nodes, zip(parameters, values, strict=True), line))
    device.note_count(len(nodes))
    number, *slopes = [Array._of(next(found), device) for _ in range(1 + len(gradients))]
    extras = [Array._of(next(found), x._device) if isinstance(x, Array) else x for x in extras]
    with write_lock:
        if any(array._version != version for array, _, version in written):
            raise RuntimeError(
                "grad: the function wrote to an array from outside it, and so did another thread "
                "meanwhile; return the values with has_aux, and write them afterwards"
            )
        for array, _, _ in written:
            array._set(next(found))
    by_argument = trees.rebuilt(chosen, slopes)
    return (
        (number, trees.rebuilt(aux, extras)) if has_aux else number,
        by_argument if isinstance(argnums, Sequence) else by_argument[0],
    )


def _places(argnums: int | Sequence[int], count: int) -> list[int]:
    given = [*map(operator.index, argnums if isinstance(argnums, Sequence) else [argnums])]
    places = [place % count for place in given if -count <= place < count]
    if len(set(places)) < len(given):
        raise TypeError(
            f"grad: expected argnums to name, once each, some of the call's {count} positional "
            f"argument(s), got {argnums}"
        )
    return places


def _varying(leaves: list[Any], all_leaves: list[Any]) -> list[Array]:
    if not leaves:
        raise TypeError("grad: expected an array to differentiate by, got none")
    device = _arguments.device_among(leaves) or _arguments.device_among(all_leaves)
    arrays = [asarray(leaf, device=device) for leaf in leaves]
    for x in arrays:
        if not is_inexact(x.dtype):
            raise TypeError(
                f"grad: expected to differentiate by floats, got {x._described}; "
                "cast it, or leave it out of argnums"
            )
    return arrays


def _loss(number: Any, device: Device, since: int) -> Value:
    if not (isinstance(number, Array | float) or hasattr(number, "__array__")):
        advice = "; to return more, set has_aux" * isinstance(number, tuple | list)
        raise TypeError(f"grad: expected a float array, got a {type(number).__name__}{advice}")
    _arguments.device_among([number], device)
    array = asarray(number, device=device)
    if array.shape or not is_float(array.dtype):
        raise TypeError(f"grad: expected the function to give one float, got {array._described}")
    for node in needed_for([loss := array._get()], since):
        # Such an array has lost the nodes that it came from, and with them its gradient.
        if node.index > since and "error" in node.attrs:
            device.elements(node.outputs[0])
    return loss


def _substituted(values: list[Value], nodes: list[Node], pairs: Any, line: Node) -> list[Value]:
    """The values with each pair's parameter replaced. `nodes` are those that they need."""
    built: dict[Node, Sequence[Value]] = {own.node: (given,) for own, given in pairs}

    def new(x: Value) -> Value:
        return built[x.node][x.position] if x.node in built else x

    for node in nodes:
        if any(x.node in built for x in node.inputs):
            inputs = tuple(map(new, node.inputs))
            built[node] = Node(node.typed, inputs, node.origin or line).outputs
    return [*map(new, values)]
