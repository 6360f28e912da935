"""Products of float matrices by cuBLAS, which reads transposed and strided operands in place.

Half types are multiplied on tensor cores, and give float32.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.checks import all_finite
from opwire_kernels.cuda import checks
from opwire_kernels.cuda.launch import one_thread_each
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.cuda.walk import MAX_AXES, walk_along
from opwire_kernels.layout import merge_axes
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.integer_product import product_shape
from opwire_kernels.portable.matmul import Transposes
from opwire_kernels.table import Array, Namespace

_GENERAL = PORTABLE["matmul"]
_DATA_TYPES = {"float16": "16F", "bfloat16": "16BF", "float32": "32F", "float64": "64F"}
_MAX_SIZE = 2**31 - 1
"""cuBLAS takes its sizes as ints."""
_MIN_ALPHA = 2.0**-16
"""cuBLAS may scale an operand first, and given an alpha of 0 it does not even read them."""

MODULE = Module("matmul.cu", {"addresses": [("int64",)]}, MAX_AXES=MAX_AXES)


def _scratch(x: Array, y: Array, *others: Array, **args: Any) -> int:
    """Half types may be copied, and then widened for the general kernel."""
    general = _GENERAL.scratch_bytes(0, [x, y, *others], args)
    return general if x.dtype.itemsize != 2 else int(2 * general + 6 * (x.size + y.size))


@kernel("matmul", scratch=_scratch, flops=_GENERAL.flops, splits=True)
def matmul(
    xp: Namespace, x: Array, y: Array, *others: Array, transposes: Transposes, alpha: float | None
) -> Array:
    if alpha is not None and _MIN_ALPHA <= abs(alpha) <= 1 and takes(x, y):
        pair = [
            xp.swapaxes(v, -1, -2) if t else v for v, t in zip((x, y), transposes, strict=False)
        ]
        if transposes[2]:
            pair = [xp.swapaxes(v, -1, -2) for v in pair[::-1]]
        result = product(xp, pair[0], pair[1], alpha)
        if others:
            result += others[0]
        if x.dtype == np.float16:  # No sum of its products overflows float32.
            return result
        if x.dtype == result.dtype and (flag := checks.current()):
            flag.expect_when_read(result)
            return result
        if all_finite(xp, result):
            return result
        del result, pair
    if x.dtype.kind not in "iu" and x.itemsize == 2:
        x, y = x.astype(xp.float32), y.astype(xp.float32)
    return _GENERAL.run(xp, x, y, *others, transposes=transposes, alpha=alpha)


def takes(x: Array, y: Array) -> bool:
    """Whether `product` can multiply these."""
    if x.dtype != y.dtype or x.dtype.name not in _DATA_TYPES or not (x.size and y.size):
        return False
    batch = math.prod(np.broadcast_shapes(x.shape[:-2], y.shape[:-2]))
    return bool(max(batch, *x.shape, *y.shape) <= _MAX_SIZE)


def product(xp: Namespace, x: Array, y: Array, alpha: float = 1) -> Array:
    """alpha times `numpy.matmul`'s result, in float32 at least."""
    shape = product_shape(x.shape, y.shape)
    out = xp.empty(shape, x.dtype if x.itemsize > 2 else xp.float32)
    x, y = x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    if x.ndim > 2 and y.size == math.prod(y.shape[-2:]):
        # One large product beats many small ones.
        rows, _ = merge_axes(x.shape[:-1], [(x.shape[:-1], x.strides[:-1])])
        if len(rows) == 1 and rows[0] <= _MAX_SIZE:
            x, y = x.reshape(-1, x.shape[-1]), y.reshape(y.shape[-2:])
    x, y = (v if _matrix(v) else xp.ascontiguousarray(v) for v in (x, y))
    if x.itemsize == 2 and len(_batch(x, y, out)[0]) > 1:  # Half types need one stride a batch.
        x, y = xp.ascontiguousarray(x), xp.ascontiguousarray(y)
        if len(_batch(x, y, out)[0]) > 1:
            x, y = x.astype(xp.float32), y.astype(xp.float32)
    _gemm(xp, x, y, alpha, out)
    return out


