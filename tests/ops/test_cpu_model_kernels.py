"""The tuned kernels that models spend their time in, against NumPy and SciPy in float64."""

import numpy as np
import pytest
from scipy import special, stats
from threadpoolctl import threadpool_info, threadpool_limits

from opwire import ops
from opwire_kernels.cpu import blas, threads
from opwire_service import embedded
from tests.support.case import assert_close, f32, inf, nan

ULP = 2.0**-23
SHAPES = [(1,), (7, 3), (5, 16), (2, 3, 17), (4001, 131), (2, 300_001)]


@pytest.fixture(scope="module")
def cpu():
    with embedded("cpu") as client:
        yield client


def scores(shape):
    return np.random.default_rng(0).normal(-20, 8, shape).astype("float32")


def test_erf_is_nearly_always_the_nearest_float(cpu):
    magnitudes = np.arange(0, 0x7F800001, 2**11, "uint32").view("float32")  # From 0 to infinity.
    x = np.concatenate([magnitudes, -magnitudes])
    got, exact = cpu.execute(ops.Erf(x)), special.erf(x.astype(float))
    assert (abs(got - exact) <= 0.52 * np.spacing(abs(got)).astype(float)).all()
    assert np.array_equal(np.signbit(got), np.signbit(x))
    assert_close(cpu.execute(ops.Erf(f32(nan, 4, -inf))), f32(nan, 1, -1), 0)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_softmax_is_within_an_ulp(cpu, shape):
    x = scores(shape)
    want = special.softmax(x.astype(float), axis=-1).astype("float32")
    assert_close(cpu.execute(ops.SoftMax(x)), want, 1.01 * ULP, atol=2e-45)


@pytest.mark.parametrize("width", [3, 16, 40])
def test_softmax_of_extremes(cpu, width):
    x, want = np.full((2, 6, width), [[[-inf]], [[0]]], "float32")
    x[:, -2:] = [[3e38, -3e38], [-inf, -3e38], [0, -100], [nan, 1], [1, inf], [-inf, -inf]]
    want[:3, -2:], want[3:] = [[1, 0], [0, 1], [1, np.exp(-100)]], nan
    assert_close(cpu.execute(ops.SoftMax(x)), want, 0)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("axis", [(-1,), (0,), ()], ids=str)
def test_a_mean_is_rounded_once(cpu, shape, axis):
    x = scores(shape) * np.float32(1e36)  # A sum in float32 would overflow.
    want = x.astype(float).mean(axis or None, keepdims=True).astype("float32")
    assert_close(cpu.execute(ops.Mean(x, axis=axis, keep_dims=True)), want, 0)


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
@pytest.mark.parametrize("unit", [1e-30, 1, 1e36])
def test_normalizing_is_within_an_ulp(cpu, shape, unit):
    x = scores(shape) * np.float32(unit)
    wide, epsilon = x.astype(float), unit**2
    for op_class, terms in [
        (ops.RmsNormalize, wide),
        (ops.Standardize, wide - wide.mean(-1, keepdims=True)),
    ]:
        want = terms / np.sqrt((terms**2).mean(-1, keepdims=True) + epsilon)
        got = cpu.execute(op_class(x, axis=-1, epsilon=epsilon))
        assert_close(got, want.astype("float32"), 1.01 * ULP, atol=1e-12)


@pytest.mark.parametrize("unit", [1e-30, 1e36])
def test_a_batch_norm_and_its_gradient_are_within_an_ulp(cpu, monkeypatch, unit):
    x, axes = scores((50, 7, 400)) * np.float32(unit), (0, 2)
    g = np.random.default_rng(1).normal(size=x.shape).astype("float32")
    z, deviation = stats.zscore(x.astype(float), axes), x.std(axes, float, keepdims=True)
    slope = g - g.mean(axes, float, keepdims=True) - z * (g * z).mean(axes, keepdims=True)

    def both(x):
        asked = ops.Standardize(x, axis=axes), ops.StandardizeBp(x, g, axis=axes)
        return [*map(cpu.execute, asked)]

    y, dx = both(x)
    assert_close(y, z.astype("float32"), 1.01 * ULP, atol=1e-12)
    assert_close(dx, (slope / deviation).astype("float32"), 1.01 * ULP, atol=2e-45)
    monkeypatch.setattr(threads, "CORES", 1)
    np.testing.assert_array_equal(both(np.asfortranarray(x)), [y, dx])


