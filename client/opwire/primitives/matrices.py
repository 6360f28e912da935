"""Shape rules for the ops that treat each matrix in the last two axes by itself."""

import math

from opwire.core.dtypes import real_dtype
from opwire.core.errors import mismatch
from opwire.ir import Spec, Value, spec_of
from opwire.ir.rules import agree, check_ndim

ONE_MATRIX = {"tensors": [[[4, 2], [2, 5]]]}
"""An example for the catalogue. It is positive definite."""


def sides(name: str, x: Value) -> tuple[int | None, int | None, int | None]:
    """How many rows and columns the matrices have, and the lesser of the two."""
    check_ndim(name, x, 2)
    rows, columns = x.shape[-2:]
    return rows, columns, None if rows is None or columns is None else min(rows, columns)


def square_side(name: str, x: Value) -> int | None:
    rows, columns, _ = sides(name, x)
    if not agree([rows], [columns]):
        raise mismatch("square matrices", x).within(name)
    return columns if rows is None else rows


def per_matrix(x: Value, *shape: int | None) -> Spec:
    """The spec of an output that has this shape for each matrix of x."""
    return spec_of((*x.shape[:-2], *shape), x.dtype)


def real_per_matrix(x: Value, *shape: int | None) -> Spec:
    """`per_matrix` for an output that is real even if x is complex."""
    return spec_of((*x.shape[:-2], *shape), real_dtype(x.dtype))


def square_like(x: Value) -> Spec:
    """The spec of an output like x, whose matrices must be square."""
    n = square_side("x", x)
    return per_matrix(x, n, n)


def matrix_count(x: Value) -> int:
    """How many matrices x holds. Some kernels take a fixed time for each, however small it is."""
    return math.prod(filter(None, x.shape[:-2])) if x.size else 0
