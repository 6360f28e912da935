"""Imports a whole ONNX model: its weights, its inputs, and then its nodes."""

import os
from collections.abc import Collection

import onnx

from opwire.core.errors import InvalidArgumentError, OpwireError, excerpt
from opwire.graph.graph import Graph
from opwire.importers.base import Imported, Shapes
from opwire.importers.builder import GraphBuilder
from opwire.importers.onnx import files, protos
from opwire.importers.onnx.converter import Converter, opset_versions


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
    builder = GraphBuilder(
        [*names, *[name for n in body.node for name in n.output]], trainable, shapes
    )
    values: dict[str, Imported] = {}
    with builder.importing() as outputs:
        for sparse in body.sparse_initializer:
            values[sparse.values.name] = None
            builder.refuse("sparse initializers")
        for tensor in body.initializer:
            try:
                values[tensor.name] = builder.weight(tensor.name, protos.array_of(tensor))
            except OpwireError as error:
                values[tensor.name] = None
                builder.refuse("an initializer", error.detail)
        for given in body.input:
            try:
                if given.name not in values:
                    values[given.name] = builder.input(given.name, *protos.spec_of(given.type))
            except OpwireError as error:
                values[given.name] = None
                builder.refuse(f"input {excerpt(given.name)}", error.detail)
        converter = Converter(builder, model.functions)
        outputs |= converter.convert(body, values, opset_versions(model.opset_import))
    return builder.graph
