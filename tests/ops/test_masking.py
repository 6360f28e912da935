"""What a weight of 0 or a mask hides has no effect, and only a loss itself has to fit the dtype."""

import mpmath
import numpy as np
import pytest

from opwire import ops
from tests.support.case import inf, nan
from tests.support.derivatives import RTOL, derivative

HIDDEN = [inf, -inf, nan, 800, 3e38]
PREDICTIONS, LABELS = np.float32([[[0.2, 0.7], [0.6, 0.1]], [[0, 1], [1, 0]]])
BACKWARD = [
    ops.AbsoluteDifferenceLossBp,
    ops.CosineDistanceLossBp,
    ops.HingeLossBp,
    ops.HuberLossBp,
    ops.LogLossBp,
    ops.LogPoissonLossBp,
    ops.MeanPairwiseSquaredErrorLossBp,
    ops.MeanSquaredErrorLossBp,
    ops.SigmoidCrossEntropyLossBp,
    ops.SoftmaxCrossEntropyLossBp,
]


def forward_of(backward):
    return getattr(ops, backward.__name__.removesuffix("Bp"))


def padded(rows, padding):
    return np.concatenate([rows, np.float32([[each, each] for each in padding])])


@pytest.mark.parametrize("reduce", ["none", "mean_by_weight", "mean_by_nonzero_weight_count"])
@pytest.mark.parametrize("backward", BACKWARD)
def test_examples_with_no_weight_might_as_well_be_absent(engine, backward, reduce):
    weights = np.float32([2, 3, *[0] * 15])
    weights = weights if backward is ops.SoftmaxCrossEntropyLossBp else weights[:, None]
    predictions = padded(PREDICTIONS, [*HIDDEN, *HIDDEN, *[0.5] * 5])
    labels = padded(LABELS, [*HIDDEN, *[1] * 5, *HIDDEN])

    def results(*inputs):
        both = (
            forward_of(backward)(*inputs, loss_reduce=reduce),
            backward(*inputs, loss_reduce=reduce),
        )
        return engine.execute(both[0]), *engine.execute(both[1])

    loss, dp, dw, dl = results(predictions, weights, labels)
    wanted = results(PREDICTIONS, weights[:2], LABELS)
    for got, want in zip([loss, dp, dw[:2], dl], wanted, strict=True):
        if got.shape != want.shape:
            want = np.pad(want, [(0, 15), (0, 0)])
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-7)


def test_a_weight_of_0_still_has_its_own_derivatives(portable):
    point = np.array([[3.0, inf], [0, 0], [1, 1]])

    def by(*places):
        def loss(*inputs):
            return ops.MeanSquaredErrorLoss(*inputs, loss_reduce="sum")

        return derivative(portable, loss, point, [(place, 1) for place in places]).tolist()

    assert by(1) == [4, inf]
    assert by(0, 0) == [0, 0]
    assert by(0, 1)[0] == by(1, 0)[0] == 4


@pytest.mark.parametrize(
    "build",
    [
        ops.SoftMax,
        ops.LogSoftMax,
        lambda x: ops.SparseSoftmaxCrossEntropyLossWithLogits([0, 0], x),
        lambda x: ops.SoftmaxCrossEntropyWithLogitsLoss(x, [[1, 0], [1, 0]]),
        lambda x: ops.CtcLoss([[0], [0]], x[:, None], [1, 1], [1, 1]),
    ],
)
def test_a_row_whose_result_is_unused_has_a_gradient_of_0(engine, build):
    seed = [[1, 0], [0, 0]] if isinstance(build, type) else [1, 0]
    got, want = (
        derivative(engine, build, [np.array([[1.0, 2], row])], [(0, seed)])
        for row in ([-inf, -inf], [0, 0])
    )
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("hidden", HIDDEN)
@pytest.mark.parametrize("has_heads", [False, True])
def test_masked_steps_might_as_well_be_absent(engine, has_heads, hidden):
    random = np.random.default_rng(0)
    queries, keys, values, eps = random.normal(size=(4, 1, 2, 3)).astype(np.float32)
    projections = [*random.uniform(-0.5, 0.5, (3, 2, 1, 2)), np.eye(2)] if has_heads else []
    projections = [each.astype(np.float32) for each in projections]
    backward = ops.MultiHeadDotProductAttentionBp if has_heads else ops.DotProductAttentionBp

    def results(keys, values, *mask):
        inputs = queries, keys, values, *projections
        output = engine.execute(forward_of(backward)(*inputs, *mask))
        return output, *engine.execute(backward(*inputs, eps, *mask))

    longer = [np.insert(each, 1, hidden, axis=-1) for each in (keys, values)]
    for got, want in zip(results(*longer, [[1, 0, 1, 1]]), results(keys, values), strict=True):
        want = want if got.shape == want.shape else np.insert(want, 1, 0, axis=-1)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("dtype", RTOL)
