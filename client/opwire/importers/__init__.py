"""Imports PyTorch, ONNX and TensorFlow models as graphs. No framework loads until it is used."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from opwire.core.extras import needs_extra
from opwire.graph.graph import Graph
from opwire.importers.base import Shapes


def from_torch(
    module: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    trainable: bool | Collection[str] = False,
    dynamic_shapes: Any = None,
) -> Graph:
    """Import a `torch.nn.Module` as a graph, by tracing its call on these example inputs.

    Weights keep their names. `trainable` names the parameters that `minimize` trains, and True
    selects those that require a gradient. `dynamic_shapes` says which sizes may differ from the
    examples', as for `torch.export.export`. True stands for all that the module allows.
    """
    with needs_extra("torch"):
        from opwire.importers.torch.model import convert
    return convert(module, args, kwargs or {}, trainable, dynamic_shapes)


def to_torch(arrays: Any) -> Any:
    """A copy of an array as a PyTorch tensor, or of a dict of them, such as a `state_dict`."""
    with needs_extra("torch"):
        from opwire.importers.torch.tensors import tensors_of
    return tensors_of(arrays)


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
