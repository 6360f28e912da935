import numpy as np

from opwire.ops import ScalarReverseSubtraction as RSub
from tests.support.case import Case, bf16, f16, f32, f64, i8, i32, i64, inf, nan, u8, u64

CASES = [
    Case(RSub([1, 2, 3], 10), want=[[9, 8, 7]], dtype="float64", nd4j={"tArgs": [10]}),
    Case(RSub(3, 0.5), want=[-2.5]),
    Case(RSub(f64([1, 2], [3, 4]).T, 0), want=[[[-1, -3], [-2, -4]]]),
    Case(RSub(np.broadcast_to(f32(1, 2), (2, 2)), 5), want=[[[4, 3], [4, 3]]]),
    Case(RSub(np.zeros((2**40, 0), "float32"), 1), want=[np.zeros((2**40, 0))]),
    Case(RSub(f32(inf, nan, -inf), 2), want=[[-inf, nan, inf]]),
    Case(RSub(f64(1, inf), inf), want=[[inf, nan]]),
    # num is not narrowed first.
    Case(RSub(f32(2**24), 2**24 + 1), want=[[1]]),
    Case(RSub(f64(2**53, inf), 2**53 + 1), want=[[1, -inf]]),
    Case(RSub(f32(2.0**127), 2.0**128), want=[[2.0**127]]),
    Case(RSub(f16(65504, 0), 70000), want=[[4496, inf]]),
    Case(RSub(bf16(256), 257), want=[[1]]),
    # Integers are exact, and wrap.
    Case(RSub(i64(2), 2**62 + 3), want=[[2**62 + 1]]),
    Case(RSub(u64(1, 2**64 - 1), 2**64 - 1), want=[[2**64 - 2, 0]]),
    Case(RSub(u8(1, 200), 0), want=[[255, 56]]),
    Case(RSub(i8(-128, 1), 127), want=[[-1, 126]]),
    Case(RSub(i32(1, 2), 5.0), want=[[4, 3]]),
]
