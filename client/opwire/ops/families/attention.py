"""Dot-product attention. As in ND4J, features come before steps: [batch, features, steps]."""

from functools import partial

from opwire.autodiff.pullback import pullback
from opwire.composites.attention import PROJECTIONS, SEQUENCES, attention, multi_head_attention
from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Condition, Flag, Floats
from opwire.ops.api.declare import declare
from opwire.primitives.attention import shift_scores


@composite(name="dot_product_attention_bp", example={"tensors": [*SEQUENCES, [[[1], [1]]]]})
def attention_bp(
    queries: Floats,
    keys: Floats,
    values: Floats,
    eps: Floats,
    mask: Condition | None = None,
    *,
    scaled: Flag = True,
) -> list[Value]:
    """Gradients of DotProductAttention."""
    inputs = queries, keys, values
    return pullback(attention(*inputs, mask, scaled=scaled), inputs, eps=eps)


@composite(
    name="multi_head_dot_product_attention_bp",
    example={"tensors": [*SEQUENCES, *PROJECTIONS, [[[1]]]]},
)
def multi_head_attention_bp(
    queries: Floats,
    keys: Floats,
    values: Floats,
    wq: Floats,
    wk: Floats,
    wv: Floats,
    wo: Floats,
    eps: Floats,
    mask: Condition | None = None,
    *,
    scaled: Flag = True,
) -> list[Value]:
    """Gradients of MultiHeadDotProductAttention."""
    inputs = queries, keys, values, wq, wk, wv, wo
    return pullback(multi_head_attention(*inputs, mask, scaled=scaled), inputs, eps=eps)


_declare = partial(
    declare,
    differs="The mask is true or false, where ND4J adds 1e9 times (mask - 1) to the scores, which "
    "large scores overcome.",
)
_SCALED = {"scaled": "normalization"}

declare("ShiftScores", shift_scores)
_declare(
    "DotProductAttention",
    attention,
    i_args="scaled with_weights",
    also_named=_SCALED | {"with_weights": "output_weights"},
)
_declare("DotProductAttentionBp", attention_bp, i_args="scaled", also_named=_SCALED)
_declare(
    "MultiHeadDotProductAttention",
    multi_head_attention,
    i_args="scaled with_weights",
    also_named=_SCALED | {"with_weights": "weights"},
)
_declare(
    "MultiHeadDotProductAttentionBp", multi_head_attention_bp, i_args="scaled", also_named=_SCALED
)
