"""Resident tensors, going in and coming out."""

from typing import Any

import numpy as np

from opwire import InvalidArgumentError
from opwire.core.errors import excerpt
from opwire.core.spec import Tensor
from opwire_service.answers import Encoding, Output
from opwire_service.execution.jobs import Job
from opwire_service.execution.program import Program
from opwire_service.orders.scope import Order, Scope, kept


def put(name: str, document: Any, scope: Scope) -> Order:
    if not isinstance(document, dict | np.ndarray):
        raise InvalidArgumentError(
            f'expected a tensor with a dtype, such as {{"dtype": "float32", "data": [1, 2]}}, '
            f"got {excerpt(document)}"
        )
    job = Job(Program([excerpt(name)]), [scope.value(scope.read(document))], [], [0])
    transaction = scope.transaction
    return Order(job, lambda outputs: kept(transaction, {name: outputs.kept[0]})[0])


def get(tensor: Tensor, encoding: Encoding, scope: Scope) -> Order:
    job = Job(Program([""]), [scope.value(tensor)], [0], [])
    return Order(job, lambda outputs: Output(outputs.fetched[0], encoding))
