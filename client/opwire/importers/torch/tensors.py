"""PyTorch's tensors and dtypes, in opwire's terms and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from opwire.core.convert import typed
from opwire.core.dtypes import NAMES, DType, as_dtype
from opwire.core.spec import Spec


def dtype_of(dtype: Any) -> DType:
    return as_dtype(str(dtype).removeprefix("torch."))


def spec_of(traced: Any) -> Spec:
    """The spec of a tensor that PyTorch has traced. Its symbolic sizes are unknown."""
    return Spec([n if isinstance(n, int) else None for n in traced.shape], dtype_of(traced.dtype))


def tensors_of(arrays: Any) -> Any:
    if isinstance(arrays, Mapping):
        return {name: tensors_of(array) for name, array in arrays.items()}
    array = np.array(typed(arrays), order="C")
    if NAMES.get(array.dtype) == "bfloat16":  # PyTorch does not know NumPy's.
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
