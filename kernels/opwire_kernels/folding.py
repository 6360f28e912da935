"""A fold combines the rows of a matrix that share an id. Every segment and scatter op is one.

Those ops are written once, over `portable.fold.folded`. A backend tunes them all by supplying its
own `Folder`.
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
        """How rows combine with each other, before their total is applied to the start."""
        return _AMONG_ROWS.get(self, self)

    @property
    def ufunc(self) -> str:
        """The operation's name in NumPy and CuPy."""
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
    """The arguments of a fold. Its result has the dtype of `rows`, and a row for each segment."""

    operation: Operation
    rows: Array
    """A matrix. Floats are combined in float64, and only floats are divided."""
    ids: Array
    """Each row's segment. A negative id drops the row. Only for ASSIGN are they checked int64."""
    segments: int
    start: Array | None = None
    """Initial values, to which rows are applied. If None, an empty segment gives the identity."""
    power: float = 0
    """Each total is divided by its number of rows to this power."""

    @property
    def identity(self) -> int | float:
        """A sum into a start uses -0.0, since adding 0.0 would change a start of -0.0."""
        dtype = self.rows.dtype
        keeps_sign = self.operation is Operation.ADD and self.start is not None
        return -0.0 if keeps_sign and dtype.kind == "f" else self.operation.identity(dtype)


class Load(NamedTuple):
    """The sizes of a kernel's folds, from which each backend estimates its scratch memory."""

    rows: int
    width: int
    segments: int
    other_bytes: int = 0
    """The scratch memory that the kernel needs besides its folds."""
    multiplies: bool = False
    """Whether rows of floats may multiply each other."""


Folder: TypeAlias = Callable[[Namespace, Fold], Array]
"""Runs a fold. It is never given an empty one, nor signed integers except for ASSIGN."""


@dataclass(frozen=True)
class WithFolder:
    """An `xp` that also carries a backend's `Folder`."""

    xp: Namespace
    folder: Folder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.xp, name)
