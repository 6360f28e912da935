"""Combining rows that share an id, which is the work behind every segment and scatter op.

Those ops are written once, over `portable.fold.folded`. A backend tunes them all by bringing its
own way to fold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opwire_kernels.table import Array, Namespace


class Operation(IntEnum):
    ADD = 0
    MULTIPLY = 1
    MAXIMUM = 2
    MINIMUM = 3
    # The rest only apply rows to a start.
    SUBTRACT = 4
    DIVIDE = 5
    ASSIGN = 6

    @property
    def among_rows(self) -> "Operation":
        """How rows combine with each other, if that comes before they meet the start."""
        return _AMONG_ROWS.get(self, self)

    @property
    def ufunc(self) -> str:
        """Its name in NumPy and CuPy."""
        return self.name.lower()

    def identity(self, dtype: np.dtype[Any]) -> int | float:
        """The right operand that changes nothing."""
        if self is Operation.MAXIMUM:
            return -np.inf if dtype.kind == "f" else int(np.iinfo(dtype).min)
        if self is Operation.MINIMUM:
            return np.inf if dtype.kind == "f" else int(np.iinfo(dtype).max)
        return int(self.among_rows is Operation.MULTIPLY)


OPERATIONS = {operation.ufunc: operation for operation in Operation}
_AMONG_ROWS = {Operation.SUBTRACT: Operation.ADD, Operation.DIVIDE: Operation.MULTIPLY}


class Fold(NamedTuple):
    """It gives a matrix in the dtype of `rows`, with a row for each segment."""

    operation: Operation
    rows: Array
    """A matrix. Floats are combined in float64, and only floats are divided."""
    ids: Array
    """One for each row, which a negative one drops. Only ASSIGN's come checked, and as int64."""
    segments: int
    start: Array | None = None
    """A matrix to which the rows are applied. Without it, an empty segment gives the identity."""
    power: float = 0
    """Each total is divided by its number of rows to this power."""

    @property
    def identity(self) -> int | float:
        """Adding 0.0 would change a start of -0.0."""
        dtype = self.rows.dtype
        keeps_sign = self.operation is Operation.ADD and self.start is not None
        return -0.0 if keeps_sign and dtype.kind == "f" else self.operation.identity(dtype)


class Load(NamedTuple):
    """The sizes of a kernel's folds, from which each backend judges its scratch."""

    rows: int
    width: int
    segments: int
    other_bytes: int = 0
    """What the kernel takes besides."""
    multiplies: bool = False
    """Whether rows of floats may multiply each other."""


Folder: TypeAlias = Callable[[Namespace, Fold], Array]
"""It gets no empty fold, and no signed integers unless it is to assign them."""


@dataclass(frozen=True)
class WithFolder:
    """An `xp` that brings a backend's way to fold."""

    xp: Namespace
    folder: Folder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.xp, name)
