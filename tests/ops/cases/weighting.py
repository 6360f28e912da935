from opwire import ops
from tests.support.case import (
    Case,
    f32,
    inf,
    nan,
    signed,
)

CASES = [
    Case(ops.Weigh(f32(0, inf, 0, 2, inf), f32(-inf, 0, nan, 3, 2)), want=[[0, 0, nan, 6, inf]]),
]

GRADIENTS = [ops.Weigh(signed(2, 3), signed(3))]
