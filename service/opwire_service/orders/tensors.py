"""Resident tensors, going in and coming out."""

from typing import Any

import numpy as np

from opwire import InvalidArgumentError
from opwire.errors import excerpt
from opwire_service.answers import Encoding, Output
from opwire_service.execution.jobs import Job, Resident
from opwire_service.execution.program import Program
from opwire_service.orders.scope import Order, Scope, kept


def put(name: str, document: Any, scope: Scope) -> Order:
    if not isinstance(document, dict | np.ndarray):
        raise InvalidArgumentError(
            f'expected a tensor with a dtype, such as {{"dtype": "float32", "data": [1, 2]}}, '
            f"got {excerpt(document)}"
        )
    job = Job(Program([excerpt(name)]), [scope.value(scope.read(document))], [], [0])
    workspace, lease = scope.workspace, scope.lease
    return Order(job, lambda outputs: kept(workspace, lease, {name: outputs.kept[0]})[0])


def get(resident: Resident, encoding: Encoding) -> Order:
    job = Job(Program([""]), [resident], [0], [])
    return Order(job, lambda outputs: Output(outputs.fetched[0], encoding))
