from opwire.ops import BinCount, ConfusionMatrix, Histogram, HistogramFixedWidth, Tally, TallyPairs
from tests.support.case import (
    VAST,
    Case,
    Refusal,
    Sample,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    inf,
    nan,
    signed,
    u8,
)

IDS, WEIGHTS = i32(2, 0, 2, 3), f32(1, 10, 100, 1000)
PAIRS = i32(0, 2, 2), i32(1, 0, 0)

CASES = [
    Case(Tally(IDS, size=3), want=[[1, 0, 2]], dtype="int64"),
    Case(Tally(f32(1, 1), i64(2**62, 1), size=2), want=[[0, 2**62 + 1]], dtype="int64"),
    Case(BinCount(IDS.reshape(2, 2)), want=[[1, 0, 2, 1]]),
    Case(BinCount(IDS, WEIGHTS, min_length=5), want=[[10, 0, 101, 1000, 0]], dtype="float32"),
    Case(BinCount(IDS, 0.5, max_length=3), [[0.5, 0, 1]], "float64", nd4j={"iArgs": [0, 3]}),
    Case(BinCount(IDS, f32(), min_length=2, max_length=2), want=[[1, 0]], dtype="float32"),
    Case(BinCount(i8(127), dtype="uint8"), want=[[0] * 127 + [1]], dtype="uint8"),
    Case(BinCount(u8()), want=[[]], dtype="int32"),
    Case(TallyPairs([0, 1], [1, 1], num_classes=2), want=[[[0, 1], [0, 1]]]),
    Case(TallyPairs([0], [0], f16(3), num_classes=1), want=[[[3]]], dtype="float16"),
    Case(ConfusionMatrix(*PAIRS), want=[[[0, 1, 0], [0, 0, 0], [2, 0, 0]]], dtype="int64"),
    Case(ConfusionMatrix([0, 0], [0, 0], i8(100, 100)), want=[[[200]]]),
    Case(ConfusionMatrix([0], [1], f32(0.5)), want=[[[0, 0.5], [0, 0]]], dtype="float32"),
    Case(
        ConfusionMatrix([0], [0], num_classes=2, dtype="float64"),
        want=[[[1, 0], [0, 0]]],
        dtype="float64",
        nd4j={"iArgs": [2], "dArgs": [6]},
    ),
    Case(ConfusionMatrix(i64(), i64()), want=[VAST[:0]]),
    Case(Histogram(i8(-128, -1, 0, 127), 2), want=[[2, 2]], dtype="int64"),
    Case(Histogram(f64(-1.7e308, 1, 1.7e308), 3), want=[[1, 1, 1]], dtype="int64"),
    Case(Histogram(i64(0, 1, 2) + 2**62, 2), want=[[1, 2]]),
    Case(Histogram(i8(5), 2), want=[[1, 0]], dtype="int64"),
    Case(Histogram(f16(4, 4), 2), want=[[2, 0]], dtype="int64"),
    Case(Histogram(VAST, 2), want=[[0, 0]], dtype="int64"),
    Case(HistogramFixedWidth(f32(-inf, 0, 1, 2.5, 3, inf), [0, 3], 3), [[2, 1, 3]], "int64"),
    Case(HistogramFixedWidth(7, i32([0, 100])), want=[[0] * 7 + [1] + [0] * 92], dtype="int64"),
    Case(HistogramFixedWidth(VAST, [0, 1], 1), want=[[0]], dtype="int64"),
]

REFUSALS = [
    Refusal(BinCount([1, -1]), "values: expected values from 0 to .*, got -1"),
    Refusal(BinCount(f32(1, nan)), "values: expected whole numbers"),
    Refusal(ConfusionMatrix(*PAIRS, num_classes=2), "labels: expected values from 0 to 1, got 2"),
    Refusal(ConfusionMatrix([1], [-1]), "predictions: expected values from 0 to 1, got -1"),
    Refusal(Histogram(f32(1, inf), 2), "values: expected finite values"),
    Refusal(HistogramFixedWidth(f32(nan), [0, 1]), "values: .* got nan"),
    Refusal(HistogramFixedWidth(f32(1), [1, 1]), "values_range: expected finite values that rise"),
]

MISTAKES = [
    ("bincount", [IDS, [1, 2]], {}, "weights: expected a shape"),
    ("confusion_matrix", [[0], [0, 1]], {}, "predictions: expected the shape"),
    ("confusion_matrix", [*PAIRS, WEIGHTS], {}, "weights: expected the shape"),
    ("histogram", [IDS], {"num_bins": 0}, "num_bins: expected at least 1"),
    ("histogram_fixed_width", [IDS, [0]], {}, "values_range: expected two values"),
]

FORMS = [
    ("bincount", [IDS, 1, 3], {}, BinCount(IDS, min_length=1, max_length=3)),
    ("bincount", [IDS, 3, f32()], {}, BinCount(IDS, min_length=3, max_length=3)),
    ("bincount", [IDS], {"iArgs": [0, 3, 10]}, BinCount(IDS, max_length=3, dtype="int64")),
]

GRADIENTS = [
    Tally(IDS, signed(4), size=3),
    Sample(BinCount(IDS, signed(4), min_length=1, max_length=9), order=1),
    TallyPairs(*PAIRS, signed(3), num_classes=3),
    Sample(ConfusionMatrix(*PAIRS, signed(3)), order=1),
]
