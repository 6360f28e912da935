"""The CPU's generated convolutions and pooling, against the portable kernels.

Inputs are small whole numbers, so both are exact.
"""

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.backend import Backend
from opwire_kernels.cpu.backend import CpuBackend
from opwire_kernels.cpu.gemm import convolution
from opwire_kernels.cpu.gemm.tiles import IS_TUNED
from opwire_kernels.portable import PORTABLE
from opwire_service import embedded
from tests.support.backends import client_on
from tests.support.layouts import scattered
from tests.support.plans import kernels_of, plan_for

pytestmark = pytest.mark.skipif(not IS_TUNED, reason="this CPU runs the portable kernels")


@pytest.fixture(scope="module")
def clients():
    with embedded("cpu") as cpu, client_on(Backend()) as portable:
        yield cpu, portable


@pytest.fixture(autouse=True)
def for_any_size(monkeypatch):
    monkeypatch.setattr(convolution, "MIN_ELEMENTS", 0)


def random_windows(rng):
    """The spatial sizes, a window that fits in them, and the op's args."""
    rank = rng.integers(1, 4)
    window, strides, dilations = rng.choice([1, 1, 2, 3], (3, rank))
    padding = rng.choice([0, 0, 1, 4], (rank, 2)) * rng.integers(2)
    sizes = (window - 1) * dilations + rng.integers(1, [200, 16, 6][rank - 1], rank)
    args = {"strides": strides, "dilations": dilations, "padding": padding.ravel()}
    return sizes.tolist(), window.tolist(), {name: x.tolist() for name, x in args.items()}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_convolutions_of_any_geometry(clients, dtype):
    (cpu, portable), rng = clients, np.random.default_rng(0)
    kinds = [(1, 3, 70), (1, 50, 17), (1, 150, 1), (3, 5, 20), (4, 1, 2), (70, 1, 1), (2, 1, 1)]
    for groups, channels, width in kinds * 6:
        sizes, window, args = random_windows(rng)
        x = scattered(rng, (rng.integers(1, 3), *sizes, groups * channels), dtype)
        weights = scattered(rng, (groups * width, channels, *window), dtype)
        resident, args = cpu.put(weights, "weights"), {**args, "groups": groups}
        biases = [
            [scattered(rng, (groups * n,), dtype)][: rng.integers(2)] for n in (width, channels)
        ]
        y = portable.execute(ops.Convolution(x, weights, *biases[0], **args))
        back = portable.execute(
            ops.ConvolutionTranspose(y, weights, *biases[1], sizes=sizes, **args)
        )
        for _ in ("plain", "packed once", "kept"):
            got = cpu.execute(ops.Convolution(x, resident, *biases[0], **args))
            np.testing.assert_array_equal(got, y, strict=True)
            got = cpu.execute(
                ops.ConvolutionTranspose(y, resident, *biases[1], sizes=sizes, **args)
            )
            np.testing.assert_array_equal(got, back, strict=True)


def test_maxima_of_any_geometry(clients):
    rng = np.random.default_rng(1)
    for dtype in ["float32", "float64"] * 10:
        sizes, window, args = random_windows(rng)
        x = scattered(rng, (2, *sizes, rng.integers(8, 90)), dtype) - 9
        x[rng.random(x.shape) < 0.01] = np.nan
        got, want = [client.execute(ops.WindowMax(x, window, **args)) for client in clients]
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_sum_that_overflows_on_the_way_is_right(clients):
    x = np.tile(np.float32([1, 1, -1]) * 2.0**127, (1, 9, 1))
    got = clients[0].execute(ops.Convolution(x, np.ones((2, 3, 1), "float32")))
    np.testing.assert_array_equal(got, np.full((1, 9, 2), 2.0**127))


def test_a_block_with_its_channels_first_runs_as_its_convolutions_alone(clients, monkeypatch):
    rng, graph = np.random.default_rng(2), opwire.Graph()
    shapes = (2, 16, 9, 9), (16, 16, 3, 3), (16, 1, 3, 3), (16, 1, 1)
    arrays = [scattered(rng, shape, "float32") for shape in shapes]
    x, dense, depthwise, scale = [
        graph.placeholder(f"x{k}", x.shape, x.dtype) for k, x in enumerate(arrays)
    ]

    def layer(x, weights, groups):
        last = ops.Permute(x, [0, 2, 3, 1]).result
        y = ops.Convolution(last, weights, padding_mode="same", groups=groups).result
        return ops.Permute(y, [0, 3, 1, 2]).result

    hidden = ops.RectifiedLinear(layer(x, dense, 1) * scale).result
    y = abs(layer(hidden, depthwise, 16) + x)
    kernels, bind = [], CpuBackend.bind
    monkeypatch.setattr(
        CpuBackend, "bind", lambda _, call: kernels.append(call.kernel) or bind(_, call)
    )
    feeds = dict(zip((x, dense, depthwise, scale), arrays, strict=True))
    np.testing.assert_array_equal(*[client.run(y, feeds) for client in clients], strict=True)
    assert [k for k in kernels if not k.views] == [PORTABLE["convolution"]] * 2


def test_slices_joins_and_padding_keep_the_channels_last(portable):
    image = scattered(np.random.default_rng(3), (2, 5, 4, 6), "float32")
    x = opwire.Graph().placeholder("x", image.shape, image.dtype)
    first = ops.Permute(ops.WindowMax(x, [1, 1]).result, [0, 3, 1, 2]).result
    a, b = ops.Split(first, num_split=2, axis=1).results
    joined = ops.Concat([b, first[:, 1:2, ::-1], a], 1).result[..., 1:]
    margins, rows = [[0, 0], [1, 0], [0, 2], [2, 1]], [0, 0, 6, 3]
    y = ops.Gather(ops.Pad(joined, margins, mode="reflect").result, np.int64(rows), axis=2).result

    want = image.transpose(0, 3, 1, 2)
    want = np.concatenate([want[:, 3:], want[:, 1:2, ::-1], want[:, :3]], 1)[..., 1:]
    want = np.pad(want, margins, "reflect")[:, :, rows]
    np.testing.assert_array_equal(portable.run(y, {x: image}), want, strict=True)
    kernels = kernels_of(plan_for(y, {x: image}))
    assert kernels.index("permute") == len(kernels) - 1
