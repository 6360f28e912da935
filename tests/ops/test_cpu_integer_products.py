"""The CPU's products of bytes, against NumPy in int64."""

import os
import subprocess
import sys

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels.cpu.backend import CpuBackend
from opwire_kernels.cpu.gemm import integer
from opwire_service import embedded
from tests.support.plans import kernels_of, plan_for

pytestmark = pytest.mark.skipif(not integer.IS_TUNED, reason="this CPU has no such kernel")


def draw(rng, dtype, *shape):
    """Mostly the two ends of the range, where an instruction that saturates goes wrong."""
    ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.clip(rng.integers(ends[0] - 200, ends[1] + 200, shape), *ends).astype(dtype)


def exact(x, y, x_zero, y_zero):
    return ((x.astype(int) - x_zero) @ (y.astype(int) - y_zero)).astype("int32")


def check_random_products():
    rng = np.random.default_rng(0)
    for _ in range(40):
        rows, columns, depth = [int(rng.integers(1, rng.choice([8, n]))) for n in (40, 150, 1800)]
        left, right = rng.choice(["int8", "uint8"], 2)
        x, y = draw(rng, left, 2, rows, depth), draw(rng, right, depth, columns)
        if rng.random() < 0.3:
            x, y = x[:, ::-1], np.asfortranarray(y)
        x_zero = draw(rng, left, *(2, rows, 1) * rng.integers(2))
        y_zero = draw(rng, right, *(columns,) * rng.integers(2)) * (rng.random() < 0.7)
        got = integer.matmul_integer(np, x, y, x_zero, y_zero)
        np.testing.assert_array_equal(got, exact(x, y, x_zero, y_zero), strict=True)


def test_they_are_exact():
    check_random_products()


@pytest.mark.skipif(not integer.HAS_VNNI, reason="the test above has done this")
def test_they_are_exact_with_only_avx2():
    cpu = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c"}
    code = f"import runpy; runpy.run_path({__file__!r})['check_random_products']()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | cpu, check=True)


def test_a_sum_wraps():
    x, y, zero = np.full((2, 60_000), 255, "uint8"), np.full((60_000, 2), 255, "uint8"), np.uint8(0)
    got = integer.matmul_integer(np, x, y, zero, zero)
    assert (got == 60_000 * 255**2 - 2**32).all()


def test_resident_weights_and_an_epilogue_change_nothing():
    rng, graph = np.random.default_rng(0), opwire.Graph()
    x, y, zeros = draw(rng, "uint8", 33, 130), draw(rng, "int8", 130, 70), draw(rng, "int8", 70)
    given, scale = graph.placeholder("x", x.shape, x.dtype), rng.random(70, np.float32)
    weights = graph.constant("y", y)
    scaled = ops.MatmulInteger(given, weights, np.uint8(3), zeros).result.astype("float32") * scale
    widened = given.astype("int32") @ weights.astype("int32")
    kernels = kernels_of(plan_for([scaled, widened], {given: x}, CpuBackend()))
    assert [name for name in kernels if name != "constant"] == ["matmul_integer"] * 2
    with embedded("cpu") as client:
        for _ in range(3):
            got = client.run([scaled, widened], {given: x})
            np.testing.assert_array_equal(got[0], exact(x, y, 3, zeros).astype("float32") * scale)
            np.testing.assert_array_equal(got[1], exact(x, y, 0, 0), strict=True)
