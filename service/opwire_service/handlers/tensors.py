"""Uploads and downloads of resident tensors."""

from typing import Any

import numpy as np

from opwire import InvalidArgumentError
from opwire.core.errors import excerpt
from opwire.core.spec import Tensor
from opwire_service.answers import Encoding, Output
from opwire_service.compiler.program import Program
from opwire_service.handlers.resolver import PreparedJob, Resolver, kept
from opwire_service.runtime.jobs import Job


def put(name: str, document: Any, resolver: Resolver) -> PreparedJob:
    if not isinstance(document, dict | np.ndarray):
        raise InvalidArgumentError(
            f'expected a tensor with a dtype, such as {{"dtype": "float32", "data": [1, 2]}}, '
            f"got {excerpt(document)}"
        )
    inputs = [resolver.value(resolver.read(document))]
    job = Job(Program.identity(inputs, [excerpt(name)]), inputs, [], [0])
    transaction = resolver.transaction
    return PreparedJob(job, lambda outputs: kept(transaction, {name: outputs.kept[0]})[0])


def get(tensor: Tensor, encoding: Encoding, resolver: Resolver) -> PreparedJob:
    job = Job(Program.identity([tensor], [""]), [resolver.value(tensor)], [0], [])
    return PreparedJob(job, lambda outputs: Output(outputs.fetched[0], encoding))
