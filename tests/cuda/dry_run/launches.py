"""What a GPU would be asked to do: how many launches, of how many blocks, and how many waits."""

import cupy
import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.cuda.backend import CudaBackend
from opwire_kernels.library import Library
from tests.cuda.dry_run import driver, scratch
from tests.support.backends import client_on

CUPY = Library(cupy, "cupyx.scipy.special", "cupyx.scipy.linalg")
MULTIPROCESSORS = 132
"""An H100's."""


@pytest.fixture(scope="module")
def backend():
    return CudaBackend(CUPY, 0)


@pytest.fixture(scope="module")
def launches_of(backend):
    """The launches for a function of tensors with these shapes, or of these arrays."""

    def measure(function, *inputs):
        graph = opwire.Graph()
        inputs = [x if isinstance(x, np.ndarray) else np.empty(x, np.float32) for x in inputs]
        feeds = {graph.placeholder(f"x{k}", x.shape, x.dtype): x for k, x in enumerate(inputs)}
        built = function(*feeds)
        results = list(built if isinstance(built, list) else built.results)
        driver.launches.clear(), driver.events.clear()
        client.run(results, feeds, keep=[f"~{k}" for k in range(len(results))])
        return list(driver.launches)

    with pytest.MonkeyPatch.context() as patch, client_on(backend) as client:
        patch.setattr(backend, "upload", lambda x: backend.memory.run(cupy.empty, x.shape, x.dtype))
        yield measure


def layer_norm(x, gain, bias):
    centered = x - x.mean(-1, keep_dims=True)
    return [centered / ((centered**2).mean(-1, keep_dims=True) + 1e-5) ** 0.5 * gain + bias]


def adam(weights, g, mean, square):
    mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
    return [weights - 0.01 * mean / (square**0.5 + 1e-8), mean, square]


MATRIX, ROW = (4096, 1024), (1024,)
SHORT = {
    "plain layer norm": (1, layer_norm, MATRIX, ROW, ROW),
    "LayerNorm": (1, ops.LayerNorm, MATRIX, ROW, ROW),
    "StandardizeBp": (1, lambda x, g: ops.StandardizeBp(x, g, axis=1), MATRIX, MATRIX),
    "plain Adam": (1, adam, *[MATRIX] * 4),
    "AdamUpdater": (2, lambda *x: ops.AdamUpdater(*x, 0.01, 0.9, 0.999, 1e-8), *[MATRIX] * 3),
    "IgammaDerivative": (2, ops.IgammaDerivative, ROW, ROW),
    "ZetaDerivative": (2, ops.ZetaDerivative, ROW, ROW),
    "WindowMax": (2, lambda x: ops.WindowMax(x, (7, 7)), (8, 56, 56, 64)),
    "BetaIncDerivative": (
        2,
        lambda *x: ops.BetaIncDerivative(*x, a_order=1, b_order=1),
        *[ROW] * 3,
    ),
}


@pytest.mark.parametrize("name", SHORT)
def test_a_formula_takes_a_launch_or_two_and_no_wait(launches_of, name):
    count, *work = SHORT[name]
    assert len(launches_of(*work)) == count
    assert not driver.events["reads"]


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((2**26,), 0),
        ((2**22, 4), 0),
        ((4, 2**22), 1),
        ((2**22, 4), 1),
        ((4096, 384), 0),
        ((32, 56, 56, 64), (0, 1, 2)),
        ((32, 64, 56, 56), (0, 2, 3)),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "op", [ops.Sum, ops.ReduceMax, ops.ArgMax, ops.Prod, ops.Norm2, ops.Standardize]
)
def test_a_reduction_fills_the_gpu_on_any_axis(launches_of, op, shape, axis):
    launches = launches_of(lambda x: op(x, axis=axis), shape)
    assert launches[0][1] >= MULTIPROCESSORS
    assert len(launches) <= 14
    assert not driver.events["reads"]


