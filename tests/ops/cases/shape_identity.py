import numpy as np

from opwire import ops
from opwire.ops import Identity, StopGradient
from tests.support.case import (
    Case,
    Sample,
    bf16,
    bools,
    f16,
    inf,
    nan,
    signed,
)

NO_GRADIENT = {StopGradient: "its rule is meant to disagree with differences"}

CASES = [
    Case(Identity(bools(True, False)), want=[[True, False]]),
    Case(Identity(bf16(nan, -inf, 3)), want=[[nan, -inf, 3]]),
    Case(StopGradient(np.int64(2**62 + 1)), want=[2**62 + 1]),
    Case(ops.IdentityBp(f16(1, nan), f16(3, 4)), want=[[3, 4]]),
    Case(
        ops.IdentityN([bools(True), f16([1, 2]), np.int8(3)]),
        want=[[True], [[1, 2]], 3],
        dtype=["bool", "float16", "int8"],
    ),
    Case(ops.OldAssign(bools(1, 0)), want=[[1, 0]]),
]

SQUARE = signed(3, 3)

GRADIENTS = [
    Sample(Identity(signed(2, 3)), order=3),
    Sample(ops.OldAssign(signed(3)), order=1),
    Sample(ops.IdentityBp(signed(2, 3), signed(2, 3)), order=1),
    ops.IdentityN([SQUARE, signed(2, 3), SQUARE]),
]
