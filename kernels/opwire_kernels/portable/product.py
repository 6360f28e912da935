import math

import numpy as np

from opwire_kernels.extended import Number, evaluate
from opwire_kernels.portable import integer_product
from opwire_kernels.portable.linalg import matmul, retry_bytes
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Axes = tuple[list[int], list[int]]
"""Those that stay, and those that are summed over."""


def _scratch(x: Array, y: Array, *, x_axes: Axes, y_axes: Axes) -> int:
    rows, inner = (math.prod(x.shape[axis] for axis in axes) for axes in x_axes)
    columns = math.prod(y.shape[axis] for axis in y_axes[0])
    copies, size = int(8 * (x.size + y.size)), rows * columns
    return copies + integer_product.scratch_bytes(x, y, size, inner) + retry_bytes(x, y, size)


def _flops(x: Array, y: Array, *, x_axes: Axes, y_axes: Axes) -> int:
    return int(2 * x.size * math.prod(y.shape[axis] for axis in y_axes[0]))


@kernel("tensormmul", scratch=_scratch, flops=_flops, splits=True)
def tensormmul(xp: Namespace, x: Array, y: Array, *, x_axes: Axes, y_axes: Axes) -> Array:
    shape = [v.shape[axis] for v, (free, _) in [(x, x_axes), (y, y_axes)] for axis in free]
    left, right = _as_matrix(xp, x, *x_axes), _as_matrix(xp, y, *y_axes[::-1])
    return matmul(xp, left, right, flips=(False, False, False), alpha=1).reshape(tuple(shape))


def _as_matrix(xp: Namespace, x: Array, rows: list[int], columns: list[int]) -> Array:
    shape = tuple([math.prod(x.shape[axis] for axis in axes) for axes in (rows, columns)])
    return xp.transpose(x, (*rows, *columns)).reshape(shape)


@kernel("cross", scratch=64, cost=4)
def cross(xp: Namespace, a: Array, b: Array) -> Array:
    result = xp.empty(np.broadcast_shapes(a.shape, b.shape), a.dtype)
    for i, j, k in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]:
        terms = a[..., j], b[..., k], a[..., k], b[..., j]
        if a.dtype.kind == "f":
            result[..., i] = evaluate(xp, _determinant, *terms)
        else:
            result[..., i] = _determinant(*terms)
    return result


def _determinant(a: Number, d: Number, b: Number, c: Number) -> Number:
    return a * d - b * c
