"""The opwire SDK: build tensor ops here, and run them on a server."""

from opwire import ops, optim
from opwire.clients.async_client import AsyncClient
from opwire.clients.client import Client
from opwire.clients.profile import Profile
from opwire.core.errors import (
    DeadlineExceededError,
    ForbiddenError,
    GoneError,
    InternalError,
    InvalidArgumentError,
    InvalidIndexError,
    LinAlgError,
    MalformedRequestError,
    NotFoundError,
    OpwireError,
    OutOfMemoryError,
    OverloadedError,
    StorageError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
    UnknownOpError,
    UnsupportedModelError,
)
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Spec
from opwire.graph.graph import Graph
from opwire.graph.variable import Variable
from opwire.importers import from_onnx, from_tensorflow, from_torch, to_torch
from opwire.ops.api.build import op
from opwire.ops.api.op import Op
from opwire.ops.api.op_type import OpType
from opwire.transforms import cond, grad, jit, scan, value_and_grad, while_loop

__version__ = "0.1.0"

__all__ = [
    "AsyncClient",
    "Client",
    "DeadlineExceededError",
    "ForbiddenError",
    "GoneError",
    "Graph",
    "InternalError",
    "InvalidArgumentError",
    "InvalidIndexError",
    "LinAlgError",
    "MalformedRequestError",
    "NotFoundError",
    "Op",
    "OpType",
    "OpwireError",
    "OutOfMemoryError",
    "OverloadedError",
    "Profile",
    "RemoteTensor",
    "Spec",
    "StorageError",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
    "UnknownOpError",
    "UnsupportedModelError",
    "Variable",
    "cond",
    "from_onnx",
    "from_tensorflow",
    "from_torch",
    "grad",
    "jit",
    "op",
    "ops",
    "optim",
    "scan",
    "to_torch",
    "value_and_grad",
    "while_loop",
]
