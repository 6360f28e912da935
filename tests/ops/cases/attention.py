import numpy as np
from scipy import special

from opwire import ops
from tests.support.case import Case, Sample, bools, f32, f64, inf, nan, signed

Attention, MultiHead = ops.DotProductAttention, ops.MultiHeadDotProductAttention
Scaled = ops.ScaledDotProductAttention

Q, K, V = signed(2, 4, 2), signed(2, 4, 3), signed(2, 5, 3)
PROJECTIONS = WQ, WK, WV, WO = signed(2, 3, 4), signed(2, 3, 4), signed(2, 2, 5), signed(4, 3)
MASK = bools([1, 0, 1], [1, 1, 1])


def attended(q, k, v, scale, mask=True):
    scores = np.einsum("...fk,...fq->...kq", k, q) * scale
    weights = special.softmax(np.where(mask, scores, -np.inf), -2)
    return [np.einsum("...fk,...kq->...fq", v, weights), weights]


def multi_head():
    projected = [np.einsum("hpf,bft->bhpt", w, x) for w, x in [(WQ, Q), (WK, K), (WV, V)]]
    heads, weights = attended(*projected, 3**-0.5, MASK[:, None, :, None])
    return [np.einsum("bhpt,hpo->bot", heads, WO.reshape(2, 2, 3)), weights]


# One query of 0, which weights two keys equally.
TINY = f64([[0]]), f64([[1, 3]]), f64([[10, 20]])

# The same in the usual layout.
USUAL = Q.mT, K.mT, V.mT
TWO_STEPS = f32([1], [3]), f32([10], [20])

CASES = [
    Case(Scaled(*USUAL), want=[attended(Q, K, V, 0.5)[0].mT], atol=1e-15),
    Case(
        Scaled(Q.mT, K[0].T, V.mT, MASK[:, None], scale=-2),
        want=[attended(Q, K[0], V, -2, MASK[..., None])[0].mT],
        atol=1e-15,
    ),
    Case(Scaled(f32([0]), *TWO_STEPS, f64(0, np.log(3))), want=[[[17.5]]]),
    Case(Scaled(f32([1], [1]), *TWO_STEPS, bools([0, 0], [0, 1])), want=[[[nan], [20]]]),
    Case(
        Scaled(f32([1], [1]), *TWO_STEPS, bools([0, 0], [0, 1]), nan_to_zero=True),
        want=[[[0], [20]]],
    ),
    Case(Attention(Q, K, V), want=attended(Q, K, V, 0.5)[:1], atol=1e-15),
    Case(
        Attention(Q, K, V, MASK, scaled=False, with_weights=True),
        want=attended(Q, K, V, 1, MASK[..., None]),
        atol=1e-15,
        nd4j={"iArgs": [0, 1]},
    ),
    Case(Attention(f32([[1e10]]), f32([[1, 1e10]]), f32([[10, 20]]), [[1, 0]]), want=[[[[10]]]]),
    Case(Attention(f64([[1]]), *TINY[1:], [[0, 0]]), want=[[[[15]]]]),
    Case(Attention(f64([[1]]), f64([[]]), f64([[]])), want=[[[[0]]]]),
    Case(ops.DotProductAttentionBp(*TINY, [[[1]]]), want=[[[[5]]], [[[0, 0]]], [[[0.5, 0.5]]]]),
    Case(
        ops.DotProductAttentionBp(*TINY, [[[1]]], [[0, 1]]), want=[[[[0]]], [[[0, 0]]], [[[0, 1]]]]
    ),
    Case(
        MultiHead(Q, K, V, *PROJECTIONS, MASK, with_weights=True),
        want=multi_head(),
        atol=1e-14,
        nd4j={"iArgs": [1, 1]},
    ),
    Case(
        ops.MultiHeadDotProductAttentionBp(*TINY, [[[1]]], [[[1]]], [[[2]]], [[3]], [[[1]]]),
        want=[[[[30]]], [[[0, 0]]], [[[3, 3]]], [[[0]]], [[[0]]], [[[45]]], [[30]]],
    ),
    Case(ops.ShiftScores(f32([3], [6]), f32([1, 2]), f32([3])), want=[[[3], [6]]]),
    Case(
        ops.ShiftScores(f32([inf, 2], [inf, 1]), f32([2**65, 2**64]), f32([2**64, 2**-64])),
        want=[[[0, 2], [-inf, 1]]],
    ),
]

MISTAKES = [
    (Scaled.op_name, [Q.mT, V.mT, V.mT], {}, "keys: expected the shape"),
    (Scaled.op_name, [Q.mT, K.mT, Q.mT], {}, "values: expected the shape"),
    (Scaled.op_name, [*USUAL, MASK.T], {}, "mask: expected a shape that broadcasts"),
    (Scaled.op_name, [*USUAL, MASK.astype("int32")], {}, "mask: expected booleans or floats"),
    ("shift_scores", [Q, K, Q], {}, "keys: expected the shape"),
    (Attention.op_name, [Q[0], K[0], V[0]], {}, "queries: expected a rank of 3 to 4"),
    (Attention.op_name, [Q, V, V], {}, "keys: expected the shape"),
    (Attention.op_name, [Q, K, Q], {}, "values: expected the shape"),
    (Attention.op_name, [Q, K, V, MASK.T], {}, "mask: expected the shape"),
    (MultiHead.op_name, [Q, K, V, WQ, WK, WK, WO], {}, "wv: expected the shape"),
    (MultiHead.op_name, [Q, K, V, WQ, WK, WV, WO.T], {}, "wo: expected the shape"),
]

GRADIENTS = [
    Sample(Scaled(*USUAL, signed(2, 3)), order=1),
    ops.ShiftScores(signed(2, 3, 2), K, Q),
    Attention(Q, K, V, MASK, with_weights=True),
    Sample(ops.DotProductAttentionBp(Q, K, V, signed(2, 5, 2)), order=1),
    Sample(MultiHead(K, K, V, *PROJECTIONS, MASK), order=1),
    Sample(ops.MultiHeadDotProductAttentionBp(Q, K, V, *PROJECTIONS, signed(2, 3, 2)), order=1),
]