def test_attention_scores_may_overflow(engine, dtype):
    """The queries' scores are huge and tied, all hugely negative, and moderate."""
    big = 2.0 ** (np.finfo(dtype).maxexp - 8)
    queries = np.array([[[big, -big, 1 / big]]], dtype)
    keys, values = np.array([[[[2 * big, 2 * big, big, 4 * big]]], [[[1, 3, 7, 100]]]], dtype)
    mask, e = [[1, 1, 1, 0]], np.e
    got = engine.execute(ops.DotProductAttention(queries, keys, values, mask))
    np.testing.assert_allclose(got, [[[2, 7, (4 * e + 7) / (2 * e + 1)]]], RTOL[dtype])
    unmasked = engine.execute(ops.DotProductAttention(queries[..., :2], keys, values))
    assert unmasked.tolist() == [[[100, 7]]]
    eps = np.array([[[1, 1, 0]]], dtype)
    slopes = engine.execute(ops.DotProductAttentionBp(queries, keys, values, eps, mask))
    assert [each.ravel().tolist() for each in slopes] == [
        [0, 0, 0],
        [-big / 2, big / 2, 0, 0],
        [0.5, 0.5, 1, 0],
    ]


def in_range(top):
    """Losses, and their values by hand. `top` is the largest power of two in the dtype."""
    root, zeros, one_hot = top**0.5, np.zeros(8), np.eye(8)[0]
    square, mean = ops.MeanSquaredErrorLoss, {"loss_reduce": "mean_by_weight"}
    return [
        (square, [2 * root * one_hot, 1, zeros], {}, top / 2),
        (square, [[top / 4], 4 / top, [0]], {"loss_reduce": "none"}, [top / 4]),
        (square, [[4 / top], top, [0]], {"loss_reduce": "sum"}, 16 / top),
        (square, [[3, 5], [top, top], [0, 0]], mean, 17),
        (square, [[0.125, 0.125], [4 / top, 4 / top], [0, 0]], mean, 1 / 64),
        (ops.AbsoluteDifferenceLoss, [top * one_hot, 1, -top * one_hot], {}, top / 4),
        (ops.HuberLoss, [top * one_hot, 1, -top * one_hot], {"delta": 2}, top / 2),
        (ops.HuberLoss, [4 * root * one_hot, 1, zeros], {"delta": 8 * root}, top),
        (ops.HingeLoss, [[-top, -top], 1.5, [1, 1]], {}, 1.5 * top),
        (ops.SigmoidCrossEntropyLoss, [[top, 0], [2, 2], [0, 0]], {}, top),
        (ops.SoftmaxCrossEntropyLoss, [[[top, -top]], 0.25, [[0, 1]]], {}, top / 2),
        (ops.SoftmaxCrossEntropyLoss, [[[top, -top], [0, 0]], 1, [[0, 1], [0, 1]]], {}, top),
        (ops.SoftmaxCrossEntropyWithLogitsLoss, [[top, -top], [0.75, 0.25]], {}, top / 2),
        (ops.SoftmaxCrossEntropyWithLogitsLoss, [[top, -top, top], [1, 0, 0]], {}, np.log(2)),
        (ops.MeanPairwiseSquaredErrorLoss, [[[root, 0, 0, 0]], 1, [[0] * 4]], {}, top),
        (ops.MeanPairwiseSquaredErrorLoss, [[[top, top]], 1, [[-top, -top]]], {}, 0),
        (ops.CosineDistanceLoss, [[top, top, 3], 1, [4, -4, 0]], {}, 1),
        (ops.L2Loss, [[root, root, root]], {}, 1.5 * top),
    ]


