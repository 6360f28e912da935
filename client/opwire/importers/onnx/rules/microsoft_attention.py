"""Rules for onnxruntime's attention ops, which hide a step by adding a number to its score."""

from collections.abc import Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from opwire import ops
from opwire.core.spec import describe
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.onnx.rules.microsoft import matmul_integer_to_float
from opwire.importers.onnx.rules.table import extension
from opwire.importers.shapes import arange, product, reshaped, size_at, sizes
from opwire.ir.rules import check_ndim

_FILTER = -10_000


class _Options(NamedTuple):
    heads: int
    scale: float
    """0 stands for the default."""
    filter_value: float
    is_causal: int


@extension("Attention")
def attention(
    x: Variable,
    weights: Variable,
    bias: Variable | None = None,
    mask: Variable | None = None,
    past: Variable | None = None,
    score_bias: Variable | None = None,
    past_length: Variable | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: list[int] | None = None,
    scale: float = 0,
    mask_filter_value: float = _FILTER,
    unidirectional: int = 0,
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
) -> RuleResult:
    _refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    projected = x @ weights if bias is None else x @ weights + bias
    options = _Options(num_heads, scale, mask_filter_value, unidirectional)
    return _from_projection(projected, qkv_hidden_sizes, mask, past, score_bias, options)


@extension("QAttention")
def quantized_attention(
    x: Variable,
    weights: Variable,
    bias: Variable,
    x_scale: Variable,
    weight_scale: Variable,
    mask: Variable | None = None,
    x_zero: Variable | None = None,
    weight_zero: Variable | None = None,
    past: Variable | None = None,
    *,
    num_heads: int,
    scale: float = 0,
    mask_filter_value: float = _FILTER,
    unidirectional: int = 0,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
) -> RuleResult:
    _refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    projected = matmul_integer_to_float(
        x, weights, x_scale, weight_scale, x_zero, weight_zero, bias
    )
    options = _Options(num_heads, scale, mask_filter_value, unidirectional)
    return _from_projection(projected, None, mask, past, None, options)


@extension("MultiHeadAttention")
def multi_head_attention(
    queries: Variable,
    keys: Variable | None = None,
    values: Variable | None = None,
    bias: Variable | None = None,
    mask: Variable | None = None,
    score_bias: Variable | None = None,
    past_keys: Variable | None = None,
    past_values: Variable | None = None,
    past_length: Variable | None = None,
    cache_indirection: Variable | None = None,
    *,
    num_heads: int,
    scale: float = 0,
    mask_filter_value: float = _FILTER,
    unidirectional: int = 0,
) -> RuleResult:
    """Keys and values of four axes come from a cache, and have their heads and bias already."""
    _refuse(past_sequence_length=past_length is not None)
    if keys is None or values is None:
        raise UnsupportedError("packed keys and values")
    inputs = [queries, keys, values]
    if bias is not None:
        width = size_at(queries, -1)
        parts = ops.SplitV(bias, _lengths(bias, width), axis=0).results
        inputs = [x + part if x.ndim == 3 else x for x, part in zip(inputs, parts, strict=True)]
    heads = [x if x.ndim == 4 else _split_heads(x, num_heads) for x in inputs]
    options = _Options(num_heads, scale, mask_filter_value, unidirectional)
    return _attend(heads, [past_keys, past_values], mask, score_bias, options)


def _lengths(bias: Variable, width: int | Variable) -> list[int]:
    if isinstance(width, Variable) or bias.ndim != 1 or bias.shape[0] is None:
        raise UnsupportedError("a bias, for queries of unknown width")
    return [width, width, bias.shape[0] - 2 * width]


def _refuse(**options: int) -> None:
    for name in filter(options.get, options):
        raise UnsupportedError(name)


def _from_projection(
    projected: Variable,
    widths: list[int] | None,
    mask: Variable | None,
    past: Variable | None,
    score_bias: Variable | None,
    options: _Options,
) -> RuleResult:
    """The past and the present hold the keys and then the values along their first axis."""
    if widths and len(widths) != 3:
        raise UnsupportedError(f"qkv_hidden_sizes has {len(widths)} entries")
    parts = ops.SplitV(projected, widths, axis=-1) if widths else ops.Split(projected, 3, axis=-1)
    heads = [_split_heads(x, options.heads) for x in parts.results]
    pasts = [None, None] if past is None else [past[0], past[1]]
    y, *present = _attend(heads, pasts, mask, score_bias, options)
    return [y, ops.Stack(present)] if not widths or widths[1] == widths[2] else y


def _split_heads(x: Variable, count: int) -> Variable:
    check_ndim("an input", x, 3, 3)
    if count < 1:
        raise UnsupportedError(f"{count} heads")
    batch, steps, width = sizes(x)
    return ops.Permute(reshaped(x, [batch, steps, count, width // count]), [0, 2, 1, 3]).result


def _attend(
    heads: Sequence[Variable],
    pasts: Sequence[Variable | None],
    mask: Variable | None,
    score_bias: Variable | None,
    options: _Options,
) -> list[Variable]:
    """The result, and all the keys and values."""
    queries = heads[0]
    keys, values = (
        x if past is None else ops.Concat([past, x], axis=2).result
        for x, past in zip(heads[1:], pasts, strict=True)
    )
    zero, steps = np.zeros((), queries.dtype), arange(keys.graph, size_at(keys, 2))
    added = None
    if mask is not None:
        filler = np.array(max(options.filter_value, _lowest(queries)), queries.dtype)
        added = ops.Select(_is_shown(mask, steps, queries), zero, filler).result
    if options.is_causal:
        before = 0 if pasts[0] is None else size_at(pasts[0], 2)
        is_future = steps > arange(keys.graph, size_at(queries, 2), 1) + before
        lowest = np.array(_lowest(queries), queries.dtype)
        added = ops.Select(is_future, lowest, zero if added is None else added).result
    if score_bias is not None:
        added = score_bias if added is None else added + score_bias
    y = ops.ScaledDotProductAttention(queries, keys, values, added, scale=options.scale or None)
    joined = ops.Permute(y.result, [0, 2, 1, 3]).result
    return [reshaped(joined, [*sizes(joined)[:2], product(sizes(joined)[2:])]), keys, values]


def _lowest(x: Variable) -> float:
    return float(ml_dtypes.finfo(x.dtype).min)  # type: ignore[no-untyped-call]


def _is_shown(mask: Variable, steps: Variable, queries: Variable) -> Variable:
    """A vector has each sentence's end, and then perhaps each one's start."""
    if mask.ndim in (2, 3):
        return (mask[:, None, None] if mask.ndim == 2 else mask[:, None]) > 0
    if mask.ndim != 1:
        raise UnsupportedError(f"a mask of {describe(mask)}")
    bounds = reshaped(mask, [-1, size_at(queries, 0), 1, 1, 1])
    starts = bounds[1:2].sum(0)  # Zeros, if there are none.
    return (steps < bounds[0]) & (steps >= starts)
