import numpy as np

from opwire.ops import SlidingDot
from tests.support.case import Case, f16, f32, f64, i8, inf, signed

CASES = [
    Case(SlidingDot(f64(1, 2, 3), f64(1, 10)), want=[[21, 32]]),
    Case(SlidingDot(f16(1, 2), f16(1, 10, 100), full=True), want=[[100, 210, 21, 2]]),
    Case(SlidingDot(f32(1, 2), f32(1, inf), full=True), want=[[inf, inf, 2]]),
    Case(SlidingDot(f32(2**24, 1, -(2**24)), f32(1, 1, 1)), want=[[1]]),
    Case(SlidingDot(i8(100, 1), i8(3)), want=[[44, 3]]),
    Case(SlidingDot(np.array([1j, 2]), np.array([1j, 1])), want=[[1]]),
]

MISTAKES = [
    ("sliding_dot", [[1], [1, 2]], {}, "taps: expected at most as many"),
    ("sliding_dot", [[1], []], {}, "taps: expected a vector that is not empty"),
]

GRADIENTS = [SlidingDot(signed(4), signed(2)), SlidingDot(signed(2), signed(3), full=True)]
