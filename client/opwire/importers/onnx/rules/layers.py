from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32, is_float
from opwire.graph.variable import Variable
from opwire.importers.assembly import Built, UnsupportedError
from opwire.importers.einsum import einsum
from opwire.importers.numerics import widened, wrapped
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import RULES, rule
from opwire.importers.sizes import counting, from_front, size_at

RULES |= {
    "Det": ops.MatrixDeterminant,
    "Einsum": einsum,
    "MatMul": ops.Mmul,
    "GlobalAveragePool": lambda x: x.mean(pixel_axes(x), keep_dims=True),
    "GlobalMaxPool": lambda x: x.max(pixel_axes(x), keep_dims=True),
}


def per_channel(values: Variable, x: Variable, axis: int = 1) -> Variable:
    """A vector, shaped to broadcast along an axis of x."""
    return (
        values[(..., *[None] * (x.ndim - 1 - from_front(axis, x.ndim)))] if values.ndim else values
    )


@rule("Gemm")
def gemm(
    a: Variable, b: Variable, c: Variable | None = None, *, alpha: float, beta: float, **flips: Any
) -> Built:
    """Integers are exact with whole factors. With others they are scaled, and then truncated."""
    flipped = {"transpose_x": flips["transA"], "transpose_y": flips["transB"]}
    if is_float(a.dtype):
        product = ops.Mmul(widened(a), widened(b), alpha=alpha, **flipped).result
        if c is not None and beta:
            product += c if beta == 1 else beta * widened(c)
        return product.astype(a.dtype)
    terms = [(alpha, ops.Mmul(a, b, **flipped).result), *([] if c is None else [(beta, c)])]
    if alpha % 1 or beta % 1:
        first, *rest = (factor * term.astype("float64") for factor, term in terms)
    else:
        first, *rest = (
            term if factor == 1 else term * wrapped(int(factor), a.dtype) for factor, term in terms
        )
    return sum(rest, first).astype(a.dtype)


def pixel_axes(x: Variable) -> list[int]:
    if x.ndim < 3:
        raise UnsupportedError(f"its input has rank {x.ndim}")
    return list(range(2, x.ndim))


@rule("QuantizeLinear")
def quantize(
    x: Variable,
    scale: Variable,
    zero: Variable | None = None,
    *,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
    **layout: int,
) -> Built:
    dtype = (
        dtype_of(output_dtype)
        if output_dtype
        else np.dtype("uint8")
        if zero is None
        else zero.dtype
    )
    working = dtype_of(precision) if precision else scale.dtype
    steps = ops.Rint(x.astype(working) / _spread(scale, x, **layout).astype(working)).result
    steps = steps.astype(FLOAT32)
    return (steps if zero is None else steps + _spread(zero, x, **layout)).astype(dtype)


@rule("DequantizeLinear")
def dequantize(
    x: Variable,
    scale: Variable,
    zero: Variable | None = None,
    *,
    output_dtype: int = 0,
    **layout: int,
) -> Built:
    steps = x.astype(FLOAT32) if zero is None else x.astype(FLOAT32) - _spread(zero, x, **layout)
    return (steps * _spread(scale, x, **layout)).astype(
        dtype_of(output_dtype) if output_dtype else scale.dtype
    )


def _spread(values: Variable, x: Variable, *, axis: int = 1, block_size: int = 0) -> Variable:
    """A scale or zero point for each element of x, from one for all, each slice or each block."""
    if block_size:
        blocks = counting(x.graph, size_at(x, axis)) // block_size
        return ops.Gather(values, blocks, axis=axis).result
    return values.reshape(()) if values.shape == (1,) else per_channel(values, x, axis)


@rule("MatMulInteger")
def matmul_integer(
    a: Variable, b: Variable, a_zero: Variable | None = None, b_zero: Variable | None = None
) -> Built:
    """In float64, which holds these sums exactly, and has BLAS."""
    a, b = a.astype("float64"), b.astype("float64")
    if a_zero is not None:
        a -= a_zero[:, None] if a_zero.ndim == 1 < a.ndim else a_zero
    return (a @ (b if b_zero is None else b - b_zero)).astype("int64").astype("int32")
