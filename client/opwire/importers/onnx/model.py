"""Imports a whole ONNX model: its weights, its inputs, and then its nodes."""

import os
from collections.abc import Collection, Iterator, Sequence

import onnx

from opwire.core.errors import InvalidArgumentError, OpwireError, excerpt, suggest
from opwire.graph.graph import Graph
from opwire.importers.base import Imported, Shapes
from opwire.importers.builder import GraphBuilder
from opwire.importers.onnx import files, protos
from opwire.importers.onnx.converter import Converter, opset_versions


def convert(
    source: onnx.ModelProto | str | os.PathLike[str],
    cut: Sequence[str] | None,
    trainable: bool | Collection[str],
    shapes: Shapes,
) -> Graph:
    model = source if isinstance(source, onnx.ModelProto) else files.load(source)
    body = model.graph
    if not body.output:
        raise InvalidArgumentError("expected an ONNX model, got one with no outputs")
    names = [value.name for value in (*body.input, *body.initializer)]
    names += [name for node in body.node for name in node.output]
    nodes, ends, needed = list(body.node), [output.name for output in body.output], set(names)
    if cut is not None:
        ends = [cut] if isinstance(cut, str) else list(cut)
        nodes, needed = _needed_for(ends, nodes, needed - {""})
    builder = GraphBuilder(names, trainable, shapes)
    values: dict[str, Imported] = {}
    with builder.importing() as outputs:
        for sparse in body.sparse_initializer:
            values[sparse.values.name] = None
            builder.refuse("sparse initializers")
        for tensor in [tensor for tensor in body.initializer if tensor.name in needed]:
            try:
                values[tensor.name] = builder.weight(tensor.name, protos.array_of(tensor))
            except OpwireError as error:
                values[tensor.name] = None
                builder.refuse("an initializer", error.detail)
        for given in [given for given in body.input if given.name in needed]:
            try:
                if given.name not in values:
                    values[given.name] = builder.input(given.name, *protos.spec_of(given.type))
            except OpwireError as error:
                values[given.name] = None
                builder.refuse(f"input {excerpt(given.name)}", error.detail)
        converter = Converter(builder, model.functions)
        outputs |= converter.convert(nodes, ends, values, opset_versions(model.opset_import))
    return builder.graph


def _needed_for(
    outputs: Sequence[str], nodes: Sequence[onnx.NodeProto], known: set[str]
) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that the outputs come from, and the names of all that those read."""
    if not outputs:
        raise InvalidArgumentError("outputs: expected at least one name, got none")
    for name in outputs:
        if name not in known:
            raise InvalidArgumentError(
                f"outputs: the model has none named {excerpt(name)}{suggest(name, known)}"
            )
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            needed.update(filter(None, _reads(node)))
            kept.append(node)
    return kept[::-1], needed


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """A subgraph may read any value of the graph around it."""
    yield from node.input
    for attribute in node.attribute:
        yield from [output.name for output in attribute.g.output]
        for inner in attribute.g.node:
            yield from _reads(inner)
