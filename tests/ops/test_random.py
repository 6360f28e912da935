"""Random ops follow their distributions, and draw afresh or not as their seeds say."""

import numpy as np
import pytest
from scipy import stats

import opwire
from opwire import Graph, ops
from tests.support.case import f32, f64
from tests.support.server import assert_problem

N = 20_000
SEEDED = {"seed": 3, "dtype": "float64"}
LEAST_P = 1e-3


@pytest.mark.parametrize(
    ("op", "distribution"),
    [
        (ops.DistributionUniform([N], -1, 3, seed=3), stats.uniform(-1, 4)),
        (ops.RandomNormal([N], 1, 2, seed=3), stats.norm(1, 2)),
        (ops.RandomNormal([N], **SEEDED), stats.norm()),
        (ops.LogNormalDistribution([N], 0, 0.5, **SEEDED), stats.lognorm(0.5)),
        (ops.TruncatedNormalDistribution([N], 1, 2, seed=3), stats.truncnorm(-2, 2, 1, 2)),
        (ops.RandomExponential([N], 4, seed=3), stats.expon(scale=0.25)),
        *[
            (ops.RandomGamma([N], f64(alpha), f64(2), seed=3), stats.gamma(alpha, scale=0.5))
            for alpha in (0.05, 1, 2.5)
        ],
        (ops.RandomGamma([N], f64(1e18), seed=3), stats.norm(1e18, 1e9)),
        (ops.RandomPoisson([N], f64(1e15), seed=3), stats.norm(1e15, 1e15**0.5)),
        (ops.BinomialDistribution([N], 10**15, **SEEDED), stats.norm(5e14, 2.5e14**0.5)),
    ],
)
def test_fits_a_continuous_distribution(portable, op, distribution):
    assert stats.kstest(portable.execute(op).ravel(), distribution.cdf).pvalue > LEAST_P


@pytest.mark.parametrize(
    ("op", "distribution"),
    [
        (ops.DistributionUniform([N], -2, 9, dtype="int16", seed=3), stats.randint(-2, 9)),
        (ops.RandomBernoulli([N], 0.3, seed=3), stats.bernoulli(0.3)),
        *[(ops.RandomPoisson([N], f32(m), seed=3), stats.poisson(m)) for m in (0.5, 9, 10, 1e4)],
        *[
            (ops.BinomialDistribution([N], n, p, seed=3), stats.binom(n, p))
            for n, p in [(5, 0.3), (30, 0.9), (20, 0.5), (1000, 0.8)]
        ],
        (ops.RandomMultinomial(-np.arange(99.0)[None] / 4, N, seed=3), stats.planck(0.25)),
    ],
)
def test_fits_a_discrete_distribution(portable, op, distribution):
    edges = np.unique(distribution.ppf(np.linspace(0.002, 0.998, 40)))[:-1]
    counts = np.bincount(np.searchsorted(edges, portable.execute(op).ravel()))
    expected = N * np.diff([0, *distribution.cdf(edges), 1])
    assert stats.chisquare(counts, expected).pvalue > LEAST_P


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_uniform_numbers_never_round_up_to_max(portable, dtype):
    drawn = portable.execute(ops.DistributionUniform([N], 100, 101, dtype=dtype, seed=1))
    assert 100 <= drawn.min() < drawn.max() < 101


def test_every_order_and_every_crop_is_as_likely(portable):
    graph = Graph()
    seed, x = graph.placeholder("seed", [], "int64"), graph.constant("x", np.arange(3))
    both = [ops.RandomShuffle(x, seed=seed).result, ops.RandomCrop(x, [1], seed=seed).result]
    for drawn, ways in zip(
        zip(*[portable.run(both, {seed: k}) for k in range(120)], strict=True), (6, 3), strict=True
    ):
        _, counts = np.unique(drawn, axis=0, return_counts=True)
        assert len(counts) == ways
        assert stats.chisquare(counts).pvalue > LEAST_P


@pytest.mark.parametrize(
    "op",
    [ops.DistributionUniform([3, 700], seed=-9), ops.RandomPoisson([700], f32(3, 30), seed=9)],
    ids=repr,
)
def test_a_seed_gives_the_same_numbers_on_every_path(portable, engine, as_if_large, op):
    want = portable.execute(op)
    np.testing.assert_array_equal(engine.execute(op), want)
    np.testing.assert_array_equal(as_if_large.execute(op), want)


