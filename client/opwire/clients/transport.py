"""The interface between a client and its server, whether over HTTP or in this process."""

from collections.abc import Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol, TypeVar

from opwire.core.remote import RemoteTensor
from opwire.core.spec import Tensor

T = TypeVar("T")

_LARGE_REPLY_BYTES = 1 << 18


class Route(Enum):
    INFO = "GET", "info"
    EXECUTE = "POST", "execute"
    BATCH = "POST", "batch"
    RUN = "POST", "run"
    LIST_TENSORS = "GET", "tensors"
    PUT_TENSOR = "PUT", "tensors/{}"
    GET_TENSOR = "GET", "tensors/{}"
    DELETE_TENSOR = "DELETE", "tensors/{}"
    PUT_GRAPH = "PUT", "graphs/{}"
    RUN_GRAPH = "POST", "graphs/{}/run"
    DELETE_GRAPH = "DELETE", "graphs/{}"
    LIST_WORKSPACES = "GET", "workspaces"
    DELETE_WORKSPACE = "DELETE", "workspace"
    RENEW_LEASE = "POST", "lease"
    END_LEASE = "DELETE", "lease"


@dataclass(slots=True)
class Request:
    route: Route
    document: Any = None
    """The body, with NumPy arrays in place of tensors."""
    name: str = ""
    """The tensor or graph that the path names."""
    query: Mapping[str, str] | None = None
    writes: bool = False
    has_large_reply: bool = False
    is_closing: bool = False
    """Whether the client is closing, and so retries only briefly."""
    binds: Sequence[RemoteTensor] = ()
    """The handles whose names the request writes."""
    creates: Sequence[str] = ()
    """Names generated for this request. They are freed if it fails."""
    workspace: str = ""
    lease: str = ""
    free: Sequence[str] = ()
    """Generated names that the client no longer needs."""
    may_have_run: bool = False
    """Set once an attempt gets no answer. An error then no longer proves that nothing ran."""


def are_large(outputs: Iterable[Tensor]) -> bool:
    """Whether a reply is quicker by plain HTTP, as far as the outputs' shapes are known."""
    return sum([y.size * y.dtype.itemsize for y in outputs]) > _LARGE_REPLY_BYTES


class Reply(NamedTuple):
    document: Any
    buffers: memoryview | None
    """The data section of the binary form."""
    epoch: str


class Transport(Protocol):
    address: str

    async def send(self, request: Request) -> Reply: ...
    async def close(self) -> None: ...


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that blocks rather than suspends, and so needs no event loop.

    That lets the blocking client and the asyncio one be the same code on different transports.
    """
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a blocking transport suspended")
