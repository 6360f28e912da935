from math import log

from opwire.ops import (
    LogSoftMax,
    LogSoftMaxDerivative,
    LogSoftmaxGrad,
    SoftMax,
    SoftmaxBp,
    SoftmaxGrad,
)
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i32, inf, nan, signed

LN2, LN3 = log(2), log(3)

CASES = [
    # ln(1 + e^-50) is e^-50 to every digit.
    Case(LogSoftMax(f64(0, -50)), want=[[-1.9287498479639178e-22, -50]], rtol=1e-15),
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
    Case(
        SoftmaxBp(f64([0], [LN3], [-inf]), f64([16], [32], [5]), axis=0),
        want=[[[-3], [3], [0]]],
        rtol=1e-14,
        nd4j={"iArgs": [0]},
    ),
    Case(SoftmaxBp(3, 2), want=[0]),
    Case(LogSoftMaxDerivative(f64(0, LN3, -inf), f64(4, 7, 1)), want=[[1, -2, 1]], rtol=1e-14),
    Case(LogSoftMaxDerivative(f16(60000, -60000), f16(1, 2)), want=[[-2, 2]]),
    Case(
        SoftmaxGrad(f64([1], [2.0**-70], [0]), f64([3], [1], [inf]), axis=0),
        want=[[[2.0**-69], [-(2.0**-69)], [0]]],
        nd4j={"iArgs": [0]},
    ),
    Case(
        SoftmaxGrad(f32([nan, nan], [nan, nan]), f32([0, 0], [1, 1])), want=[[[0, 0], [nan, nan]]]
    ),
    Case(
        SoftmaxGrad(f64(0.875, 0.125), f64(2.0**1023, -(2.0**1023))),
        want=[[7 * 2.0**1018, -7 * 2.0**1018]],
    ),
    Case(SoftmaxGrad(VAST, VAST), want=[VAST]),
    Case(LogSoftmaxGrad(f32(1, 2.0**-40), f32(3, 0)), want=[[3 * 2.0**-40, -3 * 2.0**-40]]),
    Case(
        LogSoftmaxGrad(f64([nan, nan], [0.25, 0.75]), f64([0, 0], [4, 8])), want=[[[0, 0], [1, -1]]]
    ),
]

GRID, CUBE = signed(2, 3), signed(2, 3, 4)

GRADIENTS = [
    *(Sample(op(GRID), order=3) for op in (SoftMax, LogSoftMax)),
    *(Sample(op(CUBE, axis=1), order=3) for op in (SoftMax, LogSoftMax)),
    Sample(SoftMax(signed()), order=3),
    *(Sample(op(GRID, signed(2, 3), axis=0), order=1) for op in (SoftmaxBp, LogSoftMaxDerivative)),
    *(op(f64([0.9, 0.1, 0.2], [0.3, 0.4, 0.5]), GRID) for op in (SoftmaxGrad, LogSoftmaxGrad)),
]

MISTAKES = [
    ("softmax", [GRID], {"axis": 2}, "axes from -2 to 1"),
    ("log_softmax", [signed()], {"axis": 1}, "axis: expected"),
    ("softmax_bp", [GRID, GRID.T], {}, "gradient: expected a shape"),
    ("softmax_grad", [GRID, GRID.T], {}, "gradient: expected"),
    ("log_softmax_bp", [GRID, GRID], {"axis": -3}, "axes from -2 to 1"),
]

FORMS = [("softmax", [GRID], {"dimension": 0}, SoftMax(GRID, axis=0))]

DIFFERENCES = {
    "DeclarableOpsTests5.log_softmax_bp_test1": "ND4J's formula disagrees with finite differences"
}
