"""Rules that shorten chains of reshapes and permutes, and that spare copies."""

from collections.abc import Sequence

from opwire.core.spec import Shape
from opwire.ir.node import Node, TypedOp, Value
from opwire.ir.opdef import KernelCall, OpDef
from opwire.primitives.shape import permute, reshape
from opwire_service.compiler.rewrites.patterns import attrs_of, name_of
from opwire_service.compiler.rewrites.rewriter import Rewriter

_VIEW = OpDef("view", internal=True, kernel="strided_slice")
# Each view is admitted as if it alone kept the whole input alive.
_MAX_VIEWS = 4


def merge_reshapes(rewriter: Rewriter, value: Value) -> Value | None:
    if (x := before_reshape(value)) is None:
        return None
    if x.shape == value.shape or _bypassed(rewriter, x, value.shape) is not x:
        return reshaped(rewriter, x, value.shape)
    return None


def merge_permutes(rewriter: Rewriter, value: Value) -> Value | None:
    (x,), order = value.node.inputs, order_of(value)
    if order == sorted(order) or name_of(x.node) == "permute":
        return permuted(rewriter, x, order)
    return merge_reshapes(rewriter, value)


def unflatten_transpose(rewriter: Rewriter, value: Value) -> Value | None:
    """PyTorch's exporter transposes a batch of matrices by way of three axes."""
    if (flat := before_reshape(value)) is None or not is_transpose(flat):
        return None
    (matrices,) = flat.node.inputs
    if (x := before_reshape(matrices)) is None or x.shape[-2:] != matrices.shape[-2:]:
        return None
    is_same = value.shape == (*x.shape[:-2], *flat.shape[-2:])
    return transposed(rewriter, x) if is_same else None


def split_into_views(rewriter: Rewriter, value: Value) -> list[Value] | None:
    """As when one product gives the queries, keys and values."""
    node, typed = value.node, value.node.typed
    if len(typed.outputs) > _MAX_VIEWS:
        return None
    views: list[Value] = []
    for spec, index in zip(typed.outputs, attrs_of(node)["indices"], strict=True):
        view = TypedOp(
            _VIEW, (spec,), typed.inputs, {}, object(), call=KernelCall(spec, index=index)
        )
        views += Node(view, node.inputs, node.origin).outputs
    return views


def before_reshape(value: Value) -> Value | None:
    """The input, if the value has its elements in the same order."""
    name, node = name_of(value.node), value.node
    if name == "permute":
        moved = [axis for axis, n in zip(order_of(value), value.shape, strict=True) if n != 1]
        return node.inputs[0] if moved == sorted(moved) else None
    return node.inputs[0] if name == "reshape" and attrs_of(node)["order"] == "c" else None


def order_of(value: Value) -> list[int]:
    return list(attrs_of(value.node)["order"])


def swapped(ndim: int) -> list[int]:
    return [*range(ndim - 2), ndim - 1, ndim - 2]


def is_transpose(value: Value) -> bool:
    return name_of(value.node) == "permute" and order_of(value) == swapped(value.ndim)


def reshaped(rewriter: Rewriter, x: Value, shape: Shape) -> Value:
    x = x if x.shape == shape else _bypassed(rewriter, x, shape)
    return x if x.shape == shape else rewriter.emit(reshape, x, shape)


def permuted(rewriter: Rewriter, x: Value, order: Sequence[int]) -> Value:
    if name_of(x.node) == "permute":
        x, order = x.node.inputs[0], [order_of(x)[axis] for axis in order]
    return x if list(order) == sorted(order) else rewriter.emit(permute, x, order)


def transposed(rewriter: Rewriter, x: Value) -> Value:
    return permuted(rewriter, x, swapped(x.ndim))


def _bypassed(rewriter: Rewriter, x: Value, shape: Shape) -> Value:
    """What to reshape in place of x. A reshape may copy, so one that others read is reused."""
    source = before_reshape(x)
    if source is not None and (source.shape == shape or rewriter.has_one_reader(x)):
        return source
    return x
