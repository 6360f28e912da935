"""Reading an array's bytes as another dtype. `cast` itself is in scalar_ops.py."""

from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("bitcast", moves=True, scratch=1)
def bitcast(xp: Namespace, x: Array, *, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    flat = x.copy().reshape(x.size)  # A view might not be aligned for the wider dtype.
    return (flat.view(xp.uint8) != 0 if dtype.kind == "b" else flat.view(dtype)).reshape(shape)
