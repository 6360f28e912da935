"""The CUDA kernels against the portable ones, on each side of every block, tile and chunk edge."""

import itertools

import numpy as np
import pytest

from opwire import ops
from opwire_kernels.cuda import MODULES, scan
from tests.support.backends import client_on, without_a_gpu
from tests.support.case import assert_close

FLOATS = ["float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = [*FLOATS, "float16", "bfloat16", *INTEGERS]
# One unit in the last place for the narrow types, which are rounded once from float64.
TOLERANCES = {"float64": 1e-12, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}
DIRECTIONS = list(itertools.product([False, True], repeat=2))


def draw(shape, dtype, low=0.5, high=1.5):
    """Integers are odd and span their dtype, so that sums wrap and products never reach 0."""
    rng = np.random.default_rng(np.prod(shape, dtype=int))
    if np.dtype(dtype).kind in "iu":
        return (rng.integers(2**63, size=shape) * 2 + 1).astype(dtype)
    return rng.uniform(low, high, shape).astype(dtype)


def outputs_of(client, op):
    result = client.execute(op)
    return result if isinstance(result, tuple) else (result,)


@pytest.fixture
def agree(cuda, portable):
    def check(op, atol=0):
        for got, want in zip(outputs_of(cuda, op), outputs_of(portable, op), strict=True):
            assert_close(got, want, TOLERANCES.get(want.dtype.name, 0), atol)

    return check


@pytest.mark.parametrize("dtype", NUMBERS)
def test_rsub_scalar(agree, dtype):
    pack = 16 // np.dtype(dtype).itemsize
    for size in (1, pack - 1, pack, pack + 1, 256 * pack, 256 * pack + 1, 600 * pack - 1):
        agree(ops.ScalarReverseSubtraction(draw(size, dtype), 7))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((length,), ()) for length in (15, 16, 17, 4095, 4096, 4097)),
        ((8 * 4096,), ()),  # the longest line that is not cut
        ((8 * 4096 + 1,), ()),
        ((2, 33_000), 1),
        *(((9000 // length, length), 1) for length in (1, 2, 15, 16, 17, 100, 4097)),
        *(((130, columns), 0) for columns in (2, 3, 31, 32, 33, 100)),
        ((1025, 32), 0),
        ((3, 700), 0),
        ((5, 70, 7), 1),
        ((2, 2100, 33), 1),
        ((6, 20, 50), (0, 2)),
    ],
    ids=str,
)
def test_cumsum_in_every_layout(agree, shape, axis):
    for exclusive, reverse in DIRECTIONS:
        agree(ops.CumSum(draw(shape, "int32"), exclusive=exclusive, reverse=reverse, axis=axis))


@pytest.mark.parametrize("shape", [(1, 150_000, 1), (400, 100, 1), (3, 1000, 40), (1, 6000, 32)])
def test_cumsum_where_each_block_takes_many_tiles(agree, monkeypatch, shape):
    """The real number of blocks would take 2^24 elements to get here."""
    monkeypatch.setattr(scan, "_BLOCKS", 4)
    monkeypatch.setattr(scan, "_SLACK", 1)
    for exclusive in (False, True):
        agree(ops.CumSum(draw(shape, "int64"), exclusive=exclusive, reverse=exclusive, axis=1))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_cumsum_of_a_long_line(agree, dtype):
    agree(ops.CumSum(draw(33_000, dtype)))


@pytest.mark.parametrize("shape", [(1, 33_000, 1), (90, 100, 1), (2, 2100, 33)], ids=str)
def test_cumprod(agree, shape):
    agree(ops.CumProd(draw(shape, "int32"), exclusive=True, reverse=True, axis=1))
    agree(ops.CumProd(draw(shape, "float32", 0.99, 1.01), axis=1))


def test_a_nan_stays_in_its_own_line(agree):
    x = draw((300, 37), "float32")
    x[::3, 20], x[1::7, 0] = np.nan, np.inf
    for axis in (0, 1):
        agree(ops.CumSumBp(x, x, exclusive=True, axis=axis))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "shapes",
    [
        ((257,), (257,), (257,)),
        ((1025,), (), (1025,)),
        ((), (33,), ()),
        ((70, 33), (33,), (70, 33)),
        ((70, 33), (70, 1), (70, 33)),
        ((40, 1), (35,), (40, 35)),
        ((3, 1, 5, 1, 2), (4, 1, 34, 1), (2, 1, 1, 1, 1, 1)),
    ],
    ids=str,
)
def test_pow_bp_sums_back_to_each_shape(agree, shapes, dtype):
    agree(ops.PowBp(*(draw(shape, dtype, 1, 3) for shape in shapes)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_pow_bp_of_extreme_operands(agree, dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.tiny, 1e-30, 0.5, 1, 2, 3, 130, 1030, 1e30, limits.max, np.inf]
    values = np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    # A GPU may flush subnormal results to zero.
    agree(ops.PowBp(*np.meshgrid(values, values, values)), atol=float(limits.tiny))


@pytest.mark.parametrize("dtype", FLOATS)
def test_betainc_on_every_branch(agree, dtype):
    parameters = np.array([0, 1e-30, 0.01, 0.3, 1, 7.5, 90, 1e11, np.inf, np.nan], dtype)
    x = np.array([-1, 0, 1e-20, 0.01, 0.3, 0.5, 0.77, 0.999, 1], dtype)
    agree(ops.BetaInc(parameters[:, None, None], parameters[:, None], x), atol=1e-37)


def test_betainc_takes_the_side_that_converges_when_rounding_hides_the_mean(cuda):
    got = cuda.execute(ops.BetaInc(1, 2.0**61, 2.0**-60))
    assert got == pytest.approx(-np.expm1(-2), rel=1e-12)


def ids_by(pattern, count):
    rng = np.random.default_rng(count)
    spread = rng.integers(-3, 200, count)
    return {
        "spread": spread,
        "crowded": np.where(rng.random(count) < 0.9, 5, spread),
        "all alike": np.full(count, 199),
        "runs that end with their chunks": np.arange(count) // 64,
        "all dropped": -1 - np.abs(spread),
    }[pattern]


@pytest.mark.parametrize(
    "pattern", ["spread", "crowded", "all alike", "runs that end with their chunks", "all dropped"]
)
def test_segment_prod_however_the_ids_fall(agree, pattern):
    # Past 64 rows there is a second round, and past 2,048 a third.
    for shape in [(63,), (64,), (65,), (2048,), (2049, 3), (130, 257), (12_000,)]:
        agree(ops.UnsortedSegmentProd(draw(shape, "int64"), ids_by(pattern, shape[0]), 200))


@pytest.mark.parametrize("segments", [127, 128, 129, 2**15, 2**15 + 1])
def test_segment_prod_keeps_ids_apart_in_narrow_sort_keys(agree, segments):
    ids = np.tile([segments - 1, -1, 0, -256, segments - 2, -(2**16) - 1], 30)
    agree(ops.UnsortedSegmentProd(draw(ids.size, "int64"), ids, segments))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_segment_prod_of_many_rounds(agree, dtype):
    data = draw((2100, 2), dtype, 0.9, 1.1)
    agree(ops.UnsortedSegmentProd(data, ids_by("crowded", 2100), 200))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64"])
def test_the_other_folds_over_many_rounds(agree, dtype):
    data, ids = draw((2100, 2), dtype, 0.9, 1.1), ids_by("crowded", 2100)
    if dtype == "float32":
        data[np.flatnonzero(ids == 5)[100], 0] = np.nan
    for reduce in (ops.UnsortedSegmentSum, ops.UnsortedSegmentMax, ops.UnsortedSegmentMin):
        agree(reduce(data, ids, 300))
    for scatter in (ops.ScatterSub, ops.ScatterMul, ops.ScatterDiv, ops.ScatterMin):
        agree(scatter(data[:200], ids, data))


def one_of_each_launch(dtype):
    x = draw(33_000, dtype, 0.99, 1.01)
    yield ops.CumSum(x)
    yield ops.UnsortedSegmentProd(x, ids_by("crowded", x.size), 200)
    yield ops.ScalarReverseSubtraction(x[:9], 1)
    yield ops.ArgMax(x[:99])
    yield from (ops.Gather(x[:9], np.array([3], kind)) for kind in ("int32", "int64"))
    if dtype not in FLOATS:
        yield ops.ArgMax(x[:99].view(f"u{x.itemsize}"))
    else:
        yield ops.Prod(x[:99])
        yield ops.Zeta(2, x[:9])
        yield ops.RandomPoisson((2,), x[:9], seed=1)
        image = x[:9].reshape(1, 9, 1)
        yield from (ops.WindowMax(image, (2,)), ops.WindowMean(image, (2,)))
        yield ops.WindowMeanBp(image, image[:, 1:], (2,))
        yield ops.Convolution(image, image.mT)
        yield ops.Mmul(x[:8].reshape(2, 1, 2, 2), x[:8].reshape(2, 2, 2))
        yield ops.BetaIncDerivative(2, 3, x[:9] / 2, a_order=1, b_order=0)
        yield ops.CtcLoss([[0]], x[:4].reshape(1, 2, 2), [1], [2], blank_index=1)
        yield ops.UnsortedSegmentMean(x[:9], np.zeros(9, int), 1)
        yield ops.BetaInc(2, 3, x[:9])
        for shapes in itertools.product([slice(1), slice(2000)], repeat=2):
            yield ops.PowBp(*(x[part] for part in shapes), x[:2000])


def test_every_run_gives_the_same_bits(cuda):
    """The shim orders blocks and threads afresh for each launch."""
    for op in one_of_each_launch("float64"):
        runs = {tuple(output.tobytes() for output in outputs_of(cuda, op)) for _ in range(3)}
        assert len(runs) == 1


@pytest.mark.cuda
def test_every_compiled_instance_is_launched():
    backend = without_a_gpu()
    with client_on(backend) as client:
        for dtype in (*FLOATS, "int8", "int16", "int32", "int64"):
            client.execute_many(list(one_of_each_launch(dtype)))
    compiled = {name for module in MODULES for name in module.name_expressions}
    assert {name for name, _ in backend.xp.launches} == compiled


@pytest.mark.parametrize(("shape", "axis"), [((1100,), 0), ((70, 3), 0), ((5, 2, 9), (0, 2))])
def test_argmax_names_the_first_of_several_maxima_or_nans(cuda, portable, shape, axis):
    x = np.random.default_rng(0).integers(0, 20, shape).astype(np.float32)
    for each in x, x.astype(np.int8) - 9, np.where(x == 3, np.nan, x):
        for op in ops.ArgMax(each, axis=axis), ops.ArgMin(each, axis=axis):
            np.testing.assert_array_equal(cuda.execute(op), portable.execute(op), strict=True)
