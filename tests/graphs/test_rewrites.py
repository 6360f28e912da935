"""Patterns become fewer kernels, and give what their ops give one by one."""

import math
import random

import numpy as np
import pytest
from scipy import special

import opwire
from opwire import ops
from opwire_kernels.backend import Backend
from opwire_kernels.table import Kernel
from opwire_service.compiler import rewrites
from tests.support.backends import client_on
from tests.support.plans import kernels_of, plan_for

pytestmark = pytest.mark.one_process

ATTENTION = "scaled_dot_product_attention"


def attend(xp, q, k, v, mask=0, *, scale, nan_to_zero):
    weights = special.softmax(q @ k.mT * scale + mask, -1)
    return (np.nan_to_num(weights) if nan_to_zero else weights) @ v


BACKEND = Backend(tuned={ATTENTION: Kernel(attend)})


def applied(op):
    return lambda *args, **named: op(*args, **named).result


erf, exp, permute, rsqrt, select, softmax, sqrt, tanh = map(
    applied, [ops.Erf, ops.Exp, ops.Permute, ops.RSqrt, ops.Select, ops.SoftMax, ops.Sqrt, ops.Tanh]
)


def mean(x, axis=-1):
    return x.mean(axis, keep_dims=True)


def layer_norm(x, epsilon=1e-5, second_axis=-1):
    centered = x - mean(x)
    return centered / sqrt(mean(centered**2.0, second_axis) + epsilon)


def spelled_softmax(x, shift):
    powers = exp(x - shift(1, keep_dims=True))
    return powers / powers.sum(1, keep_dims=True)


def heads(x, order=(0, 2, 1, 3)):
    return permute(x.reshape(2, 4, 2, 3), order)


def bert_attention(q, k, v, mask):
    return softmax(heads(q) @ heads(k, [0, 2, 3, 1]) / math.sqrt(3) + mask) @ heads(v)


def torch_attention(q, k, v, mask):
    k = k.reshape(4, 5, 3).mT.reshape(2, 2, 3, 5)
    weights = softmax(mask + (q * 0.75) @ (k * 0.75))
    return select(weights != weights, 0, weights) @ v


def onnx_attention(q, k, v):
    mask = np.where(np.tri(4, 5, -1), 0, -np.inf).astype("float32")
    is_hidden = np.isinf(mask).all(1, keepdims=True)
    return select(is_hidden, 0, softmax(q @ k.mT + mask)) @ v


def with_weights(q, k, v):
    weights = softmax(q @ k.mT)
    return [weights @ v, weights]


def with_two_softmaxes(q, k, v, mask):
    plain, masked = softmax(scores := q @ k), softmax(scores + mask)
    return select(masked != masked, 0, plain) @ v


def with_weights_on_the_right(q, k):
    return ops.Mmul(softmax(scores := q @ k), scores, transpose_y=True, transpose_z=True).result


ROWS, SQUARE, BATCH = (6, 5), (5, 5), (2, 5, 5)
QKV = [(2, 2, 4, 3), (2, 2, 5, 3), (2, 2, 5, 6)]
FUSED = "fused"

