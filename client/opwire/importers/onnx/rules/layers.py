"""Rules for ONNX's matrix products, pooling and quantization."""

from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32, is_float
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.numerics import einsum, widened, wrapped
from opwire.importers.onnx.protos import dtype_of
from opwire.importers.onnx.rules.table import RULES, rule
from opwire.importers.shapes import arange, normalize_axis, size_at

RULES |= {
    "Det": ops.MatrixDeterminant,
    "Einsum": einsum,
    "MatMul": ops.Mmul,
    "GlobalAveragePool": lambda x: x.mean(spatial_axes(x), keep_dims=True),
    "GlobalMaxPool": lambda x: x.max(spatial_axes(x), keep_dims=True),
}


def per_channel(values: Variable, x: Variable, axis: int = 1) -> Variable:
    """A vector, shaped to broadcast along an axis of x."""
    if not values.ndim:
        return values
    return values[(..., *[None] * (x.ndim - 1 - normalize_axis(axis, x.ndim)))]


@rule("Gemm")
def gemm(
    a: Variable,
    b: Variable,
    c: Variable | None = None,
    *,
    alpha: float,
    beta: float,
    **transposes: Any,
) -> RuleResult:
    """On integers it is exact if alpha and beta are whole, and otherwise truncated at the end."""
    transposed = {"transpose_x": transposes["transA"], "transpose_y": transposes["transB"]}
    if is_float(a.dtype):
        product = ops.Mmul(widened(a), widened(b), alpha=alpha, **transposed).result
        if c is not None and beta:
            product += c if beta == 1 else beta * widened(c)
        return product.astype(a.dtype)
    terms = [(alpha, ops.Mmul(a, b, **transposed).result), *([] if c is None else [(beta, c)])]
    if alpha % 1 or beta % 1:
        first, *rest = (factor * term.astype("float64") for factor, term in terms)
    else:
        first, *rest = (
            term if factor == 1 else term * wrapped(int(factor), a.dtype) for factor, term in terms
        )
    return sum(rest, first).astype(a.dtype)


def spatial_axes(x: Variable) -> list[int]:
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
) -> RuleResult:
    default = np.dtype("uint8") if zero is None else zero.dtype
    dtype = dtype_of(output_dtype) if output_dtype else default
    working = dtype_of(precision) if precision else scale.dtype
    steps = ops.Rint(
        x.astype(working) / _broadcast_parameter(scale, x, **layout).astype(working)
    ).result
    steps = steps.astype(FLOAT32)
    return (steps if zero is None else steps + _broadcast_parameter(zero, x, **layout)).astype(
        dtype
    )


@rule("DequantizeLinear")
def dequantize(
    x: Variable,
    scale: Variable,
    zero: Variable | None = None,
    *,
    output_dtype: int = 0,
    **layout: int,
) -> RuleResult:
    steps = (
        x.astype(FLOAT32)
        if zero is None
        else x.astype(FLOAT32) - _broadcast_parameter(zero, x, **layout)
    )
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    return (steps * _broadcast_parameter(scale, x, **layout)).astype(dtype)


def _broadcast_parameter(
    values: Variable, x: Variable, *, axis: int = 1, block_size: int = 0
) -> Variable:
    """Make a per-tensor, per-axis or per-block scale or zero point broadcast against x."""
    if block_size:
        blocks = arange(x.graph, size_at(x, axis)) // block_size
        return ops.Gather(values, blocks, axis=axis).result
    return values.reshape(()) if values.shape == (1,) else per_channel(values, x, axis)


@rule("MatMulInteger")
def matmul_integer(
    a: Variable, b: Variable, a_zero: Variable | None = None, b_zero: Variable | None = None
) -> Variable:
    if a_zero is not None and a_zero.ndim == 1 < a.ndim:
        a_zero = a_zero[:, None]
    zeros = [np.zeros((), x.dtype) if z is None else z for x, z in [(a, a_zero), (b, b_zero)]]
    return ops.MatmulInteger(a, b, *zeros).result


@rule("QLinearMatMul")
def quantized_matmul(
    a: Variable,
    a_scale: Variable,
    a_zero: Variable,
    b: Variable,
    b_scale: Variable,
    b_zero: Variable,
    y_scale: Variable,
    y_zero: Variable,
) -> RuleResult:
    if a_scale.ndim == 1 < a.ndim:
        a_scale = a_scale[:, None]
    scale = widened(a_scale) * widened(b_scale) / widened(y_scale)
    steps = ops.Rint(matmul_integer(a, b, a_zero, b_zero).astype(FLOAT32) * scale).result
    return (steps + y_zero).astype(y_zero.dtype)
