"""The transcendental functions in generated loops, against a wider dtype or mpmath."""

import math

import mpmath
import numpy as np
import pytest
from scipy import special

from opwire_kernels.cpu.codegen import target, trigonometry
from tests.support.programs import generated, single

pytestmark = pytest.mark.skipif(
    not target.IS_SUPPORTED or np.finfo(np.longdouble).nmant <= 52,
    reason="needs generated loops, and a dtype wider than float64",
)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])

WORST_ULPS = {"exp": 1, "expm1": 1.1, "log": 1, "log1p": 1, "sin": 1.3, "cos": 1.3}
WORST_ULPS |= {"sinh": 1.7, "cosh": 1.2, "tanh": 1.2, "log2": 2, "log10": 2}


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def edges(dtype):
    info = np.finfo(dtype)
    ends = [info.smallest_subnormal, info.smallest_normal, info.max]
    sizes = [0, 0.5, 1, 2, 2.5, 3, 1e30, math.inf, math.nan, *ends, *np.log(ends)]
    sizes = np.array([*sizes, math.log(info.max) + math.log(2)], dtype)
    sizes = np.concatenate([sizes, np.nextafter(sizes, 0), np.nextafter(sizes, np.inf)])
    return np.concatenate([sizes, -sizes])


def arguments(dtype, count):
    """Every binade, the ranges where the functions vary, and the zeros of sin and cos."""
    rng = np.random.default_rng(0)
    anywhere = np.frombuffer(rng.bytes(count * dtype().itemsize), dtype) * 1  # Makes NaN quiet.
    spread = [rng.uniform(-end, end, count) for end in (1, 2, 6, 30, 110, 760)]
    scaled = rng.normal(size=count) * 10 ** rng.uniform(-18, 12, count)
    zeros = (2 ** rng.uniform(0, 38, count)).round() * (math.pi / 2)
    return np.concatenate([anywhere, *spread, scaled, zeros, edges(dtype)]).astype(dtype)


def wider(x):
    return x.astype(np.float64 if x.dtype == np.float32 else np.longdouble)


def worst_ulps(op, inputs, exact):
    """Infinities, NaN and the signs of zeros must match."""
    got = generated(single(op, *inputs), inputs)
    nearest = exact.astype(got.dtype)
    is_finite, is_number = np.isfinite(nearest), ~np.isnan(nearest)
    np.testing.assert_array_equal(got[~is_finite], nearest[~is_finite])
    np.testing.assert_array_equal(np.signbit(got[is_number]), np.signbit(nearest[is_number]))
    size = np.minimum(abs(nearest), np.finfo(got.dtype).max / 1.5)
    return (abs(got - exact) / np.spacing(size))[is_finite].max()


@each_dtype
@pytest.mark.parametrize("op", WORST_ULPS)
def test_a_function_is_accurate_over_its_whole_range(op, dtype):
    x = arguments(dtype, 4000)
    assert worst_ulps(op, [x], getattr(np, op)(wider(x))) <= WORST_ULPS[op]


@pytest.mark.parametrize("op", ["erf", "erfc"])
def test_an_error_function_is_nearly_always_the_nearest_float32(op):
    x = arguments(np.float32, 4000)
    assert worst_ulps(op, [x], getattr(special, op)(wider(x))) <= 0.52


@pytest.mark.parametrize(("op", "limit"), [("erf", 1.1), ("erfc", 6)])
def test_an_error_function_is_accurate_in_float64(op, limit):
    x = arguments(np.float64, 120)
    exact = wider(getattr(special, op)(x))
    with mpmath.workdps(25):
        for at in np.flatnonzero((abs(x) < 30) & (x != 0)):
            exact[at] = np.longdouble(str(getattr(mpmath, op)(x[at])))
    assert worst_ulps(op, [x], exact) <= limit


@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 0.52), (np.float64, 1)])
def test_power_is_accurate_for_any_result_and_keeps_the_rules_of_pow(dtype, limit):
    rng, x, ends = np.random.default_rng(1), arguments(dtype, 1500), edges(dtype)
    logarithms = rng.uniform(-1.2, 1.1, len(x)) * math.log(np.finfo(dtype).max)
    for inputs in [
        [abs(x), (logarithms / np.log(abs(x))).astype(dtype)],
        [x, rng.integers(-8, 9, len(x)).astype(dtype) / 2],
        [grid.ravel() for grid in np.meshgrid(ends, ends)],
    ]:
        assert worst_ulps("power", inputs, np.power(*map(wider, inputs))) <= limit


@each_dtype
def test_a_power_that_fits_the_dtype_is_exact(dtype):
    most = 2 ** np.finfo(dtype).nmant
    pairs = [(x, y) for x in range(-40, 41) for y in range(53) if abs(x**y) < most]
    inputs = list(np.array(pairs, dtype).T)
    assert generated(single("power", *inputs), inputs).tolist() == [x**y for x, y in pairs]


@each_dtype
def test_a_lane_does_not_depend_on_its_neighbors(dtype):
    x = arguments(dtype, 300)
    order = np.random.default_rng(2).permutation(len(x))
    for op, inputs in [("sin", [x]), ("erf", [x]), ("log", [x]), ("power", [x, x.round() / 2])]:
        program = single(op, *inputs)
        shuffled = generated(program, [each[order] for each in inputs])
        np.testing.assert_array_equal(shuffled, generated(program, inputs)[order])


@each_dtype
@pytest.mark.parametrize("op", sorted(trigonometry.FUNCTIONS))
def test_the_tangent_and_the_inverse_functions(op, dtype):
    x = arguments(dtype, 2000)
    inputs = [x[:, None], np.concatenate([edges(dtype), x[::900]])] if op == "atan2" else [x]
    ufunc = getattr(np, f"arc{op[1:]}" if op != "tan" else op)
    assert worst_ulps(op, inputs, ufunc(*map(wider, inputs))) <= (
        0.52 if dtype == np.float32 else 3
    )
