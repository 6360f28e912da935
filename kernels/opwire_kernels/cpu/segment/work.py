"""A fold, in the form that the kernels are compiled for."""

from typing import Any, NamedTuple, Self

import numpy as np

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.views import readable
from opwire_kernels.folding import Fold
from opwire_kernels.table import Array


class Work(NamedTuple):
    """The arrays are flat. `start` and `divisors` are empty if the fold has none."""

    values: Array
    width: int
    identity: Any
    """In the dtype in which totals accumulate: float64 or uint64."""
    among_rows: int
    with_start: int
    start: Array
    divisors: Array
    """One for each segment."""

    @classmethod
    def of(cls, fold: Fold, ids: Array, bounds: Array | None) -> Self:
        """`bounds` are those of the runs of equal ids, if they are sorted."""
        operation, rows, _, segments, start, power = fold
        identity = float(fold.identity) if rows.dtype.kind == "f" else np.uint64(fold.identity)
        sizes = np.zeros(segments if power else 0)
        if power:
            if bounds is None:
                _count(ids, sizes)
            else:
                np.subtract(bounds[1:], bounds[:-1], out=sizes)
            np.maximum(sizes, 1, out=sizes)
            sizes **= power
        start = readable(rows[:0] if start is None else start)
        operations = int(operation.among_rows), int(operation)
        return cls(readable(rows), rows.shape[1], identity, *operations, start, sizes)


@compiled
def _count(ids: Array, sizes: Array) -> None:
    for row in range(len(ids)):
        if 0 <= ids[row] < len(sizes):
            sizes[np.uintp(ids[row])] += 1
