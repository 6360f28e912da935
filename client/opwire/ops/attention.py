"""Dot-product attention. As in ND4J, features come before steps: [batch, features, steps]."""

from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np

from opwire import ops
from opwire.declare.expansion import Backward, Expansion, Results
from opwire.declare.fields import ABSENT, AlsoNamed, Flag, Floats, IArg, Maybe, Role
from opwire.declare.op import Op
from opwire.declare.rules import check_ndim, match_shape
from opwire.graph.variable import Variable
from opwire.ops.compare import where

_SEQUENCES = [[[[1], [0]]], [[[1, 0], [0, 1]]], [[[10, 20], [30, 40]]]]
_PROJECTIONS = [[[[1, 0]], [[0, 1]]]] * 3 + [[[1], [1]]]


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
        if self.scaled:
            queries = queries / ops.Sqrt(ops.SizeAt(keys, -2).result.astype(keys.dtype)).result
        scores = ops.Mmul(keys, queries, transpose_x=True).result
        if mask is not None:
            match_shape("mask", mask, (leading[0], steps), "the batch and the keys' steps")
            mask = mask[:, :, None] if scores.ndim == 3 else mask[:, None, :, None]
            scores = where(mask, scores, float(np.finfo(scores.dtype).min))
        weights = ops.SoftMax(scores, axis=-2).result
        return [values @ weights, weights] if self.with_weights else values @ weights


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
