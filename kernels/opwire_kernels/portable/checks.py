"""Kernels that pass their first input on, after a check or after other work."""

import numpy as np

from opwire_kernels.checks import all_true
from opwire_kernels.errors import BadMatrixError, BadValueError
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("require", views=True, forwards=True, moves=True)
def require(xp: Namespace, x: Array, holds: Array, *, message: str, of_matrix: bool) -> Array:
    if not all_true(holds):
        index = xp.argmin(holds.reshape(-1), axis=0).item()
        value = xp.broadcast_to(x, holds.shape)[np.unravel_index(index, holds.shape)].item()
        error = BadMatrixError if of_matrix else BadValueError
        raise error(message.format(index=index, value=value))
    return x


@kernel("after", views=True, moves=True)
def after(xp: Namespace, x: Array, *others: Array) -> Array:
    return x
