"""Imports a whole TensorFlow model, from a file, a GraphDef or a concrete function."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow.core.framework.types_pb2 import DT_RESOURCE

from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.graph.graph import Graph
from opwire.importers.base import Shapes, UnsupportedError
from opwire.importers.builder import GraphBuilder
from opwire.importers.tensorflow import protos
from opwire.importers.tensorflow.converter import Converter
from opwire.importers.tensorflow.rules import RULES
from opwire.ir.signature import MAX_TENSORS


def convert(
    source: Any, outputs: Sequence[str] | None, trainable: bool | Collection[str], shapes: Shapes
) -> Graph:
    is_function = isinstance(source, tf.types.experimental.ConcreteFunction)
    model = source.graph.as_graph_def() if is_function else _graph_def(source)
    inputs = []
    if outputs is None:  # Import the whole model, even the inputs that it does not use.
        inputs = [node.name for node in model.node if node.op == "Placeholder"]
        outputs = (
            [tensor.name for tensor in source.outputs] if is_function else _unread_outputs(model)
        )
    wanted = list(map(_short_name, [outputs] if isinstance(outputs, str) else outputs))
    if not wanted:
        raise InvalidArgumentError("expected a TensorFlow graph, got one with no outputs")
    if not isinstance(trainable, bool):
        trainable = list(map(_short_name, [trainable] if isinstance(trainable, str) else trainable))
    shapes = {_short_name(name): shape for name, shape in shapes.items()}

    names = {
        *wanted,
        *[_short_name(name) for node in model.node for name in (node.name, *node.input)],
    }
    captured = list(_captured(source, names)) if is_function else []
    builder = GraphBuilder(names, trainable, shapes)
    with builder.importing() as results:
        converter = Converter(builder, model, shapes.keys(), is_frozen=not is_function)
        given = {}
        for placeholder, name, tensor, is_learned in captured:
            try:
                protos.dtype_of(tensor.dtype.as_datatype_enum)
            except UnsupportedError:
                continue  # Its placeholder is refused, if anything needs it.
            given[placeholder] = builder.weight(name, np.asarray(tensor), is_learned)
        if is_function:
            inputs = [name for name in inputs if name not in {entry[0] for entry in captured}]
            for op_type in _assigning_ops(model):
                builder.refuse(op_type)
        results |= converter.convert(model.node, given, inputs, wanted)
    return builder.graph


def _short_name(name: str) -> str:
    """`x:0` and `x` name the same tensor."""
    return name.removesuffix(":0")


def _graph_def(source: Any) -> Any:
    if isinstance(source, tf.compat.v1.GraphDef):
        return source
    if not isinstance(source, str | os.PathLike):
        raise mismatch("a path, a GraphDef, or the result of get_concrete_function", source)
    with Naming(os.fspath(source)):
        return _load(Path(source))


def _load(path: Path) -> Any:
    """Try binary, then text. The suffix is no guide: tf.io.write_graph writes text to any name."""
    if path.name in ("saved_model.pb", "saved_model.pbtxt") or (path / "saved_model.pb").exists():
        raise InvalidArgumentError(
            "expected a frozen GraphDef, got a SavedModel; "
            "load it with tf.saved_model.load, and give from_tensorflow one of its signatures"
        )
    with suppress(DecodeError):
        if (model := tf.compat.v1.GraphDef.FromString(path.read_bytes())).node:
            return model
    expected = "expected a whole GraphDef, binary or as UTF-8 text"
    try:
        return text_format.Parse(path.read_text("utf-8-sig"), tf.compat.v1.GraphDef())
    except (UnicodeDecodeError, RecursionError):
        raise InvalidArgumentError(f"{expected}, got other bytes") from None
    except text_format.ParseError as error:
        raise InvalidArgumentError(f"{expected}; as text: {str(error)[:200]!r}") from None


def _unread_outputs(model: Any) -> list[str]:
    """A GraphDef does not list its outputs, so they are taken to be what nothing reads."""
    read = {name.lstrip("^").partition(":")[0] for node in model.node for name in node.input}
    ends = []
    for node in model.node:
        is_output = node.op not in ("Const", "Placeholder") and "AssertGuard" not in node.name
        if is_output and node.name not in read:
            total = protos.count_of_outputs(node) if protos.definition(node.op) else 1
            ends += [f"{node.name}:{position}" for position in range(min(total, MAX_TENSORS))]
    return ends


def _captured(function: Any, names: set[str]) -> Iterator[tuple[str, str, Any, bool]]:
    """For each tensor that the function captures: placeholder, name, value and trainability."""
    try:
        variables = {id(variable.handle): variable for variable in function.variables}
    except AssertionError:  # A function holds its variables weakly.
        raise InvalidArgumentError(
            "the function's variables are gone; keep a reference to the model that owns them"
        ) from None
    tensors = function.captured_inputs
    placeholders = function.inputs[len(function.inputs) - len(tensors) :]
    for placeholder, tensor in zip(placeholders, tensors, strict=True):
        if (variable := variables.get(id(tensor))) is None:
            yield placeholder.op.name, placeholder.op.name, tensor, False
        else:
            stem = _short_name(variable.name)
            name = next(n for k in count() if (n := f"{stem}_{k}" if k else stem) not in names)
            names.add(name)
            yield placeholder.op.name, name, variable.read_value(), variable.trainable


def _assigning_ops(model: Any) -> Iterator[str]:
    """The ops that may assign to a variable. They matter even though no output reads them."""
    for nodes in (model.node, *[function.node_def for function in model.library.function]):
        for node in nodes:
            takes = getattr(protos.definition(node.op), "input_arg", ())
            if node.op not in RULES and any(given.type == DT_RESOURCE for given in takes):
                yield node.op
