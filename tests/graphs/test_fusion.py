"""Neighboring ops run as one generated kernel, and give what the portable kernels give."""

import math
import random

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.cpu.backend import CpuBackend
from opwire_kernels.cpu.codegen import jit, target
from tests.support.backends import client_on
from tests.support.plans import kernels_of, plan_for
from tests.support.random_graphs import SHAPES, check_random_graph

pytestmark = [
    pytest.mark.one_process,
    pytest.mark.skipif(not target.IS_SUPPORTED, reason="this CPU fuses nothing"),
]


@pytest.fixture(scope="module")
def cpu():
    with client_on(CpuBackend()) as client:
        yield client


def fed(*arrays):
    graph = opwire.Graph()
    return {graph.placeholder(f"x{k}", x.shape, x.dtype): x for k, x in enumerate(arrays)}


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_in_odd_shapes(as_if_large, portable, seed):
    rng = random.Random(seed)
    for shape in SHAPES:
        check_random_graph(as_if_large, portable, rng, shape)


@pytest.mark.parametrize("shape", [(70_001,), (601, 601), (9001, 5), (3, 70, 131)], ids=str)
def test_random_graphs_that_are_large(cpu, portable, shape):
    rng = random.Random(str(shape))
    for _ in range(3):
        check_random_graph(cpu, portable, rng, shape)


def layer_norm(x, y):
    centered = x + y - (x + y).mean(-1, keep_dims=True)
    return [centered * ((centered**2).mean(-1)[:, None] + 1e-5) ** -0.5 * y[0]]


def adam(x, y):
    mean, square = 0.9 * x + 0.1 * y, 0.99 * abs(x) + 0.01 * y * y
    return [mean, square, x - 0.01 * mean / (square**0.5 + 1e-8)]


def shared_terms(x, y):
    shared = ops.Exp(x * y).result
    return [shared + x, shared - y]


FORMULAS = {
    "a layer norm": layer_norm,
    "an Adam step": adam,
    "results that share terms": shared_terms,
    "a stencil": lambda x, y: [x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] - 3 * y[:-2, 1:-1]],
    "distances": lambda x, y: [((x[:, None] - y[:9]) ** 2).sum(-1) ** 0.5],
    "a masked softmax": lambda x, y: [ops.SoftMax(ops.Select(y > 0, x * 0.1, -1e9).result).result],
    "a mean of columns": lambda x, y: [(x * y).mean(0) + 1, x * y],
    "LayerNorm": lambda x, y: [ops.LayerNorm(x + y, y[0], y[1]).result],
    "its gradient": lambda x, y: [ops.StandardizeBp(x + 9, x * y, axis=1, epsilon=0.1).result + y],
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_one_kernel(cpu, portable, name):
    feeds = fed(normal(300, 200), normal(200, 300).T.copy())
    results = FORMULAS[name](*feeds)
    kernels = kernels_of(plan_for(results, feeds, CpuBackend()))
    assert [kernel for kernel in kernels if kernel not in ("strided_slice", "reshape")] == ["fused"]
    for got, want in zip(cpu.run(results, feeds), portable.run(results, feeds), strict=True):
        np.testing.assert_allclose(got, want, 1e-5, 1e-5)


def test_new_sizes_and_new_constants_compile_nothing(cpu):
    def compiles(rows, columns, rate):
        x, y = feeds = fed(normal(rows, columns), normal(rows, columns))
        before = jit.compiled.cache_info().misses
        cpu.run(layer_norm(x * rate, y), feeds)
        return jit.compiled.cache_info().misses - before

    jit.compiled.cache_clear()
    assert [compiles(100, 100, 0.1), compiles(7, 3000, 1e-5), compiles(999, 17, 0.3)] == [1, 0, 0]


def test_a_long_chain_is_cut_into_kernels_of_bounded_size(cpu):
    (y,) = feeds = fed(np.zeros(5000))
    for _ in range(1000):
        y = y + 1
    assert 8 <= len(kernels_of(plan_for([y], feeds, CpuBackend()))) <= 16
    assert (cpu.run(y, feeds) == 1000).all()


@pytest.mark.parametrize("shape", [(100_002,), (100_002, 9), (9, 1002)], ids=str)
def test_a_float64_sum_is_accurate_and_right_though_a_part_of_it_overflows(cpu, shape):
    axis = int(np.argmax(shape))
    (x,) = feeds = fed(np.full(shape, 0.1))
    assert (
        np.abs(cpu.run((x * 1).sum(axis), feeds) / math.fsum([0.1] * shape[axis]) - 1).max() < 1e-15
    )
    huge = np.moveaxis(feeds[x], axis, 0)
    huge[...], huge[: len(huge) // 2], huge[-1] = -(2.0**1023), 2.0**1023, 0
    assert (cpu.run((x * 1).sum(axis), feeds) == 2.0**1023).all()
    assert (cpu.run(abs(x[..., :-1] if axis else x[:-1]).mean(axis), feeds) == 2.0**1023).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("power", [2, 3, 4, 7])
def test_a_small_power_is_rounded_once(cpu, dtype, power):
    (x,) = feeds = fed(normal(70_000, dtype=dtype))
    exact = feeds[x].astype(np.longdouble) ** power
    got = cpu.run(x**power, feeds)
    assert (abs(got - exact) <= 0.51 * np.spacing(abs(got))).all()


def test_a_result_that_overwrites_an_input_is_written_after_its_last_read(cpu):
    (x,) = feeds = fed(normal(300, 300))
    y = ops.CumSum(x, axis=1).result
    doubled = y * 2
    got = cpu.run([doubled, y - doubled.max(1, keep_dims=True)], feeds)
    want = cpu.run(y, feeds)
    np.testing.assert_array_equal(got, [2 * want, want - 2 * want.max(1, keepdims=True)])
