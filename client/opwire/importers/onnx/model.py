"""A model, from its file to a graph."""

import os
from collections.abc import Collection

import onnx

from opwire.core.errors import InvalidArgumentError, OpwireError, excerpt
from opwire.graph.graph import Graph
from opwire.importers import Shapes
from opwire.importers.assembly import Assembly, Value
from opwire.importers.onnx import files, protos
from opwire.importers.onnx.walk import Walk, versions


def convert(
    source: onnx.ModelProto | str | os.PathLike[str],
    trainable: bool | Collection[str],
    shapes: Shapes,
) -> Graph:
    model = source if isinstance(source, onnx.ModelProto) else files.load(source)
    body = model.graph
    if not body.output:
        raise InvalidArgumentError("expected an ONNX model, got one with no outputs")
    names = [value.name for value in (*body.input, *body.initializer)]
    assembly = Assembly(
        [*names, *[name for n in body.node for name in n.output]], trainable, shapes
    )
    values: dict[str, Value] = {}
    with assembly.giving() as outputs:
        for sparse in body.sparse_initializer:
            values[sparse.values.name] = None
            assembly.refuse("sparse initializers")
        for tensor in body.initializer:
            try:
                values[tensor.name] = assembly.weight(tensor.name, protos.array_of(tensor))
            except OpwireError as error:
                values[tensor.name] = None
                assembly.refuse("an initializer", error.detail)
        for given in body.input:
            try:
                if given.name not in values:
                    values[given.name] = assembly.input(given.name, *protos.spec_of(given.type))
            except OpwireError as error:
                values[given.name] = None
                assembly.refuse(f"input {excerpt(given.name)}", error.detail)
        walk = Walk(assembly, model.functions)
        outputs |= walk.main(body, values, versions(model.opset_import))
    return assembly.graph
