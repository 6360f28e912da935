"""With seed 0, a first element comes from the block that Philox's authors publish for all zeros."""

import math

import numpy as np
from scipy import stats

from opwire import ops
from tests.support.case import Case, Refusal, Sample, f32, f64, i32, inf, positive, signed, u64

LOW, HIGH = 0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C
U = LOW / 2**64  # 0.88
NORMAL = math.sqrt(-2 * math.log(U)) * math.cos(2 * math.pi * HIGH / 2**64)
FIRST = {"seed": 0, "dtype": "float64"}
CLOSE = {"dtype": "float64", "rtol": 1e-14}
ONES = 2**64 - 1

CASES = [
    Case(  # Random123's three known answers.
        ops.Philox(
            u64(0, ONES, 0x299F31D0_A4093822),
            u64(0, ONES, 0x85A308D3_243F6A88),
            u64(0, ONES, 0x03707344_13198A2E),
            np.array([[False], [True]]),
        ),
        [
            [
                [LOW, 0x41C83B0E_408F276D, 0x94FDCCEB_D16CFE09],
                [HIGH, 0x6D5451FD_A20BC7C6, 0x24126EA1_5001E420],
            ]
        ],
    ),
    Case(ops.GetSeed(seed=5), [5], "int64"),
    Case(ops.SetSeed(-5), [-5], "int64", nd4j={"iArgs": [-5]}),
    Case(
        ops.DistributionUniform([1], 1, 3, **FIRST),
        [[1 + 2 * U]],
        **CLOSE,
        nd4j={"iArgs": [6, 0], "tArgs": [1, 3]},
    ),
    Case(ops.DistributionUniform([], -3, 4, dtype="int8", seed=0), [LOW % 7 - 3], "int8"),
    Case(ops.UniformDistribution([2], 3, 3), [[3, 3]], "float32", nd4j={"iArgs": [2]}),
    Case(ops.UniformDistribution([], -1e308, 1e308, **FIRST), [(2 * U - 1) * 1e308], **CLOSE),
    Case(ops.RandomStandardNormal([1], **FIRST), [[NORMAL]], **CLOSE),
    Case(ops.RandomNormal([], 1, 2, seed=0), [1 + 2 * NORMAL], "float32", atol=1e-6),
    Case(ops.GaussianDistribution([1], means=f64(3), **FIRST), [[3 + NORMAL]], **CLOSE),
    Case(ops.LogNormalDistribution([], 1, **FIRST), [math.exp(1 + NORMAL)], **CLOSE),
    Case(ops.TruncatedNormalDistribution([], **FIRST), [stats.truncnorm.ppf(U, -2, 2)], **CLOSE),
    Case(ops.RandomExponential([], 4, **FIRST), [-math.log(U) / 4], **CLOSE),
    Case(ops.RandomBernoulli([1], 0.89, seed=0), [[1]], "float32", nd4j={"tArgs": [0.89]}),
    Case(ops.BernoulliDistribution([3], probabilities=f32(0.88, 1, 0), seed=0), [[0, 1, 0]]),
    Case(ops.BinomialDistribution([], 9, 0.4, seed=0), [stats.binom.ppf(U, 9, 0.4)], "float32"),
    Case(ops.BinomialDistribution([2], 3, probabilities=f32(1, 0, 1), seed=0), [[2, 2]]),
    Case(ops.BinomialDistributionEx([2], 7, probabilities=f32(1, 0), seed=0), [[7, 0]]),
    Case(ops.RandomPoisson([1], f64(6, 0), seed=0), [[[stats.poisson.ppf(U, 6), 0]]]),
    Case(ops.RandomGamma([], f64(1e30), f64(1e29), seed=0), [[10]], rtol=1e-13),
    Case(ops.RandomMultinomial(np.log([[4, 4, 1, 1.0]]), 1, seed=0), [[[2]]], "int64"),
    Case(
        ops.RandomMultinomial(f32(-inf, 0)[:, None], 3, batch_axis=1, dtype="int32", seed=1),
        [[[1], [1], [1]]],
        "int32",
        nd4j={"iArgs": [1, 9, 1]},
    ),
    Case(ops.Choice(i32(5, 6, 7), f32(0.8, 0.1, 0.1), [1], seed=0), [[6]]),
    Case(ops.RandomShuffle(np.array([[1, 2]] * 3), seed=1), [[[1, 2]] * 3]),
    Case(ops.RandomCrop(np.arange(11), [2], seed=0), [[8, 9]], nd4j={"iArgs": [0]}),
    Case(ops.DropOut(f64(9), 0.9, seed=0), [[10]], nd4j={"iArgs": [0], "tArgs": [0.9]}),
    Case(ops.DropOutInverted(f32(inf, 2), 0.8, noise_shape=[1], seed=0), [[0, 0]]),
    Case(ops.DropOutBp(f64(0), f64(9), 0.9, seed=0), [[10]]),
    Case(ops.AlphaDropOut(f64(9), 0.5, 2, -3, 1, seed=0), [[-5]], nd4j={"tArgs": [0.5, 2, 1, -3]}),
    Case(ops.AlphaDropOutBp(f64(9), f64(5), 0.9, 2, -3, 1, seed=0), [[10]]),
    Case(ops.ProbablisticMerge(i32(1), i32(2), 0.9, seed=0), [[2]]),
    Case(ops.LinspaceRandom(1, 2, 3), [[1, 1.5, 2]], "float32"),
    Case(ops.LinspaceRandom(1, 0, 3, step=2), [[1, 3, 5]], "float32"),
]