@pytest.mark.parametrize("dtype", RTOL)
def test_only_the_loss_has_to_fit(engine, dtype):
    for loss, inputs, args, want in in_range(2.0 ** (np.finfo(dtype).maxexp - 1)):
        got = engine.execute(loss(*[np.array(x, dtype) for x in inputs], **args))
        np.testing.assert_allclose(got, want, RTOL[dtype], err_msg=f"{loss.__name__}{inputs}")


@pytest.mark.parametrize("dtype", RTOL)
def test_only_the_gradient_has_to_fit(engine, dtype):
    x = np.eye(16, dtype=dtype)[0] * np.finfo(dtype).max
    slopes, _, _ = engine.execute(ops.MeanSquaredErrorLossBp(x, 1, -x))
    np.testing.assert_allclose(slopes, x / 4, RTOL[dtype])
    top = x[0]
    logits, labels = np.array([[[top, -top]], [[0, 1]]], dtype)
    slopes, _, by_labels = engine.execute(ops.SoftmaxCrossEntropyLossBp(logits, 0.25, labels))
    np.testing.assert_allclose([slopes, by_labels], [[[0.25, -0.25]], [[0, top / 2]]], RTOL[dtype])


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("dtype", RTOL)
def test_a_poisson_rate_may_overflow(engine, dtype, full):
    top = np.finfo(dtype).max
    log, small = np.log(top), top**-0.75
    rows = [
        (1.5 * log, small, 2),
        (log + 6, 2**-10, top),
        (-top, small, 9),
        (1, small, top),
        (1, 2, 3),
    ]
    inputs = np.array(rows, dtype).T

    def exact(x, weight, count):
        stirling = (count + 0.5) * mpmath.log(count) - count + mpmath.log(2 * mpmath.pi) / 2
        loss = mpmath.exp(x) - count * x + full * stirling
        by_count = full * (mpmath.log(count) + 0.5 / count) - x
        return weight * loss, weight * (mpmath.exp(x) - count), weight * by_count

    want = np.array([exact(*map(mpmath.mpf, row)) for row in inputs.T.tolist()], float).T
    args = {"loss_reduce": "none", "full": full}
    losses = engine.execute(ops.LogPoissonLoss(*inputs, **args))
    by_x, _, by_count = engine.execute(ops.LogPoissonLossBp(*inputs, **args))
    np.testing.assert_allclose([losses, by_x, by_count], want, RTOL[dtype])
    mean = engine.execute(ops.LogPoissonLoss(*inputs, full=full))
    np.testing.assert_allclose(mean, want[0].mean(), RTOL[dtype])


@pytest.mark.parametrize("shape", [(), (300, 1), (300,), (300, 300)])
@pytest.mark.parametrize("is_extreme", [False, True])
def test_large_weighted_sums(engine, shape, is_extreme):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(300, 300)), random.integers(not shape, 3, shape) / 2
    rows = (weights * x * x).sum(1, keepdims=True)
    scale = 2.0**600 if is_extreme else 1.0
    x = np.where(weights == 0, nan, x * scale) if is_extreme else x
    for by_example, want in (True, rows), (False, rows.sum()):
        op = ops.WeightedSum([weights, x, scale], [1, 2, -2], by_example=by_example)
        np.testing.assert_allclose(engine.execute(op), want, rtol=1e-12)


def test_a_weight_of_0_on_an_impossible_target(portable):
    def loss(targets):
        return ops.WeightedCrossEntropyLoss(targets, np.array([-inf]), 0)

    assert derivative(portable, loss, [np.ones(1)], [(0, 1)]) == 0
