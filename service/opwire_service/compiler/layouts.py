"""The pass that keeps images' channels last from one convolution to the next.

Convolutions and pools work with the channels last, so a model that has them first has a permute on
each side of every one. The work between is moved in front of the first permute, and the two cancel.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opwire.core.spec import spec_like, spec_of
from opwire.ir.node import Function, Node, Value
from opwire.ir.opdef import KernelCall
from opwire.primitives.shape import permute, reshape
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler.fusible import Kind, fusible
from opwire_service.compiler.rewrites.layout import order_of
from opwire_service.compiler.rewrites.patterns import attrs_of, name_of

_CHANNELS_LAST = frozenset({"convolution", "convolution_transpose", "window_max", "window_mean"})


def keep_channels_last(function: Function) -> Function:
    if _CHANNELS_LAST.isdisjoint([node.op.kernel for node in function.nodes]):
        return function
    images: set[Node] = set()

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        checkpoint()
        if name_of(node) == "permute" and name_of(inputs[0].node) == "permute":
            return [_permuted(inputs[0], order_of(node.outputs[0]), node)]
        for x in inputs:
            is_image = name_of(x.node) == "permute" and x.node.inputs[0].node in images
            if is_image and (results := _before_permute(node, inputs, x)):
                images.add(results[0].node)
                return [_permuted(y, order_of(x), node) for y in results]
        outputs = node.copy(inputs)
        if node.op.kernel in _CHANNELS_LAST:
            images.add(outputs[0].node)
        return outputs

    return function.rewritten(rule)


def _before_permute(node: Node, inputs: tuple[Value, ...], image: Value) -> Sequence[Value]:
    """The node's results, if it can have them in the order that an input had before its permute."""
    order, typed = order_of(image), node.typed
    undoing = [order.index(axis) for axis in range(len(order))]
    if not name_of(node) or any(len(y.shape) != len(order) for y in typed.outputs):
        return ()
    if (attrs := _moved_attrs(node, image, undoing)) is None:
        return ()
    count = 1 if node.op.kernel == "gather" else len(inputs)
    inputs = (
        *[_permuted(x, undoing, node) if x.ndim else x for x in inputs[:count]],
        *inputs[count:],
    )
    outputs = [spec_of(_reordered(y.shape, undoing), y.dtype) for y in typed.outputs]
    call = KernelCall(outputs, **attrs_of(node) | attrs)
    specs = dict(zip(typed.inputs, map(spec_like, inputs), strict=True))
    typed = replace(typed, outputs=call.outputs, inputs=specs, key=object(), call=call)
    return Node(typed, inputs, node.origin).outputs


def _moved_attrs(node: Node, image: Value, order: list[int]) -> dict[str, Any] | None:
    """The kernel's args that change if its axes take this order, or None if they cannot."""
    attrs, kernel = attrs_of(node), node.op.kernel
    if (member := fusible(node)) and member.kind is Kind.ELEMENTWISE:
        return {} if image.shape == node.typed.outputs[0].shape else None
    if kernel == "pad":
        return {"margins": _reordered(attrs["margins"], order)}
    if kernel == "gather" and attrs["axis"] is not None and node.inputs[1].ndim == 1:
        return {"shape": _reordered(attrs["shape"], order), "axis": order.index(attrs["axis"])}
    if kernel == "strided_slice" and (slices := _moved_slices([attrs["index"]], order)):
        return {"index": slices[0]}
    if kernel == "extract" and (slices := _moved_slices(attrs["indices"], order)):
        return {"indices": slices}
    if kernel != "assemble" or attrs["sources"] or any(x.ndim != len(order) for x in node.inputs):
        return None
    slices = _moved_slices(attrs["targets"], order)
    return {"shape": _reordered(attrs["shape"], order), "targets": slices} if slices else None


def _moved_slices(indices: Sequence[Any], order: list[int]) -> list[tuple[slice, ...]]:
    """Empty unless every index has only slices, and perhaps an ellipsis."""
    moved = []
    for index in indices:
        if not all(entry is ... or isinstance(entry, slice) for entry in index):
            return []
        at = next((k for k, entry in enumerate(index) if entry is ...), len(index))
        before, after = index[:at], index[at + 1 :]
        whole = [slice(None)] * (len(order) - len(before) - len(after))
        moved.append(_reordered([*before, *whole, *after], order))
    return moved


def _reordered(items: Sequence[Any], order: list[int]) -> tuple[Any, ...]:
    return tuple([items[axis] for axis in order])


def _permuted(x: Value, order: list[int], reader: Node) -> Value:
    """x first gains any leading axes that it lacks."""
    if x.ndim < len(order):
        x = _placed(reshape(x, (1,) * (len(order) - x.ndim) + x.shape), reader)
    if name_of(x.node) == "permute":
        x, order = x.node.inputs[0], [order_of(x)[axis] for axis in order]
    return x if order == sorted(order) else _placed(permute(x, order), reader)


def _placed(value: Value, reader: Node) -> Value:
    return Node(value.node.typed, value.node.inputs, reader.origin).outputs[0]
