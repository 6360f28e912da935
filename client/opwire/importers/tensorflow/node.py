"""Checks one node against its op's definition, and builds it by its rule or folds it."""

from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute

from opwire.core.dtypes import is_float
from opwire.core.errors import excerpt
from opwire.core.spec import Array
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.builder import variables_of
from opwire.importers.numerics import widened
from opwire.importers.shapes import as_arg
from opwire.importers.tensorflow import protos
from opwire.importers.tensorflow.rules import (
    ARITHMETIC,
    COMPUTED_IN_FLOAT32,
    DATA_MOVEMENT,
    HINTS,
    NEVER_FOLDED,
    RULES,
    SIZED_BY_VALUES,
)
from opwire.importers.tensorflow.rules.table import attributes_taken


class Node:
    def __init__(self, proto: Any, inputs: Sequence[Variable], graph: Graph) -> None:
        self._proto, self._inputs, self._graph = proto, inputs, graph
        self._definition = protos.definition(proto.op)
        self.attributes = protos.attributes_of(proto)
        takes = list(protos.spans(proto, self._definition.input_arg))
        counts = [span.stop - span.start for _, span in takes]
        if sum(counts) != len(inputs) or min(counts, default=1) < 1:
            raise UnsupportedError(f"it has {len(inputs)} inputs")
        self.overwrites = any(argument.is_ref for argument, _ in takes)

    def keep_unknown_axes(self) -> bool:
        """If this is a sum over an unknown number of axes, make it keep them, and return True.

        TensorFlow's gradients undo broadcasting with such a sum, and reshape it at once.
        """
        if self._proto.op != "Sum" or self.attributes["keep_dims"]:
            return False
        self.attributes["keep_dims"] = keeps = None in self._inputs[1].shape
        return keeps

    def build(self) -> RuleResult:
        """Call the rule with the attributes that it takes, and cast to the declared dtypes."""
        rule = RULES[self._proto.op]
        taken = attributes_taken(rule)
        self._check_defaults(
            taken | HINTS | _implied(*self._definition.input_arg, *self._definition.output_arg)
        )
        if self._proto.op in SIZED_BY_VALUES and all(map(_is_constant_index, self._inputs)):
            with suppress(tf.errors.OpError):
                return list(map(np.asarray, self.evaluate()))
        inputs = (
            map(widened, self._inputs) if self._proto.op in COMPUTED_IN_FLOAT32 else self._inputs
        )
        built = rule(*inputs, **{k: v for k, v in self.attributes.items() if k in taken})
        outputs = variables_of(built, self._graph)
        for output, span in protos.spans(self._proto, self._definition.output_arg):
            if not output.type_list_attr:
                dtype = (
                    self.attributes[output.type_attr]
                    if output.type_attr
                    else protos.dtype_of(output.type)
                )
                outputs[span] = [variable.astype(dtype) for variable in outputs[span]]
        return outputs

    def evaluate(self) -> list[Any]:
        """The outputs by TensorFlow itself, or none if they might differ from a run's."""
        if not self._is_foldable():
            return []
        attributes = [part for pair in self.attributes.items() for part in pair]
        count = protos.count_of_outputs(self._proto)
        with context.eager_mode(), tf.device("CPU"):
            inputs = [tf.constant(as_arg(variable)) for variable in self._inputs]
            outputs = execute.execute(
                self._proto.op,
                count,
                inputs,
                tuple(map(_with_dtype_codes, attributes)),
                context.context(),
            )
            return [tensor.numpy() for tensor in outputs]

    def _is_foldable(self) -> bool:
        floats = [as_arg(variable) for variable in self._inputs if is_float(variable.dtype)]
        if not floats or self._proto.op in DATA_MOVEMENT:
            return self._proto.op not in NEVER_FOLDED
        return self._proto.op in ARITHMETIC and all(map(_has_moderate_exponents, floats))

    def _check_defaults(self, understood: Set[str]) -> None:
        """Attributes that the rule ignores must have their defaults, or results could be wrong."""
        for attribute in self._definition.attr:
            if (name := attribute.name) not in understood:
                value, default = self.attributes[name], attribute.default_value
                if not default.ListFields() or value != protos.value_of(default, attribute):
                    raise UnsupportedError(f"{name} {excerpt(value)}")


def _implied(*arguments: Any) -> set[str]:
    """The attributes that only give these inputs' or outputs' dtypes and numbers."""
    return {name for a in arguments for name in (a.type_attr, a.number_attr, a.type_list_attr)}


def _with_dtype_codes(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_dtype_codes, value))
    return tf.as_dtype(value).as_datatype_enum if isinstance(value, np.dtype) else value


def _has_moderate_exponents(array: Array) -> bool:
    """Whether no product or quotient of such values is subnormal. TensorFlow flushes those to 0."""
    exponents = np.frexp(array.astype(np.float64) if array.itemsize == 2 else array)[1]
    return bool(np.abs(exponents).max(initial=0) < 63)


def _is_constant_index(variable: Variable) -> bool:
    return variable.kind is Kind.CONSTANT and not is_float(variable.dtype)
