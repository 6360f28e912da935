"""Dot-product attention, in the usual layout and in ND4J's, where features come before steps."""

import math

from opwire.core.dtypes import is_float
from opwire.core.errors import Naming, mismatch
from opwire.ir import Value, composite, constant
from opwire.ir.params import Anything, Condition, Flag, Floats, Scalar
from opwire.ir.rules import broadcast_shapes, check_broadcasts, check_ndim, match_shape
from opwire.primitives.attention import shift_scores
from opwire.primitives.comparison import where
from opwire.primitives.exponential import sqrt
from opwire.primitives.masking import clear_masked
from opwire.primitives.matmul import matmul
from opwire.primitives.reduction import reduce_any
from opwire.primitives.shape import reshape_as, size_at
from opwire.primitives.softmax import softmax

# For the catalogue's examples.
SEQUENCES = [[[[1], [0]]], [[[1, 0], [0, 1]]], [[[10, 20], [30, 40]]]]
PROJECTIONS = [[[[1, 0]], [[0, 1]]]] * 3 + [[[1], [1]]]


@composite(example={"tensors": [[[1, 0]], [[1, 0], [0, 1]], [[10, 30], [20, 40]]]})
def scaled_dot_product_attention(
    queries: Floats,
    keys: Floats,
    values: Floats,
    mask: Anything | None = None,
    *,
    scale: Scalar | None = None,
    nan_to_zero: Flag = False,
) -> Value:
    """softmax(scale * queries @ keys.mT + mask) @ values, for inputs of [..., steps, features].

    Leading axes broadcast, and the mask broadcasts to [..., steps of the queries, steps of the
    keys]. A bool mask adds 0 where it is true, and minus infinity elsewhere. The scale defaults to
    1 over the root of the number of features. A query with every key masked has weights of NaN,
    and `nan_to_zero` makes such weights 0.
    """
    for name, x in ("queries", queries), ("keys", keys), ("values", values):
        check_ndim(name, x, 2)
    *_, steps, features = match_shape(
        "keys", keys, (*keys.shape[:-1], queries.shape[-1]), "the queries' features"
    )
    match_shape("values", values, (*values.shape[:-2], steps, None), "the keys' steps")
    with Naming("leading axes"):
        leading = broadcast_shapes(queries=queries.shape[:-2], keys=keys.shape[:-2])
        broadcast_shapes(scores=leading, values=values.shape[:-2])
    if mask is not None:
        check_broadcasts("mask", mask.shape, (*leading, queries.shape[-2], steps))
    if scale is None and features is None:
        queries /= sqrt(size_at(keys, -1).astype(keys.dtype))
    if scale is None or (mask is not None and mask.dtype != queries.dtype):
        # So a backend's kernel needs only the form with a scale, and with a mask that is added.
        scale = 1 / math.sqrt(features or 1) if scale is None else scale
        bias = None if mask is None else _additive(mask, queries)
        return scaled_dot_product_attention(
            queries, keys, values, bias, scale=scale, nan_to_zero=nan_to_zero
        )
    scores = matmul(queries, keys, transpose_y=True, alpha=scale)
    weights = softmax(scores if mask is None else scores + mask)
    return (where(weights == weights, weights, 0) if nan_to_zero else weights) @ values


def _additive(mask: Value, like: Value) -> Value:
    if mask.dtype.kind == "b":
        return where(mask, 0, constant(-math.inf, like.dtype))
    if not is_float(mask.dtype):
        raise mismatch("booleans or floats", mask).within("mask")
    return mask.astype(like.dtype)


