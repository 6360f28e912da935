"""Which nodes can be part of a generated kernel, and how their axes relate to their inputs'."""

from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from opwire.core.dtypes import is_complex
from opwire.ir.node import Node, Value
from opwire_kernels.codegen.formulas import FORMULAS
from opwire_service.compiler.scalar_programs import FUSED

Sizes: TypeAlias = tuple[int, ...]
"""A shape without its axes of size 1, which fusion ignores."""
Axes: TypeAlias = tuple[int, ...]
"""Positions in `Sizes`."""


class Kind(Enum):
    ELEMENTWISE = auto()
    VIEW = auto()
    """It broadcasts, or adds or drops axes of size 1."""
    REDUCTION = auto()
    ALONG_ROWS = auto()
    """Like softmax, it reduces each row, and then gives a result for every element."""


class Fusible(NamedTuple):
    kind: Kind
    cost: int
    sizes: Sizes
    """Of the elements that it works through."""
    reduced: Axes = ()

    @property
    def kept(self) -> Axes:
        return kept_axes(self.sizes, self.reduced)


def fusible(node: Node) -> Fusible | None:
    typed = node.typed
    if typed.call is None or not node.inputs or not typed.is_static:
        return None
    x, out, attrs = node.inputs[0], typed.outputs[0], typed.call.attrs
    if not (x.size and out.size) or is_complex(x.dtype):
        return None
    if typed.op is FUSED:
        return Fusible(Kind.ELEMENTWISE, len(attrs["program"].body), sizes_of(out))
    if typed.op.kernel == "broadcast_to" or _only_changes_rank(node):
        return Fusible(Kind.VIEW, 0, sizes_of(out))
    formula = FORMULAS.get(typed.op.kernel)
    if formula is None or not formula.takes(x.dtype, **attrs):
        return None
    if "axis" not in attrs:
        return Fusible(Kind.ELEMENTWISE, formula.cost, sizes_of(out))
    if any(other.shape != x.shape for other in node.inputs):
        return None
    chosen = [axis % x.ndim for axis in attrs["axis"]]
    long_axes = [axis for axis, size in enumerate(x.shape) if size != 1]
    reduced = tuple([k for k, axis in enumerate(long_axes) if axis in chosen])
    kind = Kind.ALONG_ROWS if out.shape == x.shape else Kind.REDUCTION
    return Fusible(kind, formula.cost, sizes_of(x), reduced) if reduced else None


def _only_changes_rank(node: Node) -> bool:
    assert node.typed.call is not None
    kernel, attrs = node.op.kernel, node.typed.call.attrs
    if kernel == "strided_slice":
        if any(isinstance(entry, slice) and (entry.step or 1) < 0 for entry in attrs["index"]):
            return False
    elif kernel != "reshape":
        return False
    return sizes_of(node.inputs[0]) == sizes_of(node.typed.outputs[0])


def sizes_of(tensor: Any) -> Sizes:
    return tuple([size for size in tensor.shape if size != 1])


def kept_axes(sizes: Sizes, reduced: Axes) -> Axes:
    return tuple([axis for axis in range(len(sizes)) if axis not in reduced])


def input_axes(node: Node, member: Fusible, axes: Axes, x: Value) -> Axes:
    """Where an input lies among a group's axes, if the node's output lies along these."""
    if member.reduced:
        return tuple(range(len(member.sizes)))
    if len(sizes_of(x)) == len(axes):
        return axes
    places = iter(reversed(axes))
    aligned = [next(places) if size != 1 else -1 for size in reversed(node.typed.outputs[0].shape)]
    return tuple(
        [axis for axis, size in zip(aligned, reversed(x.shape), strict=False) if size != 1][::-1]
    )
