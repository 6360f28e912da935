"""Each way to run the kernels, as pytest parameters."""

import pytest

import opwire
from opwire_kernels.backend import Backend
from opwire_kernels.devices import open_backend
from opwire_service.executor import Executor
from opwire_service.in_process import InProcess
from opwire_service.limits import Limits

OPENERS = {
    "portable": Backend,
    "cpu": lambda: open_backend("cpu"),
}

BACKENDS = [
    pytest.param("portable"),
    pytest.param("cpu"),
]


def client_on(backend):
    return opwire.Client(transport=InProcess(Executor(backend, Limits())))