@composite(name="dot_product_attention", example={"tensors": SEQUENCES})
def attention(
    queries: Floats,
    keys: Floats,
    values: Floats,
    mask: Condition | None = None,
    *,
    scaled: Flag = True,
    with_weights: Flag = False,
) -> list[Value]:
    """For each query, the mean of the values, weighted by a softmax of its products with the keys.

    Inputs are [batch, features, steps] or [batch, heads, features, steps]. The mask is
    [batch, steps of the keys], and an example that is all masked weights its steps equally.
    `scaled` divides the products by the root of the number of features. `with_weights` adds the
    softmax as an output, [..., steps of the keys, steps of the queries].
    """
    check_ndim("queries", queries, 3, 4)
    *leading, _, steps = match_shape("keys", keys, (*queries.shape[:-1], None), "the queries")
    match_shape("values", values, (*leading, None, steps), "the keys")
    if scaled and (features := keys.shape[-2]) is not None:
        queries /= math.sqrt(features)
    elif scaled:
        queries /= sqrt(size_at(keys, -2).astype(keys.dtype))
    if mask is None:
        scores = _scores(keys, queries)
    else:
        keys, values, is_averaged = _cleared(keys, values, mask)
        mask = mask[:, :, None] if keys.ndim == 3 else mask[:, None, :, None]
        filler = where(is_averaged.mT, 0, constant(-math.inf, keys.dtype))
        scores = where(mask, _scores(keys, queries, mask), filler)
    weights = softmax(scores, axis=-2)
    return [values @ weights, weights][: 1 + with_weights]


@composite(name="multi_head_dot_product_attention", example={"tensors": SEQUENCES + PROJECTIONS})
def multi_head_attention(
    queries: Floats,
    keys: Floats,
    values: Floats,
    wq: Floats,
    wk: Floats,
    wv: Floats,
    wo: Floats,
    mask: Condition | None = None,
    *,
    scaled: Flag = True,
    with_weights: Flag = False,
) -> list[Value]:
    """DotProductAttention on each head's projections, with the heads' results projected by wo.

    Inputs are [batch, features, steps]. wq, wk and wv are [heads, projected features, features],
    and wo is [heads times the values' projected features, output features].
    """
    for name, x in ("queries", queries), ("keys", keys), ("values", values):
        check_ndim(name, x, 3, 3)
    whose = "[heads, projected features, features]"
    count, width, _ = match_shape("wq", wq, (None, None, queries.shape[1]), whose)
    match_shape("wk", wk, (count, width, keys.shape[1]), whose)
    count, width, _ = match_shape("wv", wv, (count, None, values.shape[1]), whose)
    rows = None if count is None or width is None else count * width
    match_shape("wo", wo, (rows, None), "a matrix for all the heads' features")
    if mask is not None:
        match_shape("values", values, (keys.shape[0], None, keys.shape[2]), "the keys")
        keys, values, _ = _cleared(keys, values, mask)
    q, k, v = wq @ queries[:, None], wk @ keys[:, None], wv @ values[:, None]
    heads, *weights = attention.outputs(q, k, v, mask, scaled=scaled, with_weights=with_weights)
    # This is never computed. It has the shape of the joined heads, whatever sizes are unknown.
    joined = queries.sum(1, keep_dims=True) + wo.sum(1, keep_dims=True)
    return [matmul(wo, reshape_as(heads, joined), transpose_x=True), *weights]


def _scores(keys: Value, queries: Value, mask: Value | None = None) -> Value:
    return shift_scores(matmul(keys, queries, transpose_x=True), keys, queries, mask)


def _cleared(keys: Value, values: Value, mask: Value) -> tuple[Value, Value, Value]:
    """The keys and values, whose masked steps are made finite, and which steps have any weight.

    A weight of 0 must not meet an infinity or a NaN in a matrix product.
    """
    match_shape("mask", mask, (keys.shape[0], keys.shape[-1]), "the batch and the keys' steps")
    mask = mask[:, None] if keys.ndim == 3 else mask[:, None, None]
    is_averaged = mask == reduce_any(mask, axis=-1, keep_dims=True)
    return clear_masked(keys, mask), clear_masked(values, is_averaged), is_averaged
