"""Dot-product attention. As in ND4J, features come before steps: [batch, features, steps]."""

from functools import partial

from opwire.composites.attention import PROJECTIONS, SEQUENCES, attention, multi_head_attention
from opwire.ops.api import declare, gradient_op

attention_bp = gradient_op(
    attention,
    "queries keys values eps",
    "Gradients of DotProductAttention.",
    omit="with_weights",
    example={"tensors": [*SEQUENCES, [[[1], [1]]]]},
)

multi_head_attention_bp = gradient_op(
    multi_head_attention,
    "queries keys values wq wk wv wo eps",
    "Gradients of MultiHeadDotProductAttention.",
    omit="with_weights",
    example={"tensors": [*SEQUENCES, *PROJECTIONS, [[[1]]]]},
)

_declare = partial(
    declare,
    differs="The mask is true or false, where ND4J adds 1e9 times (mask - 1) to the scores, which "
    "large scores overcome.",
)
_SCALED = {"scaled": "normalization"}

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