def test_float64_rows_that_barely_vary_are_standardized(cpu):
    steps = np.random.default_rng(0).integers(0, 4, (9, 1000))
    want = stats.zscore(steps, axis=1)
    assert_close(cpu.execute(ops.Standardize(0.1 + steps * 2.0**-56, axis=1)), want, 0, atol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(37,), (50, 1), (40, 1, 1), (50, 37), (40, 1, 37), (2, 1, 1, 1)], ids=str
)
def test_an_affine_map_for_each_channel(cpu, dtype, shape):
    x, rng = scores((40, 50, 37)).astype(dtype), np.random.default_rng(1)
    origin, gain, offset = rng.normal(size=(3, *shape)).astype(dtype)
    got = cpu.execute(ops.AffineMap(x, origin, gain, 4, offset))
    assert_close(got, (x - origin) * (gain / 4) + offset, 0)
    x[-1, -1, -1] = largest = np.finfo(dtype).max
    got = cpu.execute(ops.AffineMap(x, np.full(shape, -largest), 1, 4, offset))
    assert (got[..., -1, -1, -1] == largest / 2).all()


@pytest.mark.parametrize("op_class", [ops.Erf, ops.SoftMax, lambda x: ops.Mean(x, axis=1)])
def test_neither_cores_nor_strides_change_the_bits(cpu, monkeypatch, op_class):
    x = scores((4001, 531)) / 20
    first = cpu.execute(op_class(x))
    monkeypatch.setattr(threads, "CORES", 1)
    assert cpu.execute(op_class(np.asfortranarray(x))).tobytes() == first.tobytes()


@pytest.mark.parametrize("cores", [2, 6])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((301, 300), (300, 403)),
        ((2, 1500), (1500, 701)),
        ((1500,), (3, 1500, 301)),
        ((3, 301, 1500), (1500,)),
        ((600_000,), (600_000,)),
        ((3, 1, 130, 40), (7, 40, 131)),
        ((1, 2, 300, 300), (2, 300, 300)),
        ((40_001, 3, 3), (40_001, 3, 3)),
    ],
    ids=str,
)
def test_tiles_cover_a_product(cpu, monkeypatch, cores, left, right):
    """Small whole numbers, so that every order of addition gives the same."""
    rng = np.random.default_rng(1)
    x, y = (rng.integers(-3, 4, shape).astype("float32") for shape in (left, right))
    want = np.asarray(x.astype(float) @ y.astype(float), "float32")
    assert_close(cpu.execute(ops.Mmul(x, y)), want, 0)
    monkeypatch.setattr(threads, "CORES", cores)
    for laid_out in (np.asarray, np.asfortranarray, lambda v: np.flip(np.flip(v).copy())):
        assert_close(cpu.execute(ops.Mmul(laid_out(x), laid_out(y), alpha=2)), 2 * want, 0)


def test_a_product_overflows_quietly_on_every_thread(cpu):
    x = np.full((16, 200, 200), 1e30, "float32")
    assert (cpu.execute(ops.Mmul(x, x)) == inf).all()


def test_blas_has_its_threads_back_after_the_last_product():
    def counts():
        return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}

    one_thread = type(blas.one_thread)()  # A backend that has warmed up holds the shared one.
    with threadpool_limits(2, "blas"):
        with one_thread:
            with one_thread:
                pass
            assert counts() == {1}
        assert counts() == {2}
