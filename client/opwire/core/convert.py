"""Converts whatever a caller passes as a tensor to one of the forms that ops accept."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from opwire.core.dtypes import NAMES, DType, as_dtype
from opwire.core.errors import InvalidArgumentError
from opwire.core.literals import Literal
from opwire.core.spec import MAX_RANK, Array, Opaque, Tensor, check_rank


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


TensorLike: TypeAlias = Tensor | SupportsArray | SupportsDLPack | Sequence[Any] | complex


def as_tensor(given: Any) -> Tensor | Literal:
    """Arrays are shared with the caller, not copied."""
    if type(given) is np.ndarray and given.dtype in NAMES and given.ndim <= MAX_RANK:
        return given
    if isinstance(given, Opaque | Literal):
        return given
    if hasattr(given, "__opwire_tensor__"):  # A lazy array, which need not be downloaded.
        return given.__opwire_tensor__()  # type: ignore[no-any-return]
    if not (hasattr(given, "__array__") or hasattr(given, "__dlpack__")):
        refuse_op(given)
        return Literal.read(given)
    if np.ma.is_masked(given):
        raise InvalidArgumentError("expected an array with no masked values; fill them first")
    is_torch = isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ()))
    if is_torch and not given.is_cpu:
        raise InvalidArgumentError(
            f"expected a tensor in host memory, got one on {given.device}; use its .cpu()"
        )
    try:
        given = _from_torch(given) if is_torch else given
        array = np.asarray(given) if hasattr(given, "__array__") else np.from_dlpack(given)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(
            f"expected an array in host memory, got a {type(given).__name__} "
            f"that NumPy cannot read: {error}"
        ) from error
    check_rank(array.ndim)
    return array.astype(as_dtype(array.dtype), copy=False)


def _from_torch(tensor: Any) -> Array:
    """NumPy alone reads no tensor that requires a gradient, and none of bfloat16."""
    torch, tensor = sys.modules["torch"], tensor.detach()
    is_bfloat16 = tensor.dtype == torch.bfloat16
    array: Array = (tensor.view(torch.int16) if is_bfloat16 else tensor).numpy(force=True)
    return array.view(as_dtype("bfloat16")) if is_bfloat16 else array


def refuse_op(given: object) -> None:
    """Forgetting `.result` is a common mistake in graphs, so it gets its own error."""
    if hasattr(given, "op_name"):
        raise InvalidArgumentError(f"expected a value, got the op {given!r}; use its .result")


def typed(given: Any, dtype: DType | None = None) -> Tensor:
    """Convert a value that no op gives a dtype. Lists and numbers take `dtype`, or their own."""
    tensor = as_tensor(given)
    if isinstance(tensor, Literal):
        return tensor.astype(dtype or tensor.natural_dtype)
    return tensor
