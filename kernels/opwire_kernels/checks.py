"""Checks on values that nearly always pass, for which a GPU need not stop.

Reading a result makes the host wait for the GPU. So a GPU's run first assumes that each check
passes, and notes any failure in a flag. If that flag is set at the end, the run is repeated with
each check made at once. A kernel that goes on after a failed check must stay within its arrays.
"""

from contextvars import ContextVar
from typing import Any

import numpy as np

from opwire_kernels.table import Array, Namespace

deferring: ContextVar[Any] = ContextVar("deferring", default=None)
"""The `Flag` of cuda/checks.py, while a run is assuming that its checks pass."""


def is_deferred(x: Array) -> bool:
    """Whether a check on this array is assumed to pass."""
    return deferring.get() is not None and not isinstance(x, np.ndarray | np.generic)


def all_true(holds: Array) -> bool:
    if not is_deferred(holds):
        return bool(holds.all())
    deferring.get().expect(holds)
    return True


def all_finite(xp: Namespace, x: Array) -> bool:
    """For an array of float32 or float64."""
    if not is_deferred(x):
        return bool(xp.isfinite(x).all())
    deferring.get().expect(x)
    return True


def any_true(mask: Array) -> bool:
    """Whether to take a longer route that suits any values. A GPU takes it rather than wait."""
    return is_deferred(mask) or bool(mask.any())
