"""The CUDA kernels that hold a loop of the portable kernel's, against that kernel."""

import numpy as np
import pytest

import opwire
from opwire import ops

SIZES = [1e-300, 1e-5, 0.3, 0.5, 0.5001, 1, 1.5, 2, 2.9, 3, 7.5, 8, 41, 180, 2e5, 2.001e5, 1e300]
VALUES = np.array([0, *SIZES, np.inf, np.nan, -0.4999, -0.5, -1, -2.3, -7, -np.inf])


@pytest.mark.parametrize(
    "op",
    [
        *[ops.Igamma, ops.Igammac, ops.IgammaDerivative, ops.GammaDensity],
        *[ops.Polygamma, ops.Zeta, ops.ZetaDerivative],
    ],
)
def test_special_functions_on_every_pair_of_edge_values(cuda, portable, op):
    op = op(VALUES[:, None], VALUES)
    np.testing.assert_allclose(cuda.execute(op), portable.execute(op), 1e-11, 1e-300)


@pytest.mark.parametrize(
    "op",
    [
        ops.RandomGamma((60,), np.array([0.2, 1, 7, 1e9]), seed=1),
        ops.RandomPoisson((60,), np.array([0, 0.3, 9.9, 10, 3e4]), seed=2),
        ops.BinomialDistributionEx((60, 5), 70, probabilities=[0, 0.1, 0.4, 0.8, 1], seed=3),
    ],
    ids=lambda op: op.op_name,
)
def test_a_seed_gives_the_portable_kernels_draws(cuda, portable, op):
    np.testing.assert_allclose(cuda.execute(op), portable.execute(op), 1e-12)


@pytest.mark.parametrize("rate", [np.nan, np.inf, -1])
def test_a_draw_ends_though_its_parameter_is_out_of_range(cuda, rate):
    with pytest.raises(opwire.InvalidArgumentError, match="rate: expected numbers from 0"):
        cuda.execute(ops.RandomPoisson((2,), np.array([rate]), seed=1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("window", "steps"),
    [
        ((3, 2), {"strides": (2, 1), "padding": ((1, 1), (0, 3))}),
        ((2, 3), {"strides": (3, 2), "dilations": (2, 3), "padding": ((0, 1), (2, 2))}),
        ((1, 1), {}),
    ],
)
def test_windows_with_strides_dilations_and_padding(cuda, portable, dtype, window, steps):
    rng = np.random.default_rng(0)
    x, weights = (
        rng.integers(-3, 4, size).astype(dtype) for size in [(2, 7, 8, 4), (6, 2, *window)]
    )
    with_nans = np.where(x == -3, np.nan, x)
    pooled, convolved = (
        ops.WindowMean(x, window, **steps),
        ops.Convolution(x, weights, groups=2, **steps),
    )
    gradients = [
        rng.integers(9, size=portable.execute(op).shape).astype(dtype) for op in (pooled, convolved)
    ]
    for op in [
        *[
            cls(each, window, **steps)
            for cls in (ops.WindowMax, ops.WindowArgmax)
            for each in (x, with_nans)
        ],
        pooled,
        ops.WindowMean(x, window, count_padding=True, **steps),
        ops.WindowMeanBp(x, gradients[0], window, **steps),
        convolved,
        ops.ConvolutionInputBp(x, weights, gradients[1], groups=2, **steps),
        ops.ConvolutionWeightsBp(x, weights, gradients[1], groups=2, **steps),
    ]:
        tolerance = 8 * np.finfo(dtype).eps
        got, want = cuda.execute(op), portable.execute(op)
        np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=repr(op), strict=True)