# What to build, its inputs' shapes, and the kernels that are left. With None, all of them are.
CASES = {
    "layer norm": (layer_norm, [ROWS], ["normalize"]),
    "layer norm by rsqrt": (
        lambda x: rsqrt(mean(ops.SquaredDifferenceOp(x, mean(x)).result) + 1e-3) * (x - mean(x)),
        [ROWS],
        ["normalize"],
    ),
    "layer norm with no epsilon": (lambda x: layer_norm(x, 0), [ROWS], None),
    "means along other axes": (lambda x: layer_norm(x, second_axis=0), [ROWS], None),
    "softmax": (lambda x: spelled_softmax(x, x.max), [ROWS], ["softmax"]),
    "shifted by the minimum": (lambda x: spelled_softmax(x, x.min), [ROWS], None),
    "gelu": (lambda x: x * (erf(x / math.sqrt(2)) + 1) * 0.5, [ROWS], [FUSED]),
    "gelu, halved last": (lambda x: x * (0.5 * (1 + erf(x * 0.7))), [ROWS], [FUSED]),
    "tanh gelu": (lambda x: 0.5 * x * (1 + tanh(0.8 * (x + 0.044715 * x**3))), [ROWS], [FUSED]),
    "gate of another": (lambda x, y: y * (erf(x / 1.4) + 1) * 0.5, [ROWS, ROWS], None),
    "a large scale": (lambda x, y: (x * 3).T @ y.T, [(5, 6), ROWS], [FUSED, "matmul"]),
    "folded product": (lambda x, y: (x / 2).T @ y.T * 0.3, [(5, 6), ROWS], ["matmul"]),
    "transposed batch": (lambda x, y: (x @ y).mT, [SQUARE, BATCH], ["matmul"]),
    "a negative scale": (lambda x, y: (x * -0.5) @ y, [ROWS, SQUARE], None),
    "scale of zero": (lambda x, y: x @ y * 0, [ROWS, SQUARE], None),
    "scale with more axes": (lambda x, y: x @ y * np.float32([[[0.5]]]), [ROWS, SQUARE], None),
    "flattened product": (
        lambda x, w, b: (x.reshape(10, 5) @ w + b).reshape(BATCH),
        [BATCH, SQUARE, (5,)],
        ["matmul", FUSED],
    ),
    "a bias for each row": (
        lambda x, w, b: (x.reshape(10, 5) @ w + b).reshape(BATCH),
        [BATCH, SQUARE, (10, 1)],
        None,
    ),
    "split": (
        lambda x: [*ops.Split(-x, 2, axis=0).results],
        [ROWS],
        [FUSED, *["strided_slice"] * 2],
    ),
    "bert's attention": (
        bert_attention,
        [(2, 4, 6)] * 3 + [(2, 1, 1, 4)],
        ["reshape", "permute"] * 2 + ["reshape", "permute", ATTENTION],
    ),
    "pytorch's attention": (torch_attention, [*QKV, (2, 1, 4, 5)], [ATTENTION]),
    "hidden rows": (onnx_attention, QKV, [ATTENTION, "constant", FUSED, "reduce_sum", FUSED]),
    "attention by einsum": (lambda q, k, v: softmax((k @ q.mT).mT) @ v, QKV, [ATTENTION]),
    "weights that are fetched": (with_weights, QKV, ["matmul", "softmax", "matmul"]),
    "softmax over the queries": (lambda q, k, v: softmax(q @ k, axis=1) @ v, [BATCH] * 3, None),
    "two softmaxes": (with_two_softmaxes, [BATCH] * 4, None),
    "weights on the right": (with_weights_on_the_right, [BATCH] * 2, None),
    "a mask that adds axes": (lambda x, m: softmax(x @ x + m) @ x, [SQUARE, BATCH], None),
}


def outcome(build, arrays):
    graph = opwire.Graph()
    feeds = {graph.placeholder(f"x{k}", x.shape, x.dtype): x for k, x in enumerate(arrays)}
    targets = build(*feeds)
    targets = targets if isinstance(targets, list) else [targets]
    with client_on(BACKEND) as client:
        return client.run(targets, feeds), kernels_of(plan_for(targets, feeds, BACKEND))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("odd", [7, math.inf, -math.inf, math.nan])
def test_a_pattern_gives_what_its_ops_give(name, odd, monkeypatch):
    build, shapes, kernels = CASES[name]
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    arrays[0].flat[1] = arrays[-1].flat[-5:] = odd
    got, left = outcome(build, arrays)
    monkeypatch.setattr(rewrites, "RULES", [])
    want, every = outcome(build, arrays)
    assert sorted(left) == sorted(kernels or every)
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(mine, theirs, 1e-5, 2e-6, strict=True)


def test_integers_are_not_scaled_in_another_order():
    x = np.int32([[3, 5], [7, 9]])
    (got,), _ = outcome(lambda x: ops.DivOp(x, 2).result @ x.T, [x])
    np.testing.assert_array_equal(got, x // 2 @ x.T)


@pytest.mark.parametrize("seed", range(40))
def test_chains_of_reshapes_and_permutes_keep_their_elements(seed):
    rng, x = random.Random(seed), np.arange(36).reshape(2, 2, 3, 3)
    shapes = [(36,), (4, 3, 3), (2, 2, 3, 3), (1, 4, 1, 9), (6, 6), (6, 1, 6), (2, 6, 3)]
    wanted = [x]

    def build(x):
        values = [x]
        for _ in range(8):
            order = rng.sample(range(values[-1].ndim), values[-1].ndim)
            if rng.random() < 0.3:
                order = [*range(len(order) - 2), -1, -2] if order[1:] else order
            if rng.random() < 0.5:
                values.append(permute(values[-1], order))
                wanted.append(wanted[-1].transpose(order))
            else:
                values.append(values[-1].reshape(shape := rng.choice(shapes)))
                wanted.append(wanted[-1].reshape(shape))
        return values[4::4]

    for got, want in zip(outcome(build, [x])[0], wanted[4::4], strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_long_chain_collapses():
    def build(x):
        for _ in range(300):
            x = x.T.T.reshape(-1).reshape(3, 2)
        return x

    assert outcome(build, [np.ones((2, 3))])[1] == ["reshape"]
