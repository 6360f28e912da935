"""Imports a model's checks, such as `Assert`, so that a run still fails when one does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import Imported
from opwire.importers.shapes import as_arg
from opwire.importers.tensorflow.body import Body, data_inputs
from opwire.ir.signature import MAX_TENSORS
from opwire.primitives.checks import LONGEST_MESSAGE


def assertion_check(condition: Variable, is_taken: Imported, message: str) -> list[Variable]:
    """The check for an `Assert`, or none if it is sure to pass.

    Inside an `If`, `is_taken` says whether the branch runs, and the check passes if it does not.
    """
    if condition.kind is Kind.CONSTANT and as_arg(condition).all():
        return []
    holds = condition.astype(BOOL)
    return [ops.CheckTrue(holds if is_taken is None else holds | ~is_taken, message=message).result]


def message_of(assertion: Any, body: Body) -> str:
    """An `Assert`'s message: its constant strings, with dots in place of other tensors."""
    parts = []
    for name in data_inputs(assertion.input)[1:]:
        origin = body.producer_of(name)
        is_constant = origin and origin.op == "Const" and "value" in origin.attr
        texts = origin.attr["value"].tensor.string_val if is_constant else ()
        parts += [text[:LONGEST_MESSAGE].decode(errors="replace") for text in texts] or ["..."]
    text = " ".join(" ".join(parts).split())
    return text[:LONGEST_MESSAGE] if text.strip(". ") else ""


def join_checks(checks: Sequence[Variable]) -> Variable:
    """One bool that depends on all the checks, so that a run need not keep their large tensors."""
    checks = list(dict.fromkeys(checks))
    while len(checks) > 1 or checks[0].dtype != BOOL or checks[0].ndim:
        checks[:MAX_TENSORS] = [ops.After(np.True_, checks[:MAX_TENSORS]).result]
    return checks[0]


def after(value: Imported, passed: Imported) -> Imported:
    """The value, made to depend on the checks behind `passed`."""
    if value is None or passed is None:
        return value
    if isinstance(op := value.op, ops.After) and op.others[0] is passed:
        return value
    return ops.After(value, [passed]).result
