"""A device, with the kernels that run on it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array, Kernel, Namespace

_FLOAT32 = np.dtype(np.float32)


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Half types compute in float32."""
    return _FLOAT32 if dtype.itemsize == 2 and dtype.kind in "fV" else dtype


class Backend:
    """As it stands, the portable kernels on the host. Subclasses bring tuned ones, or a card."""

    name = "cpu"
    """The device, as replies name it."""
    description = "NumPy"
    is_host = True
    """Whether any thread may run kernels. Otherwise only those that called `attach_thread` may."""

    def __init__(self, xp: Namespace = np, tuned: Mapping[str, Kernel] | None = None) -> None:
        self.xp = xp
        self._tuned = tuned or {}

    def warm_up(self) -> None:
        """Compile the float32 and float64 kernels."""

    def is_warm(self, dtype: np.dtype[Any]) -> bool:
        """Whether kernels on operands of this dtype are sure to start without compiling."""
        return False

    def attach_thread(self) -> None:
        """Prepare the calling thread, once, to run kernels for the rest of its life."""

    def kernel(self, op_name: str, inputs: Sequence[Array]) -> Kernel:
        """Empty inputs go to the portable kernel, so that no tuned one has to think of them."""
        for array in inputs:
            if not array.size:
                return PORTABLE[op_name]
        return self._tuned.get(op_name) or PORTABLE[op_name]

    def run(
        self,
        kernel: Kernel,
        inputs: Sequence[Array],
        args: Mapping[str, Any],
        dtypes: Sequence[np.dtype[Any]],
    ) -> list[Array]:
        """The kernel's outputs on the device, narrowed to these dtypes."""
        with np.errstate(all="ignore"):
            result = kernel.run(self.xp, *inputs, **args)
            return list(map(self.cast, result if isinstance(result, tuple) else [result], dtypes))

    def cast(self, array: Array, dtype: np.dtype[Any]) -> Array:
        return self.xp.asarray(array, dtype=dtype)

    def upload(self, array: np.ndarray[Any, Any]) -> Array:
        return array

    def download(self, array: Array) -> np.ndarray[Any, Any]:
        """The array on the host, once the work that makes it has finished."""
        return np.asarray(array, order="C")
