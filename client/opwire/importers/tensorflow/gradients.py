"""Finds nodes with custom gradients. These cannot be imported, so differentiating must fail."""

from collections.abc import Sequence
from typing import Any

from tensorflow.core.framework.types_pb2 import DT_DOUBLE

from opwire import ops
from opwire.core.dtypes import is_float
from opwire.graph.variable import Variable
from opwire.importers.base import Imported
from opwire.importers.tensorflow.body import Body, data_inputs
from opwire.ir.signature import MAX_TENSORS

_DEFAULT_GRADIENTS = (b"PartitionedCall-", b"StatefulPartitionedCall-")
"""Prefixes of the names of the gradients that TensorFlow itself derives for a call."""
_WRAPS_TANH = 2474
"""The GraphDef version of TensorFlow 2.22, whose tanh has a custom gradient. 2.19's has none."""


def has_custom_gradient(node: Any, body: Body, version: int) -> bool:
    """Whether `tf.custom_gradient` or `gradient_override_map` changed the node's gradient."""
    name = node.attr["_gradient_op_type"].s if "_gradient_op_type" in node.attr else b""
    is_custom = bool(name) and not name.startswith(_DEFAULT_GRADIENTS)
    return is_custom and not _is_true_gradient(node, body, version)


def prevent_gradient(outputs: Sequence[Imported], inputs: Sequence[Imported]) -> list[Imported]:
    """The outputs, wrapped so that differentiating them is an error."""
    given = [value for value in inputs if isinstance(value, Variable)][:MAX_TENSORS]
    return [
        ops.PreventGradient(value, given).result
        if isinstance(value, Variable) and given and is_float(value.dtype)
        else value
        for value in outputs
    ]


def _is_true_gradient(node: Any, body: Body, version: int) -> bool:
    """Recognize TensorFlow's silu and float64 tanh, whose custom gradients are the true ones."""

    def inputs_of(name: str, op_type: str, count: int) -> list[str]:
        origin = body.producer_of(name)
        found = data_inputs(origin.input) if origin and origin.op == op_type else []
        return found if len(found) == count else [""] * count

    match data_inputs(node.input) if node.op == "IdentityN" else []:
        case [result, x]:
            is_float64 = node.attr["T"].list.type[:1] == [DT_DOUBLE]
            return version >= _WRAPS_TANH and is_float64 and inputs_of(result, "Tanh", 1) == [x]
        case [result, x, beta]:
            factor, gate = inputs_of(result, "Mul", 2)
            (logits,) = inputs_of(gate, "Sigmoid", 1)
            return [factor, *inputs_of(logits, "Mul", 2)] == [x, beta, x]
    return False
