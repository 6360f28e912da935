"""Keeps what a model forbids: running on past a failed check, and using the wrong gradient."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorflow.core.framework.types_pb2 import DT_DOUBLE

from opwire import ops
from opwire.core.dtypes import BOOL, is_float
from opwire.graph.variable import Kind, Variable
from opwire.importers.assembly import Value
from opwire.importers.sizes import arg
from opwire.importers.tensorflow.body import Body, values_among
from opwire.ir.signature import MAX_TENSORS
from opwire.primitives.checks import LONGEST_MESSAGE

_DEFAULT_GRADIENTS = (b"PartitionedCall-", b"StatefulPartitionedCall-")
"""What TensorFlow names the gradients that it derives itself for a call."""
_WRAPS_TANH = 2474
"""The GraphDef version of TensorFlow 2.22. In 2.19, a custom gradient on a tanh is the model's."""


def asserted(condition: Variable, is_taken: Value, message: str) -> list[Variable]:
    """The check for an `Assert`, unless it is sure to pass."""
    if condition.kind is Kind.CONSTANT and arg(condition).all():
        return []
    holds = condition.astype(BOOL)
    return [ops.CheckTrue(holds if is_taken is None else holds | ~is_taken, message=message).result]


def message_of(assertion: Any, body: Body) -> str:
    """The constant text among an `Assert`'s data, with dots for the rest."""
    parts = []
    for name in values_among(assertion.input)[1:]:
        maker = body.maker(name)
        is_constant = maker and maker.op == "Const" and "value" in maker.attr
        texts = maker.attr["value"].tensor.string_val if is_constant else ()
        parts += [text[:LONGEST_MESSAGE].decode(errors="replace") for text in texts] or ["..."]
    text = " ".join(" ".join(parts).split())
    return text[:LONGEST_MESSAGE] if text.strip(". ") else ""


def joined(checks: Sequence[Variable]) -> Variable:
    """One bool that needs them all, so that nothing large has to be kept for their sake."""
    checks = list(dict.fromkeys(checks))
    while len(checks) > 1 or checks[0].dtype != BOOL or checks[0].ndim:
        checks[:MAX_TENSORS] = [ops.After(np.True_, checks[:MAX_TENSORS]).result]
    return checks[0]


def after(value: Value, passed: Value) -> Value:
    if value is None or passed is None:
        return value
    if type(value.op) is ops.After and value.op.others[0] is passed:
        return value
    return ops.After(value, [passed]).result


def has_own_gradient(node: Any, body: Body, producer: int) -> bool:
    """As `tf.custom_gradient` and `gradient_override_map` give it one."""
    name = node.attr["_gradient_op_type"].s if "_gradient_op_type" in node.attr else b""
    is_custom = bool(name) and not name.startswith(_DEFAULT_GRADIENTS)
    return is_custom and not _is_true_gradient(node, body, producer)


def without_gradient(outputs: Sequence[Value], inputs: Sequence[Value]) -> list[Value]:
    given = [value for value in inputs if value is not None][:MAX_TENSORS]
    return [
        ops.PreventGradient(value, given).result
        if value is not None and given and is_float(value.dtype)
        else value
        for value in outputs
    ]


def _is_true_gradient(node: Any, body: Body, producer: int) -> bool:
    """TensorFlow's own silu, and its tanh of float64, have custom gradients that are true."""

    def inputs_of(name: str, op_type: str, count: int) -> list[str]:
        maker = body.maker(name)
        found = values_among(maker.input) if maker and maker.op == op_type else []
        return found if len(found) == count else [""] * count

    match values_among(node.input) if node.op == "IdentityN" else []:
        case [result, x]:
            is_float64 = node.attr["T"].list.type[:1] == [DT_DOUBLE]
            return producer >= _WRAPS_TANH and is_float64 and inputs_of(result, "Tanh", 1) == [x]
        case [result, x, beta]:
            factor, gate = inputs_of(result, "Mul", 2)
            (logits,) = inputs_of(gate, "Sigmoid", 1)
            return [factor, *inputs_of(logits, "Mul", 2)] == [x, beta, x]
    return False