REFUSALS = [
    Refusal(ops.RandomGamma([2], f32(1, 0)), "alpha: expected finite positive numbers, got 0"),
    Refusal(ops.RandomPoisson([2], f32(math.nan)), "rate: expected numbers from 0"),
    Refusal(ops.RandomBernoulli([1], probabilities=f32(2)), "probabilities: expected numbers"),
    Refusal(ops.RandomMultinomial(f32(-inf, -inf)[None], 1), "logits: expected a finite largest"),
]

MISTAKES = [
    ("dropout", [[1]], {"p": 1.5}, "p: expected a probability"),
    ("dropout_bp", [[1], [1]], {"p": 0.5}, "seed: expected the seed that the forward op"),
    ("random_normal", [[2]], {"dtype": "int32"}, "dtype: expected floats"),
    ("randomuniform", [[2]], {"max": 300, "dtype": "uint8"}, "expected a value that uint8 holds"),
    ("random_crop", [[1, 2], [3]], {}, "shape: expected a shape that fits"),
]

FORMS = [
    ("randomuniform", [[2], 1, 5], {"i_args": [9]}, ops.DistributionUniform([2], 1, 5, dtype=9)),
    ("random_gamma", [[2], f32(3)], {"i_args": [7]}, ops.RandomGamma([2], f32(3), seed=7)),
    ("dropout", [f32(1), 7], {"p": 1, "seed": "tensor"}, ops.DropOut(f32(1), 1, seed=7)),
]

X, MEANS = signed(2, 3), {"means": signed(3), "seed": 1, "dtype": "float64"}
GRADIENTS = [
    *[cls(X, 0.6, seed=1) for cls in (ops.DropOut, ops.DropOutInverted)],
    ops.DropOut(X, 0.6, noise_shape=[1, 3], seed=1),
    ops.AlphaDropOut(X, 0.6, 2, -3, 1, seed=1),
    ops.ProbablisticMerge(X, signed(2, 3), 0.5, seed=1),
    ops.RandomShuffle(signed(4, 2), seed=1),
    ops.RandomCrop(signed(4, 3), [2, 2], seed=1),
    Sample(ops.Choice(signed(3), positive(3), [4], seed=1), fixed=("probabilities",)),
    ops.RandomStandardNormal([2, 3], **MEANS),
    ops.RandomNormal([2, 3], **MEANS),
    ops.LogNormalDistribution([2, 3], **MEANS),
    ops.TruncatedNormalDistribution([2, 3], **MEANS),
]
NO_GRADIENT = {
    **dict.fromkeys(
        [ops.RandomBernoulli, ops.BernoulliDistribution, ops.RandomPoisson], "it gives counts"
    ),
    **dict.fromkeys([ops.BinomialDistribution, ops.BinomialDistributionEx], "it gives counts"),
    ops.RandomGamma: "a rejection sampler jumps, so test_random.py checks it against quantiles",
}
