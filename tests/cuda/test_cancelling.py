"""A launch cannot be taken back, so a GPU is never given much work at once."""

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.cancellation import cancellable
from opwire_kernels.cuda import backend as cuda_backend
from opwire_kernels.portable import matrices
from tests.cuda.stand_in.streams import Stream
from tests.support.backends import client_on, without_a_gpu

pytestmark = pytest.mark.cuda


@pytest.fixture
def client():
    with client_on(without_a_gpu(tuned={})) as client:
        yield client


def test_a_long_graph_waits_for_its_stream_as_it_goes(client, monkeypatch):
    graph, waits = opwire.Graph(), []
    y = x = graph.placeholder("x", (1000,), "float64")
    for _ in range(40):
        y = -y
    wait = Stream.synchronize
    monkeypatch.setattr(Stream, "synchronize", lambda stream: waits.append(wait(stream)))

    def count_waits():
        waits.clear()
        assert client.run([y], {x: np.ones(1000)})[0].tolist() == [1] * 1000
        return len(waits)

    usual = min(count_waits() for _ in range(3))  # Early runs also set things up.
    monkeypatch.setattr(cuda_backend, "_MAX_QUEUED", 4000)
    assert count_waits() == usual + 10


@pytest.mark.parametrize(
    ("side", "build"), [(40_000, lambda x: x @ x), (9000, lambda x: ops.Svd(x, compute_uv=True))]
)
def test_an_op_of_too_many_flops_is_refused_before_any_work(client, side, build):
    graph = opwire.Graph()
    x = ops.BroadcastTo(graph.constant("one", np.float32(1)), (side, side)).result
    result = build(x)
    with pytest.raises(opwire.TooLargeError, match=r"(matmul|svd).*OPWIRE_MAX_GPU_FLOPS"):
        client.run(list(getattr(result, "results", [result])))


def test_a_batch_that_cupy_would_loop_over_goes_in_parts(monkeypatch):
    for name, value in (
        ("_BATCHED_SOLVE_SIDE", 2),
        ("_BATCHED_SVD_SIDE", 2),
        ("_MATRICES_PER_CALL", 4),
    ):
        monkeypatch.setattr(matrices, name, value)
    xp, rng = without_a_gpu().xp, np.random.default_rng(0)
    a, b = rng.normal(size=(2, 5, 3, 3)), rng.normal(size=(5, 3, 2))
    on_gpu, checks = xp.asarray(a), []

    def run(function, *args, **options):
        checks.clear()
        results = cancellable(lambda: checks.append(None), lambda: function(xp, *args, **options))
        assert len(checks) == 3
        return [result.get() for result in results] if type(results) is tuple else results.get()

    q, r = run(matrices.qr, on_gpu, full=False)
    np.testing.assert_allclose(q @ r, a)
    u, s, vt = run(matrices.svd, on_gpu)
    np.testing.assert_allclose(u * s[..., None, :] @ vt, a)
    np.testing.assert_allclose(run(matrices.singular_values, on_gpu), np.linalg.svdvals(a))
    np.testing.assert_allclose(a @ run(matrices.solve, on_gpu, xp.asarray(b)), [b, b])
