"""Matrix products by cuBLAS: on any strides, and in half types."""

import ml_dtypes
import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.cuda.matmul import product
from tests.cuda.test_backend import on_a_worker
from tests.support.backends import client_on, without_a_gpu

HALVES = [np.float16, ml_dtypes.bfloat16]


def small_integers(rng, shape, dtype):
    return rng.integers(-3, 4, shape).astype(dtype)


def heads(x):
    return x.transpose(0, 2, 1, 3)


# The operands' shapes, and a function that makes views of them.
LAYOUTS = [
    ((3, 4), (5, 4), lambda x, y: (x, y.T)),
    ((4, 6), (4, 9), lambda x, y: (x[:, 1:4].T, y[:, 2:])),
    ((3, 8), (4, 2), lambda x, y: (x[::-1, ::2], y)),
    ((8,), (4,), lambda x, y: (x[::2], y)),
    ((4,), (2, 4, 3), lambda x, y: (x, y)),
    ((2, 3, 4), (4,), lambda x, y: (x, y)),
    ((2, 5, 4), (1, 4, 3), lambda x, y: (x[:, 1:], y)),
    ((3, 2, 4), (2, 4, 1), lambda x, y: (x.transpose(1, 0, 2), y[::-1])),
    ((2, 5, 3, 4), (2, 6, 3, 4), lambda x, y: (heads(x), heads(y).swapaxes(2, 3))),
    ((2, 1, 5, 4), (3, 4, 2), lambda x, y: (x, y)),
]


@pytest.mark.parametrize("dtype", [*HALVES, np.float32, np.float64])
def test_any_layout_gives_numpys_product(backend, dtype):
    def work():
        rng = np.random.default_rng(0)
        for *shapes, views in LAYOUTS:
            pair = [small_integers(rng, shape, dtype) for shape in shapes]
            got = product(backend.xp, *views(*map(backend.upload, pair)), alpha=0.5)
            want = np.matmul(*views(*[x.astype(got.dtype) for x in pair])) / 2
            np.testing.assert_array_equal(backend.download(got), want, str(shapes), strict=True)

    on_a_worker(backend, work)


@pytest.mark.parametrize("dtype", HALVES)
def test_half_types_are_summed_in_float32(cuda, dtype):
    x = np.ones((2, 1, 4100), dtype)
    x[..., 0], x[..., -1] = 4096, -4096
    assert (
        cuda.execute(ops.Mmul(x, np.ones((2, 4100, 1), dtype), alpha=2**-12)).tolist()
        == [[[float(dtype(4098 / 4096))]]] * 2
    )


def test_a_sum_of_bfloat16_may_overflow_on_its_way(cuda):
    x = np.array([[2.0**127, 2.0**127, -(2.0**127)]], ml_dtypes.bfloat16)
    assert cuda.execute(ops.Mmul(x, np.ones((3, 1), x.dtype))).tolist() == [[2.0**127]]


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", HALVES)
def test_cublas_is_given_half_types_as_they_are(dtype):
    backend, graph = without_a_gpu(), opwire.Graph()
    x = graph.placeholder("x", (3, 4, 4), dtype)
    with client_on(backend) as client:
        got = client.run((x @ x) @ x[0], {x: np.ones((3, 4, 4), dtype)})
    np.testing.assert_array_equal(got, np.full((3, 4, 4), 16, dtype), strict=True)
    assert backend.xp.cublas.calls == [(dtype, 3), (dtype, 1)]