class _Matrix(NamedTuple):
    is_transposed: bool
    leading: int
    """The step between rows in elements, or between columns if it is transposed."""


def _matrix(x: Array) -> _Matrix | None:
    """How cuBLAS can read the last two axes, if it can."""
    sizes, steps = x.shape[-2:], [stride // x.itemsize for stride in x.strides[-2:]]
    for outer, inner in (0, 1), (1, 0):
        leading = steps[outer] if sizes[outer] > 1 else sizes[inner]
        is_dense = steps[inner] == 1 or sizes[inner] == 1
        if is_dense and sizes[inner] <= leading <= _MAX_SIZE:
            is_forward = all(
                step >= 0 or n == 1 for n, step in zip(x.shape, x.strides, strict=True)
            )
            return _Matrix(bool(outer), leading) if is_forward else None
    return None


def _batch(x: Array, y: Array, out: Array) -> tuple[list[int], list[tuple[int, ...]]]:
    """The leading axes, merged, and the strides of the operands and the result along them."""
    shape = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    matrix = x.shape[-2] * y.shape[-1] * out.itemsize
    dense = [matrix * math.prod(shape[k + 1 :]) for k in range(len(shape))]
    return merge_axes(shape, [*[(v.shape[:-2], v.strides[:-2]) for v in (x, y)], (shape, dense)])


def _gemm(xp: Namespace, x: Array, y: Array, alpha: float, out: Array) -> None:
    """cuBLAS's matrices are column-major, so it is asked for y.T @ x.T."""
    cublas, runtime = xp.cuda.cublas, xp.cuda.runtime
    (rows, depth), columns, left, right = x.shape[-2:], y.shape[-1], _matrix(y), _matrix(x)
    assert left is not None
    assert right is not None
    forms = [cublas.CUBLAS_OP_T if m.is_transposed else cublas.CUBLAS_OP_N for m in (left, right)]
    scales = np.array([alpha, 0], out.dtype)
    head = xp.cuda.get_cublas_handle(), *forms, columns, rows, depth, scales.ctypes.data
    beta, (sizes, strides) = scales[1:].ctypes.data, _batch(x, y, out)
    count = math.prod(sizes)

    if len(sizes) > 1:
        table = xp.empty((3, count), xp.int64)
        args = x.data.ptr, y.data.ptr, out.data.ptr, walk_along(sizes, strides), table
        MODULE.function(xp, "addresses", table.dtype)(*one_thread_each(count), args)
        of_x, of_y, of_out = (table.data.ptr + 8 * count * k for k in range(3))
        batched = cublas.sgemmBatched if out.itemsize == 4 else cublas.dgemmBatched
        batched(*head, of_y, left.leading, of_x, right.leading, beta, of_out, columns, count)
        return

    def operand(v: Array, leading: int, stride: int) -> tuple[int, ...]:
        data_type = getattr(runtime, f"CUDA_R_{_DATA_TYPES[v.dtype.name]}")
        return v.data.ptr, data_type, leading, *[stride // v.itemsize] * (count > 1)

    (of_x,), (of_y,), (of_out,) = strides
    operands = *operand(y, left.leading, of_y), *operand(x, right.leading, of_x)
    method = (
        getattr(cublas, f"CUBLAS_COMPUTE_{_DATA_TYPES[out.dtype.name]}"),
        cublas.CUBLAS_GEMM_DEFAULT,
    )
    if count > 1:
        result = *operand(out, columns, of_out), count
        cublas.gemmStridedBatchedEx(*head, *operands, beta, *result, *method)
    else:
        cublas.gemmEx(*head, *operands, beta, *operand(out, columns, of_out), *method)
