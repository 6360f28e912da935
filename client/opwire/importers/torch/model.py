"""Imports a whole PyTorch module: its weights and inputs, its nodes, and then its outputs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import Node

from opwire.core.convert import typed
from opwire.core.dtypes import is_float
from opwire.core.errors import OpwireError, excerpt, mismatch
from opwire.graph.graph import Graph
from opwire.importers.builder import GraphBuilder
from opwire.importers.torch.converter import Converter
from opwire.importers.torch.export import export
from opwire.importers.torch.sizes import size_checks
from opwire.importers.torch.tensors import spec_of
from opwire.importers.torch.weights import Weights
from opwire.ir import Value, constant
from opwire.primitives.checks import after, prevent_gradient


def convert(
    module: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    trainable: bool | Collection[str],
    dynamic_shapes: Any,
) -> Graph:
    if not isinstance(module, torch.nn.Module):
        raise mismatch("a torch.nn.Module", module).within("module")
    if not isinstance(args, tuple | list):
        raise mismatch("a tuple of example inputs", args).within("args")
    program, has_other_gradient, branches = export(module, args, kwargs, dynamic_shapes)
    specs = program.graph_signature.input_specs
    builder = GraphBuilder([spec.target or spec.arg.name for spec in specs], False, {})
    graph, converter = builder.graph, Converter(builder)
    with builder.importing() as outputs:
        weights = Weights(graph, module, trainable)
        for node, spec in zip(program.graph.nodes, specs, strict=False):
            try:
                converter.values[node] = _source(builder, program, weights, node, spec)
            except OpwireError as error:
                builder.refuse(f"input {excerpt(spec.target or spec.arg.name)}", error.detail)
        converter.checks += size_checks(program, converter.values, branches)
        for node in program.graph.nodes:
            if node.op == "call_function":
                converter.convert(node)

        names, (results,) = _output_names(program), program.graph.output_node().args
        for spec, node in zip(program.graph_signature.output_specs, results, strict=True):
            name = next(names) if spec.kind is OutputKind.USER_OUTPUT else None
            if spec.kind is OutputKind.PARAMETER_MUTATION:
                builder.refuse(f"a write to the parameter {excerpt(spec.target)}")
            elif not isinstance(node, Node) or (y := converter.values.get(node)) is None:
                continue
            elif spec.kind is OutputKind.BUFFER_MUTATION:
                graph.updates[weights[spec.target]] = graph.lift(y)
            elif name is not None:
                y = y if isinstance(y, Value) else constant(y)
                y = after(y, converter.checks) if converter.checks else y
                y = prevent_gradient(y, [y]) if has_other_gradient and is_float(y.dtype) else y
                outputs[f"output.{name}" if name in graph else name] = graph.lift(y)
    return graph


def _source(
    builder: GraphBuilder, program: ExportedProgram, weights: Weights, node: Node, spec: Any
) -> Any:
    """The value of one of the program's inputs, among which are its weights and constants."""
    if spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
        return weights[spec.target].ir
    if spec.kind is not InputKind.USER_INPUT:
        return builder.graph.lift(typed(program.constants[spec.target])).ir
    if isinstance(spec.arg, ConstantArgument):  # The trace holds for this value alone.
        return spec.arg.value
    if not torch.is_tensor(traced := node.meta["val"]):
        raise mismatch("a tensor, or a value that is not dynamic", traced)
    name, like = spec.arg.name, spec_of(traced)
    x = builder.input(f"input.{name}" if name in builder.graph else name, like.shape, like.dtype)
    return x if x is None else x.ir


def _output_names(program: ExportedProgram) -> Iterator[str]:
    """Each output's path in what the module returns, such as "logits" or "output.0"."""

    def paths(spec: Any, path: list[Any]) -> Iterator[str]:
        if spec.is_leaf():
            yield ".".join(
                map(str, path if path and isinstance(path[0], str) else ["output", *path])
            )
        for key, child in zip(_keys(spec), spec.children(), strict=True):
            yield from paths(child, [*path, key])

    return paths(program.call_spec.out_spec, [])


def _keys(spec: Any) -> Sequence[Any]:
    """Those of a dict, the fields of a named tuple or a dataclass, or else positions."""
    context = getattr(spec.context, "_fields", spec.context)
    for keys in context, *(context[:1] if isinstance(context, list | tuple) else ()):
        is_named = isinstance(keys, list | tuple) and all(isinstance(k, str | int) for k in keys)
        if is_named and len(keys) == spec.num_children:
            return list(keys)
    return range(spec.num_children)
