from math import cosh, exp, log

import numpy as np

from opwire.ops import Identity, LogSoftMax, Sigmoid, SigmoidBp, SoftMax, StopGradient, Tanh, TanhBp
from opwire.ops import RectifiedLinear as Relu
from opwire.ops import RectifiedLinearDerivative as ReluBp
from tests.support.case import VAST, Case, bf16, bools, f16, f32, f64, i8, i32, i64, inf, nan

LN2, LN3 = log(2), log(3)

NO_GRADIENT = {StopGradient: "its rule is meant to disagree with differences"}

CASES = [
    Case(Identity(bools(True, False)), want=[[True, False]]),
    Case(Identity(bf16(nan, -inf, 3)), want=[[nan, -inf, 3]]),
    Case(StopGradient(np.int64(2**62 + 1)), want=[2**62 + 1]),
    Case(Sigmoid(f64(0, LN3, -700)), want=[[0.5, 0.75, exp(-700)]], rtol=1e-15),
    Case(Sigmoid(f32(-inf, -1000, 1000, inf, nan)), want=[[0, 0, 1, 1, nan]]),
    Case(Sigmoid(f16(-12)), want=[[1 / (1 + exp(12))]]),
    Case(Sigmoid(np.uint8(1)), want=[1 / (1 + exp(-1))], dtype="float64", rtol=1e-15),
    Case(SigmoidBp(f64(0, LN3), f64([1], [16])), want=[[[1 / 4, 3 / 16], [4, 3]]], rtol=1e-15),
    # From the rounded sigmoid or tanh, these would be 0.
    Case(SigmoidBp(f64(100, -100), 1), want=[[exp(-100)] * 2], rtol=1e-15),
    Case(TanhBp(f64(100, -100), 1), want=[[cosh(100) ** -2] * 2], rtol=1e-15),
    Case(SigmoidBp(f32(-inf, -1000, inf, nan), 1), want=[[0, 0, 0, nan]]),
    Case(TanhBp(f32(-inf, -1000, 0, inf, nan), 3), want=[[0, 0, 3, 0, nan]]),
    Case(TanhBp(LN2, 25), want=[16], rtol=1e-15),
    Case(Tanh(f64(LN2, 1e-30, -inf, 1000, nan)), want=[[0.6, 1e-30, -1, 1, nan]], rtol=1e-15),
    Case(Tanh(bf16(0, 20)), want=[[0, 1]]),
    Case(Relu(f32(-inf, -1, 2, nan)), want=[[0, 0, 2, nan]], nd4j={"tArgs": [0]}),
    Case(Relu(f16(0, 1), cutoff=0.5), want=[[0.5, 1]], nd4j={"tArgs": [0.5]}),
    Case(Relu(i64(0, 2**62 + 2), cutoff=2**62 + 1), want=[[2**62 + 1, 2**62 + 2]]),
    Case(Relu(np.int8(-5), cutoff=-3.0), want=[-3]),
    Case(ReluBp(f64(-1, 0, 2), f64(inf, nan, 3)), want=[[0, 0, 3]]),
    Case(
        ReluBp(i8(1, 2), f16([3], [4]), scalar=1),
        want=[[[0, 3], [0, 4]]],
        dtype="float16",
        nd4j={"tArgs": [1]},
    ),
    Case(
        SoftMax(f64([0, LN3], [5, 5])),
        want=[[[0.25, 0.75], [0.5, 0.5]]],
        rtol=1e-15,
        nd4j={"iArgs": [-1]},
    ),
    Case(
        SoftMax(f32([1e30, -1e30, 0], [1e30, -1e30, -inf]), axis=0),
        want=[[[0.5, 0.5, 1], [0.5, 0.5, 0]]],
    ),
    Case(SoftMax(f64([nan, 0], [inf, 0], [-inf, -inf])), want=[[[nan] * 2] * 3]),
    Case(SoftMax(f16(60000, 60000, -60000)), want=[[0.5, 0.5, 0]]),
    Case(SoftMax(i32(7, 7)), want=[[0.5, 0.5]], dtype="float64"),
    Case(SoftMax(3), want=[1]),
    Case(SoftMax(VAST), want=[VAST]),
    Case(
        LogSoftMax(f64([0], [LN3]), axis=0),
        want=[[[-2 * LN2], [LN3 - 2 * LN2]]],
        rtol=1e-15,
        nd4j={"iArgs": [0]},
    ),
    Case(LogSoftMax(f32(1000, -1000, -inf)), want=[[0, -2000, -inf]]),
    Case(LogSoftMax(f64(1e300, 1e300)), want=[[-LN2, -LN2]], rtol=1e-15),
    Case(LogSoftMax(3), want=[0]),
    Case(LogSoftMax(VAST, axis=0), want=[VAST]),
]
