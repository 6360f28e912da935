"""Outputs in the form that a caller gets them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.clients.transport import Outcome
from opwire.declare.op import Op
from opwire.errors import OpwireError, mismatch
from opwire.tensors.spec import Array


def with_out(op: Op, out: Array | tuple[Array, ...] | None = None) -> Op:
    if not isinstance(op, Op):
        raise mismatch("an op, such as opwire.ops.CumSum(x)", op)
    return op if out is None else dataclasses.replace(op, out=out)


def deliver(op: Op, outputs: Sequence[Array]) -> Any:
    """An array, or a tuple of several; with `out`, those very arrays."""
    if op.out is not None:
        for destination, output in zip(op.destinations, outputs, strict=True):
            np.copyto(destination, output)
        outputs = op.destinations
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def deliver_all(ops: list[Op], outcomes: list[Outcome], return_exceptions: bool) -> list[Any]:
    """An error is raised before any `out` is written."""
    if not return_exceptions:
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, OpwireError):
                outcome.add_note(f"The op was at index {index} of the batch.")
                raise outcome
    return [
        outcome if isinstance(outcome, OpwireError) else deliver(op, outcome)
        for op, outcome in zip(ops, outcomes, strict=True)
    ]
