"""Fused graphs and reductions on generated kernels. The shim builds all that they need at once."""

import random
from functools import partial

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.cuda import emitter, grid, library
from tests.cuda.nvrtc import UNOPTIMIZED, compile_for
from tests.support.backends import CUDA_KERNELS, client_on, collecting, generating, on_a_gpu
from tests.support.random_graphs import SHAPES, check_random_graph

# With the thresholds below, these are cut into chunks along or across their rows.
LONG = [(2500,), (3, 1100), (601, 5), (40, 2, 37)]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def random_graphs(shape, client, portable):
    rng = random.Random(str(shape))
    for _ in range(2):
        check_random_graph(client, portable, rng, shape)


def agrees(ops_of, shape, client, portable):
    for op in ops_of(normal(*shape), normal(*shape[::-1]).T):
        got, want = (each.execute(op) for each in (client, portable))
        np.testing.assert_allclose(got, want, 2e-5, 2e-5, err_msg=repr(op), strict=True)


def along_each_axis(x, y):
    for axis in {0, x.ndim - 1}:
        yield ops.SoftMax(x, axis=axis)
        yield ops.StandardizeBp(x, y, axis=axis)
        yield ops.Variance(x, axis=axis)
        yield ops.Sum(x.astype(np.float64), axis=axis)


def extremes(client, portable):
    """No reduction's starting value shows in its result, and a NaN always does."""
    for dtype in ("bool", "int8", "uint64", "float64"):
        ends = [False, True] if dtype == "bool" else [-np.inf, np.inf]
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max] if "int" in dtype else ends
        x = np.repeat(np.array(ends, dtype), 9).reshape(2, 9)
        x = np.vstack([x, [0, 1, np.nan, *[2] * 6]]) if dtype == "float64" else x
        pair = (ops.Any, ops.All) if dtype == "bool" else (ops.ReduceMax, ops.ReduceMin)
        for op, reduce in zip(pair, (np.max, np.min), strict=True):
            np.testing.assert_array_equal(client.execute(op(x, axis=1)), reduce(x, 1), strict=True)


def many_axes(client, portable):
    x = normal(*[2] * 9).round()
    got = client.execute(ops.Sum(x, axis=(0, 2, 4, 6, 8)))
    np.testing.assert_array_equal(got, x.sum((0, 2, 4, 6, 8)))


def overflowing_product(client, portable):
    """The generated kernel that reads a product is the one that finds its overflow."""
    graph = opwire.Graph()
    x = graph.placeholder("x", (2, 3), "float32")
    rows = np.float32([[2**127, 2**127, -(2**127)], [1, 2, 3]])
    product = x @ np.ones((3, 2), np.float32)
    assert client.run(product / 2, {x: rows}).tolist() == [[2**126] * 2, [3, 3]]
    sums = x @ np.ones((3, 1), np.float32)
    assert client.run((x - sums).max(1), {x: rows}).tolist() == [0, -3]


def adam(x, y):
    return [ops.AdamUpdater(x, abs(y), y, lr=0.1, beta1=0.9, beta2=0.99, epsilon=1e-8)]


CHECKS = {
    **{f"random graphs in {shape}": partial(random_graphs, shape) for shape in SHAPES + LONG},
    **{f"each axis of {shape}": partial(agrees, along_each_axis, shape) for shape in LONG},
    "Adam": partial(agrees, adam, (3, 7)),
    **{check.__name__: check for check in (extremes, many_axes, overflowing_product)},
}


@pytest.fixture(scope="module")
def lowered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "_SPLIT_FROM", 2000)
        patch.setattr(grid, "_MIN_TERMS", 2)
        patch.setattr(library, "REDUCED_FROM", 1)
        yield


@pytest.fixture(scope="module")
def variants(lowered, portable):
    found = []
    with client_on(collecting(found)) as client:
        for check in CHECKS.values():
            check(client, portable)
    return list(dict.fromkeys(found))


@pytest.fixture(scope="module", params=CUDA_KERNELS)
def fusing(request, lowered):
    on_shim = request.param == "shim"
    backend = generating(request.getfixturevalue("variants")) if on_shim else on_a_gpu()
    with client_on(backend) as client:
        yield client


@pytest.mark.parametrize("name", CHECKS)
def test_generated_kernels_give_the_right_values(fusing, portable, name):
    CHECKS[name](fusing, portable)


@pytest.mark.cuda
def test_nvrtc_compiles_every_reduction_and_kind_of_pass_without_a_warning(variants):
    by_kind = {}
    for program, is_inner in variants:
        kinds = [program.instructions[number][::2] for number in program.reductions]
        kinds.append((max(program.stages), is_inner and {*is_inner[len(program.inputs) :]} == {0}))
        by_kind |= dict.fromkeys(kinds, emitter.Variant(program, is_inner))
    assert {"sum", "compensated_sum", "max", "min"} < {kind for kind, _ in by_kind}
    source = emitter.source([*dict.fromkeys(by_kind.values())])
    assert "warning" not in compile_for("sm_80", source, options=emitter.OPTIONS + UNOPTIMIZED)[2]


@pytest.mark.cuda
def test_a_kernel_with_reductions_keeps_its_values_in_registers(variants):
    softmax = next(v for v in variants if v.is_inner and max(v.program.stages) == 2)
    ptx = compile_for("compute_80", emitter.source([softmax]), options=emitter.OPTIONS)[0].decode()
    assert ".local" not in ptx