@pytest.mark.parametrize(("shape", "axis"), [((2**18,), 0), ((2**13, 32), 0), ((3, 2**17), 1)])
@pytest.mark.parametrize("op", [ops.Sum, ops.ArgMax, ops.Prod, ops.Variance, ops.StandardizeBp])
def test_the_partial_results_of_long_rows_are_admitted(op, shape, axis):
    backend, x = CudaBackend(CUPY, 0), np.zeros(shape, np.float32)
    backend.attach_thread()
    backend.memory.allocate = cupy.get_default_memory_pool().malloc
    run = scratch.run_of(op(*[x] * (1 + (op is ops.StandardizeBp)), axis=axis), backend)
    with scratch.Meter() as meter:
        run.outputs()
    assert 0 < meter.peak <= run.memory + 2048  # Blocks are rounded up to 512 bytes.


def encoder(ids, kinds, positions, mask, table, square, wide, narrow, row, wide_row):
    """MiniLM's six layers of twelve heads. They share their weights, which saves no launch."""

    def heads(x):
        return ops.Permute(x.reshape(8, 128, 12, 32), (0, 2, 1, 3)).result

    x = sum(
        [ops.Gather(table, each).result for each in (kinds, positions)],
        ops.Gather(table, ids).result,
    )
    (x,), hidden = layer_norm(x, row, row), (1 - mask.astype("float32"))[:, None, None] * -1e9
    for _ in range(6):
        queries, keys, values = (heads(x @ square[k] + row) for k in range(3))
        weights = ops.SoftMax(queries @ keys.mT / 32**0.5 + hidden).result
        mixed = ops.Permute(weights @ values, (0, 2, 1, 3)).result.reshape(8, 128, 384)
        (x,) = layer_norm(mixed @ square[3] + row + x, row, row)
        inner = x @ wide + wide_row
        inner = inner * (ops.Erf(inner / 2**0.5).result + 1) * 0.5
        (x,) = layer_norm(inner @ narrow + row + x, row, row)
    return [x]


def test_an_encoder_takes_at_most_120_launches_and_waits_once_for_its_checks(launches_of):
    tokens = [np.zeros((8, 128), np.int64)] * 4
    weights = (512, 384), (4, 384, 384), (384, 1536), (1536, 384), (384,), (1536,)
    launches = launches_of(encoder, *tokens, *weights)
    assert sum([blocks is None for _, blocks in launches]) == 48
    assert len(launches) <= 120
    assert driver.events["reads"] == 1


def test_a_convolution_takes_a_few_launches_for_each_large_tile(launches_of):
    launches = launches_of(ops.Convolution, (32, 56, 56, 64), (64, 64, 3, 3), (64,))
    tiles = sum([blocks is None for _, blocks in launches])
    assert (tiles, len(launches), driver.events["reads"]) == (4, 1 + 5 * tiles, 1)


def test_the_launches_of_the_ctc_gradient_do_not_grow_with_the_frames(launches_of):
    def count(frames):
        lengths = np.zeros(2, np.int64)
        labels, logits = np.zeros((2, 3), np.int64), (2, frames, 5)
        return len(
            launches_of(
                lambda *x: ops.CtcLossBp(*x, blank_index=4), labels, logits, lengths, lengths
            )
        )

    assert count(10) == count(300)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_core_ops_compile_nothing_once_they_are_warm(backend, launches_of, dtype):
    backend.attach_thread()
    backend.warm_up()
    for shape in (5,), (2**22,), (3000, 700), (64, 3, 500):
        x = np.empty(shape, dtype)
        work = [
            (lambda x: ops.ScalarReverseSubtraction(x, 1), x),
            (lambda x: ops.CumSum(x, axis=0), x),
            (lambda x: ops.CumSumBp(x, x, axis=-1), x),
            (lambda x: ops.PowBp(x, x, x), x),
            (lambda x, y: ops.PowBp(x, y, x), x, x[:1]),
            (lambda x: ops.BetaInc(x, x, x), x),
            (lambda x: ops.Mmul(x, x, transpose_y=True), x),
        ]
        for ids, count in ("int32", 3), ("int64", 300), ("int32", 70_000):
            op = lambda x, ids, count=count: ops.UnsortedSegmentProd(x, ids, count)  # noqa: E731
            work += [(op, x, np.empty(len(x), ids))] * (x.size // len(x) * count < 2**24)
        for each in work:
            launches = launches_of(*each)
            assert not driver.events["compilations"], launches
