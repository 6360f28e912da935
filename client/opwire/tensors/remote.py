"""The handle of a tensor that lives on a server."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from opwire.tensors.spec import Array, Opaque, Spec, describe


class RemoteTensor(Opaque):
    """Stands for whatever value its name is bound to. Clients make these.

    If the name was made up by the client, the value is freed once the handle has been dropped.
    """

    __slots__ = ("__weakref__", "_read", "dtype", "epoch", "name", "shape", "size", "workspace")

    def __init__(self, workspace: str, name: str, read: Callable[["RemoteTensor"], Array]) -> None:
        self.workspace, self.name, self._read = workspace, name, read

    def refresh(self, spec: Spec, epoch: str) -> Self:
        """Note what the name is bound to now, and in which life of the server."""
        self.shape, self.dtype, self.size, self.epoch = spec.shape, spec.dtype, spec.size, epoch
        return self

    def numpy(self) -> Array:
        """Download the value."""
        return self._read(self)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a RemoteTensor can be read only by copying it")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"RemoteTensor({self.name!r}, {describe(self)})"

    # A second handle could outlive the value.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self
