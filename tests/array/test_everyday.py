"""What NumPy's users reach for besides its functions: generators, files, iteration and advice."""

import numpy as np
import pytest
from scipy import stats

import opwire
import opwire.array as xp
from opwire.array import _array
from opwire.array._requests import Sender


@pytest.fixture(autouse=True)
def _on_a_device(portable):
    with xp.default_device(portable):
        yield


@pytest.mark.parametrize(
    "draw",
    [
        "random(n)",
        "uniform(-1, 3, n)",
        "standard_normal(n, 'float32')",
        "normal([1, 9], 2, (n, 2))[:, 1]",
        "lognormal(1, 0.5, n)",
        "exponential(3, n)",
        "gamma(2, 3, n)",
        "beta(2, 5, n)",
        "binomial(9, 0.3, n)",
        "poisson(4, n)",
        "integers(3, size=n, endpoint=True)",
        "integers(-2, 2, n, 'int8')",
        "choice([4, 5, 7], n, p=[0.1, 0.2, 0.7])",
        "permutation(np.int64(n))",
        "multivariate_normal([1, 2], [[1, 2], [2, 4]], n) @ np.array([1, 3])",
    ],
)
def test_a_generator_draws_from_numpys_distributions(draw):
    got, want = [
        np.asarray(eval(f"rng.{draw}", {"rng": module.random.default_rng(0), "n": 2000, "np": np}))
        for module in (xp, np)
    ]
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert stats.ks_2samp(got, want, method="asymp").pvalue > 1e-3


def test_a_generator_repeats_its_seeds_numbers_and_advances_under_jit():
    plain, traced = xp.random.default_rng(3), xp.random.default_rng(3)
    draw = opwire.jit(lambda: traced.random(2))
    numbers = [plain.random(2).tolist() for _ in range(3)]
    assert [draw().tolist(), draw().tolist(), traced.random(2).tolist()] == numbers
    assert np.unique(numbers).size == 6
    plain.shuffle(x := xp.arange(20))
    assert x.tolist() != sorted(x.tolist()) == [*range(20)]
    assert xp.random.default_rng().random() != xp.random.default_rng().random()


def test_files_are_numpys(tmp_path):
    x = xp.arange(6.0).reshape(2, 3)
    xp.save(tmp_path / "x.npy", x)
    xp.savez(tmp_path / "x.npz", x=x)
    xp.savetxt(text := tmp_path / "x.csv", x, delimiter=",")
    loaded = [xp.load(tmp_path / "x.npy"), xp.load(tmp_path / "x.npz")["x"]]
    for y in *loaded, xp.loadtxt(text, delimiter=","), xp.genfromtxt(text, delimiter=","):
        assert isinstance(y, xp.ndarray)
        assert y.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.fixture
def requests(monkeypatch):
    sent, run = [], Sender.run
    monkeypatch.setattr(Sender, "run", lambda *args: sent.append(1) or run(*args))
    return sent


def test_a_short_mask_takes_one_request_however_often_it_is_used(requests):
    x = xp.arange(6)
    is_odd = x % 2 == 1
    picked = [(x * k)[is_odd] for k in range(3)]
    assert len(requests) == 1
    assert xp.stack(picked).tolist() == [[0, 0, 0], [1, 3, 5], [2, 6, 10]]


def test_iterating_takes_a_request_for_each_block_and_sees_writes(monkeypatch, requests):
    monkeypatch.setattr(_array, "_BLOCK", 200)
    x = xp.arange(300) * 2
    assert [int(item) for item in x] == [*range(0, 600, 2)]
    assert len(requests) == 2
    for k, item in enumerate(x[:19]):
        x[k + 1] += item
    assert x[19] == sum(range(0, 40, 2))
    assert opwire.grad(sum)(xp.zeros(20)).tolist() == [1] * 20


@pytest.mark.parametrize(
    "part",
    ["a[:, 0].ravel()", "a[1].ravel()", "a.T.ravel('F')", "a[i]", "a[None, 1:, -i].T", "a[i, i]"],
)
def test_a_part_shares_writes_with_its_array_if_numpys_does(part):
    def written(module):
        a = module.arange(24.0).reshape(4, 6)
        i = module.argmax(a[:, 0])
        y = eval(part, {"a": a, "i": i})
        i -= 1
        a += 100
        seen = y.tolist()
        y *= -1
        return seen, a.tolist()

    assert written(xp) == written(np)


def test_a_row_that_an_array_picks_is_written_under_jit_and_grad():
    def doubled(a):
        row = a[xp.argmax(a[:, 0])]
        row *= 2
        return a.sum()

    a = xp.eye(2)
    assert opwire.grad(doubled)(a).tolist() == [[2, 2], [1, 1]]
    jitted = opwire.jit(doubled)
    assert [float(jitted(a)), float(jitted(a[::-1]))] == [3, 5]
    assert a.tolist() == [[4, 0], [0, 1]]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("vectorize", "use numpy.vectorize, which runs on this machine"),
        ("linalg.tensorinv", "use numpy.linalg.tensorinv"),
        ("special.airy", "use scipy.special.airy"),
        ("random.seed", "default_rng"),
        ("meidan", "did you mean 'median'"),
    ],
)
def test_a_missing_name_says_what_to_write(name, advice):
    with pytest.raises(AttributeError, match=advice):
        eval(f"xp.{name}")
