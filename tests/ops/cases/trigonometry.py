import math

import numpy as np

from opwire import ops
from tests.support.case import VAST, Case, Sample, f16, f32, f64, i8, inf, nan, positive, signed

ANY, UNIT = f64(-700, -2, 0, 1e-30, 0.5), f64(-1 + 2.0**-40, 0, 1e-30, 0.5)
POINTS = {
    ops.Sin: [*ANY, 1e22],
    ops.Cos: [*ANY, 1e22],
    ops.Tan: [*ANY, math.pi / 2],
    ops.ASin: [*UNIT, 1],
    ops.ACos: [*UNIT, 1],
    ops.ATan: [*ANY, inf],
    ops.Sinh: [*ANY, -inf],
    ops.Cosh: [*ANY, -inf],
    ops.ASinh: [*ANY, -1e300],
    ops.ACosh: [1, 1 + 2.0**-40, 2, 1e300],
    ops.ATanh: UNIT,
}

CASES = [
    *(
        Case(op(f64(*xs, nan)), want=[[*map(getattr(math, op.op_name), xs), nan]], rtol=1e-15)
        for op, xs in POINTS.items()
    ),
    Case(ops.Sin(f16(1, inf)), want=[[math.sin(1), nan]]),
    Case(ops.Cos(np.int8(0)), want=[1], dtype="float64"),
    Case(ops.Tan(VAST), want=[VAST]),
    Case(ops.ASin(f32(1.5)), want=[[nan]]),
    Case(ops.ACosh(f32(0.5)), want=[[nan]]),
    Case(ops.ATanh(i8(-1, 1, 2)), want=[[-inf, inf, nan]], dtype="float64"),
    Case(ops.TanDerivative(f64(0, math.pi / 3, inf)), want=[[1, 4, nan]], rtol=1e-15),
    Case(ops.Tanhderivative(f64(0, 30, -inf)), want=[[1, math.cosh(30) ** -2, 0]], rtol=1e-14),
    Case(ops.ASinBp(f64(0, -0.6, 1, 2), f64(3, 4, 1, 1)), want=[[3, 5, inf, nan]], rtol=1e-15),
    Case(ops.ATanhBp(f64(0, -0.5, 1), f64(3, 3, 1)), want=[[3, 4, inf]]),
    Case(ops.ATanBp(f64(-2, 2.0**600, inf), f64(10, 2.0**900, 1)), want=[[2, 2.0**-300, 0]]),
]

GRADIENTS = [
    *(op(1 + positive(3) if op is ops.ACosh else signed(3)) for op in POINTS),
    *(Sample(op(signed(3)), order=1) for op in (ops.TanDerivative, ops.Tanhderivative)),
    *(op(signed(3), signed(3)) for op in (ops.ASinBp, ops.ATanBp, ops.ATanhBp)),
]