def test_without_a_seed_each_run_and_each_node_draws_afresh(client):
    op, graph = ops.DistributionUniform([], dtype="float64"), Graph()
    nodes = [*graph.add(op), *graph.add(op)]
    drawn = [client.execute(op), client.execute(op), *client.run(nodes), *client.run(nodes)]
    assert len(set(map(float, drawn))) == 6


def test_a_random_shape_is_not_worked_out_once(portable):
    graph = Graph()
    (count,) = graph.add(ops.DistributionUniform([], 0, 100, dtype="int64"))
    numbers = ops.Range(count).result
    runs = [portable.run([count, numbers]) for _ in range(8)]
    assert all(len(numbers) == count for count, numbers in runs)
    assert len({int(count) for count, _ in runs}) > 1


def test_a_gradient_sees_the_draw_of_its_own_run(client, tmp_path):
    graph = Graph()
    x = graph.placeholder("x", [None, 50], "float16")
    y = ops.DropOut(ops.DropOut(x, 0.5).result, 0.5).result.named("y")
    graph.gradients(y.sum(), [x])[0].named("slope")
    graph.save(tmp_path / "graph")
    loaded, feeds = Graph.load(tmp_path / "graph"), {"x": np.ones((8, 50), "float16")}
    first, second = (client.run([loaded["y"], loaded["slope"]], feeds) for _ in range(2))
    np.testing.assert_array_equal(*first)
    np.testing.assert_array_equal(*second)
    assert 50 < np.count_nonzero(first[0]) < 150
    assert (first[0] != second[0]).any()


@pytest.mark.parametrize("control", ["scan", "while_loop", "cond"])
def test_a_body_draws_afresh_at_each_step_and_its_gradient_sees_that(portable, control):
    def dropped(x):
        return ops.DropOut(x, 0.5).result

    def looped():
        if control == "scan":
            return opwire.scan(lambda y, _: (dropped(y), None), x, np.zeros(2))[0]
        if control == "cond":
            return opwire.cond(x[0] > 0, lambda y: dropped(dropped(y)), lambda y: y, x)
        return opwire.while_loop(lambda n, y: n < 2, lambda n, y: (n + 1, dropped(y)), (0, x))[1]

    graph = Graph()
    x = graph.placeholder("x", [400])
    y, twin = looped(), looped()
    (slope,) = graph.gradients(y.sum(), [x])
    y, twin, slope = portable.run([y, twin, slope], {x: np.ones(400, "float32")})
    np.testing.assert_array_equal(y, slope)
    assert 50 < np.count_nonzero(y) < 150
    assert (y != twin).any()


def test_a_body_in_json_draws_afresh_and_refuses_a_gradient(http):
    drop = {"name": "dropout", "args": {"p": 0.5}, "tensors": ["y"], "outputs": ["z"]}
    body = {"inputs": ["y", "row"], "ops": [drop], "outputs": ["z"]}
    loop = {"name": "scan", "args": {"body": body}, "tensors": ["x", [0, 0]]}
    request = {"tensors": {"x": [1] * 400}, "ops": [loop | {"outputs": [y]} for y in "ab"]}
    a, b = http.post("run", json=request | {"fetch": ["a", "b"]}).json()["outputs"].values()
    assert 50 < np.count_nonzero(a["data"]) < 150
    assert a != b
    request |= {"gradients": {"of": "a", "wrt": {"x": "dx"}, "seed": 1}, "fetch": ["dx"]}
    assert_problem(http.post("run", json=request), 422, "invalid_argument", "give the body a seed")


def test_a_gamma_draw_keeps_its_quantile_as_its_parameters_move(portable):
    graph, point, step = Graph(), f64(0.4, 3), 1e-6
    alpha, beta = graph.constant("alpha", point), graph.constant("beta", f64(2))
    y = ops.RandomGamma([], alpha, beta, seed=1).result
    drawn, by_alpha, by_beta = portable.run([y, *graph.gradients(y.sum(), [alpha, beta])])
    share = stats.gamma.cdf(drawn, point, scale=0.5)
    above, below = (stats.gamma.ppf(share, point + d, scale=0.5) for d in (step, -step))
    np.testing.assert_allclose(by_alpha, (above - below) / (2 * step), 1e-6)
    np.testing.assert_allclose(by_beta, -drawn.sum() / 2)
