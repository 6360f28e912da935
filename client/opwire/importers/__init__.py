"""Other frameworks' graphs as opwire's. Each framework is imported only when it is asked for."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from opwire.core.extras import needs_extra
from opwire.graph.graph import Graph

Shapes: TypeAlias = Mapping[str, Sequence[int | None]]


def from_onnx(
    model: Any, *, trainable: bool | Collection[str] = False, shapes: Shapes | None = None
) -> Graph:
    """An ONNX file or `ModelProto` as a graph, whose values keep their names.

    `trainable` names the initializers that become variables, and True is those of floats, but
    for scalars, exponents and the like. `shapes` gives inputs' shapes, in place of the model's.
    """
    with needs_extra("onnx"):
        from opwire.importers.onnx.model import convert
    return convert(model, trainable, shapes or {})


def from_tensorflow(
    model: Any,
    *,
    outputs: Sequence[str] | None = None,
    trainable: bool | Collection[str] = False,
    shapes: Shapes | None = None,
) -> Graph:
    """A frozen `GraphDef`, its binary or text file, or a concrete function, as a graph.

    `outputs` are by default the function's, or the nodes that nothing reads. `trainable` names the
    weights that become variables, and True is a function's trainable variables, or a GraphDef's
    float constants, but for scalars, exponents and the like. `shapes` gives inputs' shapes, in
    place of the model's.
    """
    with needs_extra("tensorflow"):
        from opwire.importers.tensorflow.model import convert
    return convert(model, outputs, trainable, shapes or {})
