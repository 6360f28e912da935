"""The CPU's attention kernel, against NumPy and SciPy in float64."""

import numpy as np
import pytest
from scipy import special

from opwire import ops
from opwire_kernels.cpu import attention
from opwire_kernels.cpu.gemm.tiles import IS_TUNED
from opwire_kernels.devices import open_backend
from opwire_service import embedded
from tests.support.layouts import scattered

pytestmark = pytest.mark.skipif(not IS_TUNED, reason="this CPU runs attention by its formula")


def check(queries, keys, values, *mask, scale=0.125, nan_to_zero=False):
    with np.errstate(all="ignore"):
        scores = scale * (queries.astype(float) @ keys.mT) + sum(mask)
        weights = special.softmax(scores, axis=-1)
        want = (np.nan_to_num(weights) if nan_to_zero else weights) @ values
        args = {"scale": scale, "nan_to_zero": nan_to_zero}
        xp = open_backend("cpu").xp
        got = attention.scaled_dot_product_attention(xp, queries, keys, values, *mask, **args)
    assert (got.dtype, got.shape) == (queries.dtype, want.shape)
    atol = 20 * float(np.finfo(got.dtype).eps) * float(abs(values[np.isfinite(values)]).max())
    np.testing.assert_allclose(got, want, 0, atol)
    return got


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_shape_layout_and_mask(dtype):
    rng = np.random.default_rng(0)
    batches = [((), ()), ((2, 3), (2, 3)), ((2, 3), (2, 1)), ((1,), (3,)), ((2, 1, 2), (2,))]
    for _ in range(60):
        queries, keys, features, width = [
            rng.integers(1, rng.choice([3, n])) for n in (150, 300, 70, 150)
        ]
        left, right = batches[rng.integers(len(batches))]
        shapes = [(*left, queries, features), (*right, keys, features), (*right, keys, width)]
        masks = [[], [()], [(keys,)], [(queries, 1)], [(*left, queries, keys)]][rng.integers(5)]
        inputs = [scattered(rng, shape, dtype) for shape in shapes + masks]
        for mask in inputs[3:]:
            mask[mask < 0] = -np.inf
        check(*inputs, nan_to_zero=bool(rng.integers(2)))


@pytest.mark.parametrize("nan_to_zero", [False, True])
@pytest.mark.parametrize("case", ["huge values", "huge terms", "NaN", "infinity", "late keys"])
def test_extremes(case, nan_to_zero):
    queries, keys, values = np.random.default_rng(1).normal(size=(3, 2, 260, 8)).astype("float32")
    mask = np.zeros(260, "float32")
    if case == "huge values":
        values[...] = 3e38
    elif case == "huge terms":
        queries[..., 2:], queries[..., :2], keys[..., :2] = 0, 2.0**65, (2.0**65, -(2.0**65))
    elif case == "late keys":
        mask[:200] = -np.inf
    else:
        queries[0, 3, 0] = float(case)
    check(queries, keys, values, mask, nan_to_zero=nan_to_zero)


def test_joining_the_heads_copies_nothing():
    heads = np.ones((2, 5, 3, 8), "float32").transpose(0, 2, 1, 3)
    assert check(heads, heads, heads).transpose(0, 2, 1, 3).flags.c_contiguous


def test_a_request_needs_no_room_for_the_scores():
    """They would take 36 MB."""
    x = np.random.default_rng(2).normal(size=(3000, 4)).astype("float32")
    with embedded("cpu", max_memory_bytes=8 << 20) as client:
        got = client.execute(ops.ScaledDotProductAttention(x, x, x))
    np.testing.assert_allclose(got[:9], special.softmax(x[:9] @ x.T / 2.0, axis=1) @ x, atol=1e-5)
