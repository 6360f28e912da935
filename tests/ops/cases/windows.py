import numpy as np

from opwire import ops
from tests.support.case import Case, f32, f64, i8, inf, nan, signed


def line(*values):
    """One signal with one channel."""
    return np.reshape(values[0] if len(values) == 1 else f64(*values), (1, -1, 1))


X, TAPS = line(1, 2, 3, 4), f64([[1, 10]])
GRID = np.arange(12.0).reshape(1, 2, 3, 2)

CASES = [
    Case(ops.Convolution(X, TAPS, f64(100)), want=[line(121, 132, 143)]),
    Case(
        ops.Convolution(X, TAPS, strides=2, dilations=2, padding=[(2, -1)]),
        want=[line(10, 31)],
        nd4j={"iArgs": [1, 2, 1, 2, 2, 2, -1, 0, 1]},
    ),
    Case(ops.Convolution(X, TAPS, padding_mode="same"), want=[line(21, 32, 43, 4)]),
    Case(ops.Convolution(X, TAPS, padding_mode="same_lower"), want=[line(10, 21, 32, 43)]),
    Case(
        ops.Convolution(GRID, f64([[[1], [1]]], [[[1], [-1]]]), groups=2),
        want=[[[[[6, -6], [10, -6], [14, -6]]]]],
    ),
    Case(ops.Convolution(line(f32(3e38, 2e38)), f32([[4, -6]])), want=[[[[0]]]], atol=1e32),
    Case(ops.Convolution(np.ones((1, 2, 0)), np.ones((1, 0, 1)), f64(5)), want=[line(5, 5)]),
    Case(ops.ConvolutionTranspose(line(1, 2), TAPS, strides=3), want=[line(1, 10, 0, 2, 20)]),
    Case(
        ops.ConvolutionTranspose(
            line(1, inf), f64([[1, 2, 3]]), f64(5), sizes=[4], strides=2, padding_mode="same"
        ),
        want=[line(6, 7, inf, inf)],
    ),
    Case(ops.ConvolutionInputBp(X, TAPS, line(1, 2), strides=2), want=[line(1, 10, 2, 20)]),
    Case(ops.ConvolutionWeightsBp(X, TAPS, line(1, 10), strides=2), want=[[[[31, 42]]]]),
    Case(ops.WindowMax(line(1, nan, 3, 4), 2), want=[line(nan, nan, 4)]),
    Case(
        ops.WindowMax(line(i8(-3, -5, -4)), 2, strides=2, padding_mode="ceil"), want=[line(-3, -4)]
    ),
    Case(ops.WindowMax(X, 2**30, strides=3, padding_mode="same"), want=[line(4, 4)]),
    Case(ops.WindowArgmax(np.minimum(GRID, 7), (2, 3)), want=[[[[[8, 7]]]]], dtype="int64"),
    Case(
        ops.WindowArgmax(line(-inf, 1, nan, nan), 2, padding=[(2, 0)]),
        want=[line(-1, 0, 1, 2, 2)],
        dtype="int64",
    ),
    Case(ops.WindowMean(X, 3, padding_mode="same"), want=[line(1.5, 2, 3, 3.5)]),
    Case(
        ops.WindowMean(X, 3, strides=3, padding=[(1, 0)], padding_mode="ceil", count_padding=True),
        want=[line(1, 3.5)],
    ),
    Case(ops.WindowMean(line(1.5e308, 1.5e308), 2), want=[[[[1.5e308]]]]),
    Case(ops.WindowMeanBp(X, line(2, 4), 2, dilations=2), want=[line(1, 2, 1, 2)]),
    Case(
        ops.Unfold(X, 2, strides=3, padding=[(1, 0)], pad_value=9),
        want=[[[[[9], [1]], [[3], [4]]]]],
    ),
    Case(ops.UnfoldBp(X, np.ones((1, 3, 2, 1)), 2), want=[line(1, 2, 2, 1)]),
]

MISTAKES = [
    ("convolution", [X[0], TAPS], {}, "x: expected a rank of at least 3"),
    ("convolution", [X, np.ones((1, 2, 1))], {}, "x: expected the 2 channels"),
    ("convolution", [X, TAPS], {"groups": 2}, "groups: expected a divisor"),
    ("convolution", [X, TAPS], {"strides": [0]}, "strides: expected 1 numbers"),
    ("convolution", [X, TAPS], {"dilations": [9]}, "expected an axis that holds a window of 10"),
    ("convolution_transpose", [X, TAPS], {"sizes": [9]}, "sizes: expected sizes that have"),
    ("window_max", [X], {"window": [2, 2]}, "window: expected a size for each of 1 axes"),
    ("window_max", [X], {"iArgs": [5, 2]}, "i_args: expected the length of window"),
]

STEPS = {"strides": (2, 1), "dilations": (1, 2), "padding_mode": "same"}
IMAGE, FILTERS, RESULT = signed(2, 3, 4, 2), signed(4, 1, 3, 2), signed(2, 2, 4, 4)

GRADIENTS = [
    ops.Convolution(IMAGE, FILTERS, signed(4), groups=2, **STEPS),
    ops.ConvolutionTranspose(RESULT, FILTERS, signed(2), sizes=(3, 4), groups=2, **STEPS),
    ops.ConvolutionInputBp(IMAGE, FILTERS, RESULT, groups=2, **STEPS),
    ops.ConvolutionWeightsBp(IMAGE, FILTERS, RESULT, groups=2, **STEPS),
    ops.WindowMax(IMAGE, (2, 2), **STEPS),
    ops.WindowMean(IMAGE, (3, 2), **STEPS),
    ops.WindowMeanBp(IMAGE, signed(2, 2, 4, 2), (3, 2), **STEPS),
]
