"""Bins, ranges and conversions, against arithmetic on fractions."""

import math
import statistics
from collections import Counter
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import opwire
from opwire import ops
from tests.support.case import assert_close, bf16, f16, f32, f64, i8, i32, i64, u64
from tests.support.wire import outputs_of

BFLOAT16 = bf16().dtype
PAST_A_TIE = 1 + 2**-8 + 2**-40
"""float32 rounds it onto the tie between 1 and the next bfloat16."""


def nearest(number, dtype):
    limits, number = ml_dtypes.finfo(dtype), Fraction(number)
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    exponent -= abs(number) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, int(limits.minexp)) - int(limits.nmant))
    return float(round(number / unit) * unit)


def elements(numbers, dtype):
    is_whole = np.dtype(dtype).kind in "iu"
    return [int(number) if is_whole else nearest(number, dtype) for number in numbers]


def around_each_edge(low, high, bins, dtype):
    edges = [Fraction(low) + k * (Fraction(high) - Fraction(low)) / bins for k in range(1, bins)]
    middles = np.array(elements(edges, dtype), dtype)
    if middles.dtype.kind in "iu":
        return np.concatenate([middles - 1, middles, middles + 1])
    far = np.array(np.inf, dtype)
    return np.concatenate([np.nextafter(middles, -far), middles, np.nextafter(middles, far)])


def counted(values, low, high, bins):
    low, high = Fraction(low), Fraction(high)
    places = (math.floor((Fraction(x) - low) * bins / (high - low)) for x in values.tolist())
    counts = Counter(min(max(place, 0), bins - 1) for place in places)
    return [counts[k] for k in range(bins)]


@pytest.mark.parametrize(
    ("ends", "dtype"),
    [
        (i8(-126, 126), "int8"),
        (i32(-(2**31), 2**31 - 1), "int32"),
        (f64(-20.25, 70.1), "int32"),
        (i64(-(2**63), 2**63 - 1), "int64"),
        (i64(2**62 + 1, 2**62 + 701), "int64"),
        (f64(-(2**60), 0.3), "int64"),
        (u64(2**64 - 99, 2**64 - 1), "uint64"),
        (i64(2**60 + 1, 2**60 + 9001), "float64"),
        (f16(-3, 4), "float16"),
        (f32(-0.7, 0.7), "float32"),
        (f64(0, 1), "float32"),
        (f64(-0.3, 1.1), "float64"),
        (f64(-1.7e308, 1.7e308), "float64"),
        (f64(5e-324, 7e300), "float64"),
        (f64(-5e-323, 5e-324), "float64"),
    ],
    ids=str,
)
def test_a_value_beside_an_edge_is_in_its_own_bin(engine, ends, dtype):
    for bins in 2, 14, 49:
        values = around_each_edge(*ends.tolist(), bins, dtype)
        got = engine.execute(ops.HistogramFixedWidth(values, ends, bins))
        assert got.tolist() == counted(values, *ends.tolist(), bins)
        if ends.dtype == dtype:
            values = np.append(values.clip(*ends), ends)
            got = engine.execute(ops.Histogram(values, bins))
            assert got.tolist() == counted(values, *ends.tolist(), bins)


def test_many_values_on_edges_are_counted_alike(engine):
    values = np.arange(70_000.0) % 7
    assert engine.execute(ops.Histogram(values, 42)).tolist()[::7] == [10_000] * 6


def test_a_bare_range_of_integers_keeps_its_digits(client):
    op = ops.HistogramFixedWidth(i64(1, 2, 3) + 2**62, [2**62 + 1, 2**62 + 5], 2)
    assert client.execute(op).tolist() == [2, 1]


