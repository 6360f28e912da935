"""What the CPU backend does for large inputs in place of NumPy must give the same answers."""

import math
from itertools import combinations

import numpy as np
import pytest

from opwire import op, ops
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.flags import INVALID, OUT_OF_RANGE
from opwire_service import embedded
from tests.support.case import assert_close

EDGES = [math.nan, math.inf, 0, 1e-45, 0.1, 0.5, 1, 6, 127.5, 128, 256, 2.0**31, 2.0**63, 2.0**64]


@pytest.fixture(scope="module")
def cpu():
    with embedded("cpu") as client:
        yield client


def edges(dtype):
    """Two tensors that pair every edge, and the floats beside it, with every other."""
    at = np.array([*EDGES, *-np.array(EDGES)], dtype)
    values = np.concatenate([at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)])
    return [np.resize(grid, WORTH_FROM + 5) for grid in np.meshgrid(values, values)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_formulas_agree_at_their_edges(cpu, portable, dtype):
    x, g = edges(dtype)
    work = [ops.HardTanh(x), ops.HardTanhBp(x, g), ops.RDivOp(x, g), ops.Select(x > 0, x, g)]
    work += [ops.Select(g > 0, *pair) for pair in [(x, 0), (0, x), (x, -0.0), (1, 0)]]
    work += [ops.ClipByValue(x, *ends) for ends in [(-1, 0.1), (-math.inf, 1e300)]]
    work += [ops.Cast(x, to) for to in ("int8", "uint8", "int32", "uint64", "float16", "bool")]
    for cutoff in (0, 0.1, 7, -math.inf, math.inf):
        work += [op(name, x, t_args=[cutoff]) for name in ("relu", "relu6")]
        work += [ops.ScalarAdd(x, cutoff), ops.ScalarSubtraction(x, cutoff)]
        for name in ("relu_bp", "relu6_bp", "thresholdedrelu_bp"):
            work.append(op(name, x, g, t_args=[cutoff]))
    for bound in (0.5, math.nan, -math.inf):
        work += [ops.Maximum(x, bound), ops.Minimum(x, bound)]
    for each in work:
        assert_close(cpu.execute(each), portable.execute(each), 0)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64"])
def test_shifts_agree_past_the_width(cpu, portable, dtype):
    x, count = np.random.default_rng(1).integers(-70, 70, (2, WORTH_FROM)).astype(dtype)
    for each in (ops.ShiftBits(x, count), ops.RShiftBits(x, count)):
        assert_close(cpu.execute(each), portable.execute(each), 0)


@pytest.mark.parametrize(
    "shape", [(700_001,), (90_001, 7), (3, 1, 70_003), (301, 2100), (5, 33, 7, 301, 2)], ids=str
)
def test_sums_are_exact_over_any_axes_and_on_any_cores(cpu, monkeypatch, shape):
    whole = np.random.default_rng(2).integers(-(2**23), 2**23, shape)
    x = whole.astype(np.float32)
    cpu.execute(ops.Sum(x))  # The helpers start at the real count.
    monkeypatch.setattr(threads, "CORES", 7)
    for count in range(1, len(shape) + 1):
        for axes in combinations(range(len(shape)), count):
            assert_close(cpu.execute(ops.Sum(x, axis=axes)), whole.sum(axes).astype(x.dtype), 0)


@pytest.mark.parametrize("shape", [(2**21 + 1,), (3, 1, 800_003), (1, 1601, 1401), (77, 42_001)])
def test_extremes_and_their_places_agree_with_numpy(cpu, shape):
    x = np.random.default_rng(3).integers(10**5, size=shape).astype(np.float32)
    for values in (x, np.where(x == 77, np.nan, x)):
        for axis in (None, 0, -1):
            assert_close(cpu.execute(ops.ReduceMax(values, axis=axis)), values.max(axis), 0)
            assert_close(cpu.execute(ops.ReduceMin(values, axis=axis)), values.min(axis), 0)
            assert_close(cpu.execute(ops.ArgMax(values, axis=axis)), values.argmax(axis), 0)
            assert_close(cpu.execute(ops.ArgMin(values, axis=axis)), values.argmin(axis), 0)


@pytest.mark.parametrize("length", [1000, 20_000])
def test_the_first_and_last_matches_in_short_and_long_rows(cpu, length):
    x, above = np.zeros((3, length)), {"mode": "greater_than", "compare": 0, "axis": 1}
    x[0, [7, 500]] = x[2, [0, -1]] = 1
    assert cpu.execute(ops.FirstIndex(x, **above)).tolist() == [7, -1, 0]
    assert cpu.execute(ops.LastIndex(x, **above)).tolist() == [500, -1, length - 1]


def test_a_function_without_a_loop_covers_an_array_of_several_blocks(cpu):
    x, column = np.arange(1301 * 1009.0).reshape(1301, 1009), np.arange(1301.0)[:, None]
    assert_close(cpu.execute(ops.ATan2(x, column)), np.arctan2(x, column), 1e-15)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("other", [(), (37,), (41, 1), (51, 1, 1), (51, 41, 37)], ids=str)
def test_a_formula_in_range_is_one_loop_with_numpys_bits(dtype, other):
    """The size fills no whole number of vectors, and the unused lanes must raise no flag."""
    rng = np.random.default_rng(4)
    x, a, b = (rng.uniform(1, 2, shape).astype(dtype) for shape in ((51, 41, 37), other, other))
    for formula in (lambda x, a, b: (x - a) * (a / b) + b, lambda x, a, b: 1 / x / a * b):
        out = np.empty_like(x)
        assert not direct.fill(out, formula, (x, a, b)) & (INVALID | OUT_OF_RANGE)
        assert_close(out, formula(x, a, b), 0)


def test_a_formula_is_redone_only_where_a_step_leaves_the_range(cpu):
    x, y = np.full((2, 1_100_003), 3.0)
    x[[0, 600_000, -1]], y[[0, 600_000, -1]] = [2.0**600, 2.0**-600, 0], [2.0**600, 2.0**-600, 0]
    want = np.where(x == 0, 0, x)
    assert_close(cpu.execute(op("power_product", x, y, powers=[2, -1])), want, 0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_sum_of_any_number_of_tensors(cpu, dtype, count):
    terms = np.random.default_rng(5).integers(-99, 99, (count, WORTH_FROM + 5))
    got = cpu.execute(ops.MergeAddOp(list(terms.astype(dtype))))
    assert_close(got, terms.sum(0).astype(dtype), 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(4101, 16), (13, 5043), (1025, 2048)], ids=str)
def test_rows_are_scanned_term_by_term(cpu, dtype, shape):
    x = np.random.default_rng(6).uniform(0.9, 1.1, shape).astype(dtype)
    sums, products = x.cumsum(1, float).astype(dtype), x[:, ::-1].cumprod(1, float).astype(dtype)
    assert_close(cpu.execute(ops.CumSum(x, axis=1)), sums, 0)
    got = cpu.execute(ops.CumProd(x, axis=1, exclusive=True, reverse=True))
    assert_close(got, np.insert(products[:, :-1], 0, 1, axis=1)[:, ::-1], 0)


@pytest.mark.parametrize("axis", [(0,), (1,), (0, 1)], ids=str)
def test_a_variance_and_its_gradient_survive_a_large_offset(cpu, axis):
    x = (np.random.default_rng(7).normal(1e4, 1, (301, 1003)) * 1e25).astype("float32")
    wide = x.astype(float)
    deviation = wide.std(axis, keepdims=True)
    got = cpu.execute(ops.ReduceStdev(x, axis=axis, keep_dims=True))
    assert_close(got, deviation.astype("float32"), 1.2e-7)
    slope = (wide - wide.mean(axis, keepdims=True)) / deviation * deviation.size / x.size
    got = cpu.execute(ops.StandardDeviationBp(x, np.ones_like(got), axis=axis))
    assert_close(got, slope.astype("float32"), 1.2e-7, atol=1e-14)


@pytest.mark.parametrize("is_finite", [True, False])
def test_the_gradients_of_a_large_power_are_within_an_ulp(cpu, portable, is_finite):
    rng, (x, y) = np.random.default_rng(8), edges("float32")
    x, y = (np.nan_to_num(v) if is_finite else v for v in (x, y))
    # Results from all over the range, with a gradient that brings some of them back into it.
    bases = 1 + rng.normal(size=x.size) * 10 ** rng.uniform(-6, 30, x.size)
    exponents = rng.uniform(-300, 300, x.size) / np.log(abs(bases))
    x, y = np.append(x, bases.astype(x.dtype)), np.append(y, exponents.astype(y.dtype))
    g = (rng.normal(size=x.size) * 10 ** rng.uniform(-44, 37, x.size)).astype(x.dtype)
    exact = portable.execute(ops.PowBp(*[v.astype(float) for v in (x, y, g)]))
    for got, want in zip(cpu.execute(ops.PowBp(x, y, g)), exact, strict=True):
        with np.errstate(over="ignore"):
            assert_close(got, want.astype(x.dtype), 2.0**-23, atol=1.5e-45)


def test_a_large_view_is_laid_out_in_memory_of_its_own(cpu):
    x = np.arange(3 * 601 * 1001).reshape(3, 601, 1001)
    result = cpu.execute(ops.Reverse(x, 1))
    assert_close(result, x[:, ::-1], 0)
    assert result.flags.c_contiguous
    assert not np.shares_memory(result, x)
