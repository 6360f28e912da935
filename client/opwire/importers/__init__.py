"""Other frameworks' graphs as opwire's. Each framework is imported only when it is asked for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from opwire.extras import needs_extra
from opwire.graph.graph import Graph

Shapes: TypeAlias = Mapping[str, Sequence[int | None]]


def from_onnx(
    model: Any, *, trainable: bool | Collection[str] = False, shapes: Shapes | None = None
) -> Graph:
    """An ONNX file or `ModelProto` as a graph, whose values keep their names.

    `trainable` names the initializers that become variables, and True is all those of floats.
    `shapes` gives inputs' shapes, in place of the model's.
    """
    with needs_extra("onnx"):
        from opwire.importers.onnx.model import convert
    return convert(model, trainable, shapes or {})