@pytest.mark.parametrize(
    ("start", "stop", "dtype"),
    [
        (-30, 30, "int8"),
        (7, -113, "int32"),
        (-(2**63), 2**63 - 1, "int64"),
        (2**64 - 1, 2**64 - 45, "uint64"),
        (-1, 1, "float64"),
        (-0.3, 0.7, "float64"),
        (1, 1e-300, "float64"),
        (1.7e308, -1.6e308, "float64"),
        (3e-305, -1e-304, "float64"),
        (2**60 + 1, 2**60 + 5000, "float64"),
        (-0.1, 2, "float32"),
        (2**60 + 2**36 - 9, 2**60 + 2**36 + 30, "float32"),
        (PAST_A_TIE, 9, BFLOAT16),
    ],
)
def test_evenly_spaced_numbers_are_rounded_once(engine, start, stop, dtype):
    for count in 2, 7, 23, 99:
        step = (Fraction(stop) - Fraction(start)) / (count - 1)
        want = elements([Fraction(start) + k * step for k in range(count)], dtype)
        assert engine.execute(ops.Linspace(start, stop, count, dtype=dtype)).tolist() == want
        if count > 2 and np.dtype(dtype).kind not in "iu":
            got = engine.execute(ops.Range(start, stop, step := float(step), dtype=dtype)).tolist()
            assert len(got) in (count - 1, count)
            assert got == elements(
                [Fraction(start) + k * Fraction(step) for k in range(len(got))], dtype
            )


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_long_range_is_as_exact_as_a_short_one(engine, dtype):
    got = engine.execute(ops.Linspace(-(10**17), 3 * 10**16, 100_004, dtype=dtype))
    exact = [Fraction(13 * 10**16 * k, 100_003) - 10**17 for k in range(0, 100_004, 331)]
    assert got[::331].tolist() == elements(exact, dtype)


@pytest.mark.parametrize("copies", [1, 40_000])
@pytest.mark.parametrize(
    "x",
    [
        f64(PAST_A_TIE, -3.0234374999, 1 + 2**-8, 2.0**-134 + 2.0**-170, 3.39617752e38),
        i32(2**30 + 2**22 + 1, -(2**30 + 3 * 2**22 - 1)),
        i64(-(2**62 + 2**54 + 1), -(2**62 + 3 * 2**54 - 1), 2**63 - 1, -(2**63), 257, -259),
        i64(257, -259, 0, 2**24 - 1),
        u64(2**63 + 2**55 + 1, 2**63 + 2**39 + 1),
    ],
    ids=lambda x: x.dtype.name,
)
def test_a_cast_rounds_once(engine, x, copies):
    for dtype in BFLOAT16, "float32":
        got = engine.execute(ops.Cast(np.tile(x, (copies, 1)), dtype))
        assert (got.astype(float) == elements(x.tolist(), dtype)).all()


def test_a_large_cast_keeps_what_is_not_finite(engine):
    x = np.tile(f64(math.nan, -math.inf, 1e300, -0.0), 20_000)
    assert_close(
        engine.execute(ops.Cast(x, BFLOAT16))[-4:], bf16(math.nan, -math.inf, math.inf, 0), 0
    )


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        (PAST_A_TIE, BFLOAT16),
        (1 + 2**-11 + 2**-40, "float16"),
        (2**62 + 2**54 + 1, BFLOAT16),
        (2**62 + 2**38 + 1, "float32"),
    ],
)
def test_a_number_is_rounded_once_however_it_comes(engine, number, dtype):
    zero, want = np.zeros(1, dtype), nearest(number, dtype)
    uses = [
        ops.Fill(1, number, dtype=dtype),
        ops.FillAs(zero, number),
        ops.OneHot([0], 1, on=number, dtype=dtype),
        ops.Pad(zero, [1, -1], pad_value=number),
        ops.ScalarSet(zero, number),
        ops.ScalarMax(zero, number),
        ops.ClipByValue(zero, number, math.inf),
        ops.RectifiedLinear(zero, cutoff=number),
        ops.AddOp(zero, number),
        ops.Range(number, 1.5 * number, number, dtype=dtype),
        ops.Linspace(number, 0, 1, dtype=dtype),
    ]
    assert [engine.execute(op).item() for op in uses] == [want] * len(uses)
    assert engine.execute(ops.ScalarEquals(np.array(want, dtype), number))
    for given in [number], np.array([number]):
        assert opwire.Graph().constant("c", given, dtype).value.item() == want


@pytest.mark.parametrize("count", [1, 5000])
def test_json_is_rounded_once(http, count):
    tensor = {"dtype": "bfloat16", "data": [PAST_A_TIE] * count}
    reply = http.post("execute", json={"name": "identity", "tensors": [tensor]})
    assert set(outputs_of(reply)[0].tolist()) == {1 + 2**-7}


@pytest.mark.parametrize("size", [1, 70_000])
def test_a_wide_result_is_narrowed_once(engine, size):
    ones, past = np.ones(size, BFLOAT16), 2**-8 + 2**-30
    for op in [
        ops.ScalarAdd(ones, past),
        ops.ScalarReverseSubtraction(-ones, past),
        ops.Sum(np.tile(bf16(1, 2**-8, 2**-30), (size, 1)), axis=1),
    ]:
        assert set(engine.execute(op).tolist()) == {1 + 2**-7}


