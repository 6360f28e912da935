"""A row of the sweep, and the data that rows are written with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opwire import Op


class Pair(NamedTuple):
    op: Op
    plain: Callable[..., Any]
    """The same work as anyone would spell it in NumPy or SciPy, given the op's inputs."""
    is_random: bool = False
    """The two then agree only in their distribution."""

    def run_plain(self) -> tuple[Any, ...]:
        """A view is laid out, as a result that is to be sent must be."""
        result = self.plain(*self.op.inputs)
        outputs = result if isinstance(result, tuple | list) else [result]
        return tuple(np.asarray(output, order="C") for output in outputs)


class Draw:
    """Random tensors, by default of shape (side, side). A side is a multiple of 16."""

    def __init__(self, side: int, dtype: str) -> None:
        self.side, self.size, self.dtype = side, side * side, np.dtype(dtype)
        self.rng = np.random.default_rng(0)

    def floats(self, *shape: int, low: float = -2, high: float = 2) -> Any:
        return self.rng.uniform(low, high, shape or (self.side, self.side)).astype(self.dtype)

    def ints(self, *shape: int, low: int = 0, high: int, dtype: str = "int64") -> Any:
        return self.rng.integers(low, high, shape or (self.side, self.side), dtype)
