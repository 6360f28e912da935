"""Imports ONNX and TensorFlow models as graphs. Neither framework is loaded until it is used."""

from collections.abc import Collection, Sequence
from typing import Any

from opwire.core.extras import needs_extra
from opwire.graph.graph import Graph
from opwire.importers.base import Shapes


def from_onnx(
    model: Any,
    *,
    outputs: Sequence[str] | None = None,
    trainable: bool | Collection[str] = False,
    shapes: Shapes | None = None,
) -> Graph:
    """Import an ONNX file or `ModelProto` as a graph, whose values keep their names.

    `outputs` cuts the model at the values that it names. `trainable` names the initializers that
    become variables. True selects all float ones, except scalars, exponents and the like. `shapes`
    replaces the shapes of the inputs that it names.
    """
    with needs_extra("onnx"):
        from opwire.importers.onnx.model import convert
    return convert(model, outputs, trainable, shapes or {})


def from_tensorflow(
    model: Any,
    *,
    outputs: Sequence[str] | None = None,
    trainable: bool | Collection[str] = False,
    shapes: Shapes | None = None,
) -> Graph:
    """Import a concrete function, a frozen `GraphDef`, or its binary or text file, as a graph.

    `outputs` defaults to the function's outputs, or to the nodes that nothing reads. `trainable`
    names the weights that become variables. True selects a function's trainable variables, or a
    GraphDef's float constants except scalars, exponents and the like. `shapes` replaces the shapes
    of the inputs that it names.
    """
    with needs_extra("tensorflow"):
        from opwire.importers.tensorflow.model import convert
    return convert(model, outputs, trainable, shapes or {})