def test_a_distance_between_large_integers_is_exact(engine):
    op = ops.MatchConditionTransform(i64(2**60 + 1, 2**60 + 2), eps=2**60 + 1)
    assert engine.execute(op).tolist() == [True, False]


@pytest.mark.parametrize(
    "x",
    [
        i64(1, 2, 4, 9) + 1_700_000_000_000_000_000,
        i64(2**63 - 1, -(2**63), 2**62 + 7, -(2**62)),
        i64(3, -5, 2**40, 0),
        u64(2**64 - 1, 2**64 - 2, 2**64 - 6, 2**64 - 1),
    ],
    ids=["nanoseconds", "cancelling", "small", "uint64"],
)
def test_statistics_of_wide_integers_keep_their_low_digits(engine, x):
    values, rows = list(map(Fraction, x.tolist())), np.stack([x, x[::-1]])
    mean, variance = statistics.mean(values), statistics.pvariance(values)
    gaps = [abs(a - b) for a, b in zip(values, reversed(values), strict=True)]
    for op, want in [
        (ops.Mean(rows, axis=1), [mean] * 2),
        (ops.ReduceVariance(rows, axis=1), [variance] * 2),
        (ops.ReduceStdev(x), math.sqrt(variance)),
        (ops.Standardize(x), [(value - mean) / math.sqrt(variance) for value in values]),
        (ops.ManhattanDistance(*rows), sum(gaps)),
        (ops.EuclideanDistance(*rows), math.hypot(*gaps)),
        (ops.HammingDistance(*rows), sum(map(bool, gaps)) / 4),
    ]:
        assert_close(engine.execute(op), np.array(want, float), 1e-15)
    assert_close(np.stack(engine.execute(ops.Moments(x))), f64(mean, variance), 1e-15)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("length", [1, 3, 300])
def test_sums_of_integers_are_rounded_only_at_the_end(engine, dtype, length):
    """With a sign, all but one of the terms cancel. Python's integers give the true sums."""
    rng, ends = np.random.default_rng(length), np.iinfo(dtype)
    x, y = rng.integers(ends.min + 1, ends.max, (2, 2, length), dtype)
    small = rng.integers(ends.min and -9, 9, (2, 1), dtype)
    x, y = np.hstack([x, small, -x]), np.hstack([y, small[::-1], y])
    x[1, 0] = ends.min or ends.max
    exact, other, count = x.astype(object), y.astype(object), x.shape[1]
    ids, totals = np.full(count, 1), exact.sum(1)
    narrow = y[0].astype("uint16")
    for op, want in [
        (ops.Dot(x, y, axis=1), (exact * other).sum(1)),
        (ops.Dot(x[0], narrow), exact[0] @ narrow.astype(object)),
        (ops.Dot(x, y, axis=1, all_distances=True), exact @ other.T),
        (ops.MergeAvg(list(x.T)), totals / count),
        (ops.MergeAvg([x[0], narrow]), (exact[0] + narrow.astype(object)) / 2),
        (ops.SegmentMean(x.T, ids), [[0, 0], totals / count]),
        (ops.UnsortedSegmentSqrtN(x.T, ids, 2), [[0, 0], totals / math.sqrt(count)]),
    ]:
        assert_close(engine.execute(op), np.array(want, float), 5e-16)


def test_a_mean_of_large_arrays_of_integers_is_exact(engine):
    counts = np.arange(100_000)
    got = engine.execute(ops.MergeAvg([counts + 2**62, i64(-(2**62))]))
    assert_close(got, counts / 2, 0)


@pytest.mark.parametrize("power", [-300, -62, 62, 300])
def test_a_determinant_loses_no_digits_to_its_size(engine, power):
    """A logarithm as large as these has an error of tens or hundreds of ulps."""
    x = f64([2, 1, 0], [1, 3, 1], [0, 1, 4])
    for side, want, rtol in [(1, 2, 0), (2, 5, 0), (3, 18, 1e-15)]:
        batch = np.stack([x * 2.0**power, x, 0 * x])[:, :side, :side]
        got = engine.execute(ops.MatrixDeterminant(batch))
        assert_close(got, f64(want * 2.0 ** (power * side), want, 0), rtol)
        assert engine.execute(ops.MatrixDeterminant(batch[0])) == got[0]
