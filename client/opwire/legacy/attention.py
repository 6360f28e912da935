# mypy: ignore-errors
# ruff: noqa
"""Dot-product attention. As in ND4J, features come before steps: [batch, features, steps]."""

import math
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Backward, Expansion, Results
from opwire.legacy._fields import ABSENT, AlsoNamed, Flag, Floats, IArg, Maybe, Role
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_ndim, check_broadcasts, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.weights import clear_masked

_SEQUENCES = [[[[1], [0]]], [[[1, 0], [0, 1]]], [[[10, 20], [30, 40]]]]
_PROJECTIONS = [[[[1, 0]], [[0, 1]]]] * 3 + [[[1], [1]]]


class ShiftScores(Op, name="shift_scores"):
    """Attention's scores, which are the transposed keys times the queries, made safe for a softmax.

    Where a query's largest score has overflowed, its scores are worked out again, less that
    largest one. Steps that the mask hides do not count. Only the scores have a gradient.
    """

    scores: Floats
    keys: Floats
    queries: Floats
    mask: Annotated[Maybe, Role.CONDITION] = ABSENT

    example = {"tensors": [[["Infinity"], ["Infinity"]], [[2e200, 2e200]], [[1e200]]]}

    def infer(self) -> Spec:
        check_ndim("scores", self.scores, 2)
        *leading, steps, count = self.scores.shape
        *_, features, _ = match_shape("keys", self.keys, (*leading, None, steps), "the scores")
        match_shape("queries", self.queries, (*leading, features, count), "the scores and keys")
        if self.mask is not None:
            check_broadcasts("mask", self.mask.shape, (*leading, steps, 1))
        return spec_of(self.scores.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [g, 0, 0, 0]


class Attention(Op):
    queries: Floats
    keys: Floats
    values: Floats
    _: KW_ONLY
    scaled: Annotated[IArg[Flag], AlsoNamed("normalization")] = True

    differs = (
        "The mask is true or false, where ND4J adds 1e9 times (mask - 1) to the scores, which "
        "large scores overcome."
    )


class DotProductAttention(Attention, Expansion, name="dot_product_attention"):
    """For each query, the mean of the values, weighted by a softmax of its products with the keys.

    Inputs are [batch, features, steps] or [batch, heads, features, steps]. The mask is
    [batch, steps of the keys], and an example that is all masked weights its steps equally.
    `scaled` divides the products by the root of the number of features. `with_weights` adds the
    softmax as an output, [..., steps of the keys, steps of the queries].
    """

    mask: Annotated[Maybe, Role.CONDITION] = ABSENT
    _: KW_ONLY
    with_weights: Annotated[IArg[Flag], AlsoNamed("output_weights")] = False

    example = {"tensors": _SEQUENCES}

    def expand(
        self, queries: Variable, keys: Variable, values: Variable, mask: Variable | None
    ) -> Results:
        check_ndim("queries", queries, 3, 4)
        *leading, _, steps = match_shape("keys", keys, (*queries.shape[:-1], None), "the queries")
        match_shape("values", values, (*leading, None, steps), "the keys")
        if self.scaled and (features := keys.shape[-2]) is not None:
            queries = queries / math.sqrt(features)
        elif self.scaled:
            queries = queries / ops.Sqrt(ops.SizeAt(keys, -2).result.astype(keys.dtype)).result
        if mask is None:
            scores = _scores(keys, queries)
        else:
            keys, values, is_averaged = _cleared(keys, values, mask)
            mask = mask[:, :, None] if keys.ndim == 3 else mask[:, None, :, None]
            filler = where(is_averaged.mT, 0, np.array(-np.inf, keys.dtype))
            scores = where(mask, _scores(keys, queries, mask), filler)
        weights = ops.SoftMax(scores, axis=-2).result
        return [values @ weights, weights] if self.with_weights else values @ weights


def _scores(keys: Variable, queries: Variable, mask: Variable | None = None) -> Variable:
    products = ops.Mmul(keys, queries, transpose_x=True).result
    return ShiftScores(products, keys, queries, mask).result


def _cleared(keys: Variable, values: Variable, mask: Variable) -> tuple[Variable, ...]:
    """The keys and values, whose masked steps are made finite, and which steps have any weight.

    A weight of 0 must not meet an infinity or a NaN in a matrix product.
    """
    match_shape("mask", mask, (keys.shape[0], keys.shape[-1]), "the batch and the keys' steps")
    mask = (mask[:, None] if keys.ndim == 3 else mask[:, None, None]).astype(bool)
    is_averaged = mask == ops.Any(mask, axis=-1, keep_dims=True).result
    return clear_masked(keys, mask), clear_masked(values, is_averaged), is_averaged


class DotProductAttentionBp(Attention, Backward, name="dot_product_attention_bp"):
    """Gradients of DotProductAttention."""

    eps: Floats
    mask: Annotated[Maybe, Role.CONDITION] = ABSENT

    forward = DotProductAttention
    example = {"tensors": [*_SEQUENCES, [[[1], [1]]]]}


class Projected(Attention):
    wq: Floats
    wk: Floats
    wv: Floats
    wo: Floats


class MultiHeadDotProductAttention(Projected, Expansion, name="multi_head_dot_product_attention"):
    """DotProductAttention on each head's projections, with the heads' results projected by wo.

    Inputs are [batch, features, steps]. wq, wk and wv are [heads, projected features, features],
    and wo is [heads times the values' projected features, output features].
    """

    mask: Annotated[Maybe, Role.CONDITION] = ABSENT
    _: KW_ONLY
    with_weights: Annotated[IArg[Flag], AlsoNamed("weights")] = False

    example = {"tensors": [*_SEQUENCES, *_PROJECTIONS]}

    def expand(self, *inputs: Variable) -> Results:
        queries, keys, values, wq, wk, wv, wo, mask = inputs
        self._check_shapes()
        if mask is not None:
            match_shape("values", values, (keys.shape[0], None, keys.shape[2]), "the keys")
            keys, values, _ = _cleared(keys, values, mask)
        q, k, v = wq @ queries[:, None], wk @ keys[:, None], wv @ values[:, None]
        heads, *weights = DotProductAttention(q, k, v, mask, **self.args).results
        # This is never computed. It has the shape of the joined heads, whatever sizes are unknown.
        joined = queries.sum(1, keep_dims=True) + wo.sum(1, keep_dims=True)
        output = ops.Mmul(wo, ops.Reshapeas(heads, joined).result, transpose_x=True).result
        return [output, *weights]

    def _check_shapes(self) -> None:
        for name in ("queries", "keys", "values"):
            check_ndim(name, getattr(self, name), 3, 3)
        whose = "[heads, projected features, features]"
        heads, width, _ = match_shape("wq", self.wq, (None, None, self.queries.shape[1]), whose)
        match_shape("wk", self.wk, (heads, width, self.keys.shape[1]), whose)
        heads, width, _ = match_shape("wv", self.wv, (heads, None, self.values.shape[1]), whose)
        rows = None if heads is None or width is None else heads * width
        match_shape("wo", self.wo, (rows, None), "a matrix for all the heads' features")


class MultiHeadDotProductAttentionBp(
    Projected, Backward, name="multi_head_dot_product_attention_bp"
):
    """Gradients of MultiHeadDotProductAttention."""

    eps: Floats
    mask: Annotated[Maybe, Role.CONDITION] = ABSENT

    forward = MultiHeadDotProductAttention
    example = {"tensors": [*_SEQUENCES, *_PROJECTIONS, [[[1]]]]}
