"""One node: checked against its op's definition, and then built by its rule or evaluated."""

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
from opwire.importers.assembly import Built, UnsupportedError, variables_of
from opwire.importers.numerics import widened
from opwire.importers.sizes import arg
from opwire.importers.tensorflow import protos
from opwire.importers.tensorflow.rules import (
    ARITHMETIC,
    HINTS,
    MOVES,
    NEVER_FOLDED,
    OF_SEVERAL_STEPS,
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
        """Whether it is a sum whose rank only a run would know, which now keeps its axes instead.

        TensorFlow's gradients undo broadcasting with such a sum, and reshape it at once.
        """
        if self._proto.op != "Sum" or self.attributes["keep_dims"]:
            return False
        self.attributes["keep_dims"] = keeps = None in self._inputs[1].shape
        return keeps

    def build(self) -> Built:
        """A rule is given the attributes that it names. Its outputs are cast to their dtypes."""
        rule = RULES[self._proto.op]
        taken = attributes_taken(rule)
        self._check_defaults(
            taken | HINTS | _implied(*self._definition.input_arg, *self._definition.output_arg)
        )
        if self._proto.op in SIZED_BY_VALUES and all(map(_is_constant_index, self._inputs)):
            with suppress(tf.errors.OpError):
                return list(map(np.asarray, self.evaluate()))
        inputs = map(widened, self._inputs) if self._proto.op in OF_SEVERAL_STEPS else self._inputs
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
        """By TensorFlow itself, from constant inputs, if it gives what a run would."""
        if not self._is_foldable():
            return []
        attributes = [part for pair in self.attributes.items() for part in pair]
        count = protos.count_of_outputs(self._proto)
        with context.eager_mode(), tf.device("CPU"):
            inputs = [tf.constant(arg(variable)) for variable in self._inputs]
            outputs = execute.execute(
                self._proto.op,
                count,
                inputs,
                tuple(map(_with_codes, attributes)),
                context.context(),
            )
            return [tensor.numpy() for tensor in outputs]

    def _is_foldable(self) -> bool:
        floats = [arg(variable) for variable in self._inputs if is_float(variable.dtype)]
        if not floats or self._proto.op in MOVES:
            return self._proto.op not in NEVER_FOLDED
        return self._proto.op in ARITHMETIC and all(map(_is_moderate, floats))

    def _check_defaults(self, understood: Set[str]) -> None:
        """So that no attribute can change an op's meaning unnoticed, even one that is new."""
        for attribute in self._definition.attr:
            if (name := attribute.name) not in understood:
                value, default = self.attributes[name], attribute.default_value
                if not default.ListFields() or value != protos.value_of(default, attribute):
                    raise UnsupportedError(f"{name} {excerpt(value)}")


def _implied(*arguments: Any) -> set[str]:
    """The attributes that only give these inputs' or outputs' dtypes and numbers."""
    return {name for a in arguments for name in (a.type_attr, a.number_attr, a.type_list_attr)}


def _with_codes(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_codes, value))
    return tf.as_dtype(value).as_datatype_enum if isinstance(value, np.dtype) else value


def _is_moderate(array: Array) -> bool:
    """TensorFlow takes subnormal numbers for 0. No product or quotient of these is one."""
    exponents = np.frexp(array.astype(np.float64) if array.itemsize == 2 else array)[1]
    return bool(np.abs(exponents).max(initial=0) < 63)


def _is_constant_index(variable: Variable) -> bool:
    return variable.kind is Kind.CONSTANT and not is_float(variable.dtype)
