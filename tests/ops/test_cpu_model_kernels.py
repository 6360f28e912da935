"""The tuned float32 kernels that models spend their time in, against SciPy in float64."""

import numpy as np
import pytest
from scipy import special

from opwire import ops
from opwire_kernels.cpu import threads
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


@pytest.mark.parametrize("op_class", [ops.Erf, ops.SoftMax, lambda x: ops.Mean(x, axis=1)])
def test_neither_cores_nor_strides_change_the_bits(cpu, monkeypatch, op_class):
    x = scores((4001, 531)) / 20
    first = cpu.execute(op_class(x))
    monkeypatch.setattr(threads, "CORES", 1)
    assert cpu.execute(op_class(np.asfortranarray(x))).tobytes() == first.tobytes()
