"""The handle of a tensor that lives on a server."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol, Self

import numpy as np
import numpy.typing as npt

from opwire.core.names import PRIVATE
from opwire.core.operators import Operators
from opwire.core.spec import Array, Opaque, Spec, describe


class Owner(Protocol):
    """The client that a handle belongs to, as handles and graphs see it."""

    name: str
    """The workspace."""
    address: str
    """The server and the workspace."""
    is_closed: bool

    def read(self, tensors: Sequence["RemoteTensor"]) -> list[Array]:
        """Download the tensors, all as they were at one moment. This blocks."""

    def track(self, graph: Any) -> None:
        """Note that a graph has values here, so that closing the client downloads them."""


def _comparison(compare: np.ufunc) -> Callable[["RemoteTensor", Any], Any]:
    """By default Python would compare identities, and `loss == 0` would be quietly False."""

    def method(tensor: "RemoteTensor", other: Any) -> Any:
        is_array = isinstance(other, RemoteTensor | np.ndarray | np.generic)
        if is_array or isinstance(other, int | float | list | tuple):
            return compare(tensor.numpy(), other)
        return NotImplemented

    return method


class RemoteTensor(Opaque, Operators):
    """A handle to the value that a name has on the server now. Clients create these.

    If the client generated the name, the value is freed when the handle is dropped.
    """

    __slots__ = ("__weakref__", "dtype", "epoch", "lease", "name", "owner", "shape", "size")

    def __init__(self, owner: Owner, name: str, lease: str) -> None:
        self.owner, self.name, self.lease = owner, name, lease

    @property
    def workspace(self) -> str:
        return self.owner.name

    @property
    def is_durable(self) -> bool:
        """Whether the value outlives its client."""
        return not (self.name.startswith(PRIVATE) or self.workspace.startswith(PRIVATE))

    def refresh(self, spec: Spec, epoch: str) -> Self:
        """Record the name's current spec, and the server's epoch, which requests send back."""
        self.shape, self.dtype, self.size, self.epoch = spec.shape, spec.dtype, spec.size, epoch
        return self

    def numpy(self) -> Array:
        """Download the value."""
        return self.owner.read([self])[0]

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a RemoteTensor can be read only by copying it")
        return np.asarray(self.numpy(), dtype)

    def _operate(self, name: str, /, *operands: Any) -> Any:
        """Gives a lazy array of `opwire.array`, which is imported only now."""
        return import_module("opwire.array._array").operate(name, *operands)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth value of {self!r} is ambiguous; reduce it to one element")
        return bool(self.numpy())

    __eq__, __ne__ = _comparison(np.equal), _comparison(np.not_equal)
    __lt__, __le__ = _comparison(np.less), _comparison(np.less_equal)
    __gt__, __ge__ = _comparison(np.greater), _comparison(np.greater_equal)
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"RemoteTensor({self.name!r}, {describe(self)})"

    # Never make a second handle: it could outlive the value.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self
