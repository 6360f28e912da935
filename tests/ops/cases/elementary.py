from math import log

import numpy as np

from opwire import ops
from tests.support.case import Case, f16, f32, f64, inf, nan, positive, signed

TENS = f64(*[float(f"1e{k}") for k in range(-22, 23)])

CASES = [
    Case(ops.Log2(f64(8, 2.0**-1074, 2.0**29, 0, -1)), want=[[3, -1074, 29, -inf, nan]]),
    Case(ops.Log10(TENS), want=[np.arange(-22, 23)]),
    Case(ops.Trunc(f64(-1.5, 2.7, inf)), want=[[-1, 2, inf]]),
    Case(ops.Copysign(f64(1, -2, 3), f64(-0.0, 1, -inf)), want=[[-1, 2, -3]]),
    Case(ops.Nextafter(f16(0, 1, inf, nan), 0.5), want=[[2.0**-24, 1 - 2.0**-11, 65504, nan]]),
    Case(ops.Hypot(f32(3 * 2.0**100, nan), f32(2.0**102, -inf)), want=[[5 * 2.0**100, inf]]),
    Case(ops.Hypot(f64(3e300, 3e-300), f64(4e300, 4e-300)), want=[[5e300, 5e-300]], rtol=3e-16),
    Case(ops.Cbrt(f64(-27, 0, 2.0**-1074, inf)), want=[[-3, 0, 2.0**-358, inf]]),
    Case(
        ops.Logaddexp(f64(0, 1e3, -inf, inf), f64(0, 0, -inf, inf)),
        want=[[log(2), 1e3, -inf, inf]],
        rtol=2e-16,
    ),
]

GRADIENTS = [
    *(op(positive(3)) for op in (ops.Log2, ops.Log10)),
    *(op(signed(3)) for op in (ops.Trunc, ops.Cbrt)),
    *(
        op(signed(2, 1), signed(3))
        for op in (ops.Copysign, ops.Nextafter, ops.Hypot, ops.Logaddexp)
    ),
]
