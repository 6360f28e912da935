"""The pass that keeps images' channels last from one convolution to the next.

Convolutions and pools work with the channels last, so a model that has them first has a permute on
each side of every one. Elementwise work is moved in front of the first permute, and the two cancel.
"""

from collections.abc import Sequence
from dataclasses import replace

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
        member = fusible(node)
        for x in inputs if member and member.kind is Kind.ELEMENTWISE else ():
            is_image = name_of(x.node) == "permute" and x.node.inputs[0].node in images
            if is_image and x.shape == node.typed.outputs[0].shape:
                result = _before_permute(node, inputs, order_of(x))
                images.add(result.node)
                return [_permuted(result, order_of(x), node)]
        outputs = node.copy(inputs)
        if node.op.kernel in _CHANNELS_LAST:
            images.add(outputs[0].node)
        return outputs

    return function.rewritten(rule)


def _before_permute(node: Node, inputs: tuple[Value, ...], order: list[int]) -> Value:
    """The elementwise node's result, with its axes as they were before a permute of this order."""
    undoing, typed = [order.index(axis) for axis in range(len(order))], node.typed
    inputs = tuple([_permuted(x, undoing, node) if x.ndim else x for x in inputs])
    (out,) = typed.outputs
    call = KernelCall(spec_of(tuple([out.shape[k] for k in undoing]), out.dtype), **attrs_of(node))
    specs = dict(zip(typed.inputs, map(spec_like, inputs), strict=True))
    typed = replace(typed, outputs=call.outputs, inputs=specs, key=object(), call=call)
    return Node(typed, inputs, node.origin).outputs[0]


def _permuted(x: Value, order: list[int], reader: Node) -> Value:
    """x first gains any leading axes that it lacks."""
    if x.ndim < len(order):
        x = _placed(reshape(x, (1,) * (len(order) - x.ndim) + x.shape), reader)
    if name_of(x.node) == "permute":
        x, order = x.node.inputs[0], [order_of(x)[axis] for axis in order]
    return x if order == sorted(order) else _placed(permute(x, order), reader)


def _placed(value: Value, reader: Node) -> Value:
    return Node(value.node.typed, value.node.inputs, reader.origin).outputs[0]
