import numpy as np

from opwire import ops
from tests.support.case import VAST, Case, Sample, f32, f64, inf, nan, positive, signed

ENDS = [(f32, 2.0**126, 2.0**-149), (f64, 2.0**1022, 2.0**-1074)]
"""For each dtype, a quarter of the first power of two that overflows, and the smallest float."""


def _at_the_ends(make, big, tiny):
    yield Case(ops.PowerProduct([make(3 * big, 6), make(3 * big, 4)], [2, -1]), [[3 * big, 9]])
    yield Case(ops.PowerProduct([make(tiny), make(3 * tiny, 1)], [-2, 2]), [[9, inf]])
    yield Case(ops.AffineMap(make(3 * big, 0), -3 * big, 1, 4, 0), want=[[1.5 * big, 0.75 * big]])
    yield Case(ops.AffineMap(make(big, 0), 0, 6, 1, -3 * big), want=[[3 * big, -3 * big]])
    yield Case(ops.AffineMap(make(big), 0, tiny, big, tiny), want=[[2 * tiny]])
    yield Case(ops.Fma(make(big, 1), 6, make(-3 * big, 1)), want=[[3 * big, 7]])
    yield Case(ops.SqrtFma(make(big, tiny), make(2.25 * big, 9 * tiny), 0), [[1.5 * big, 3 * tiny]])
    rows = make([3 * big, 3 * big, 3 * big, -3 * big], [tiny] * 4, [1, 1, 1, 1], [0] * 4)
    scales = [2.0**64, 2.0**-64, 1, 1]
    lengths = [big / 2**64 * 6, tiny * 2**65, 2, 0]
    yield Case(ops.ScaledNorm(rows, axis=1), want=[lengths, scales])
    yield Case(ops.ScaledSum(rows, axis=1), want=[[lengths[0], tiny * 2**66, 4, 0], scales])
    x, y = make([big, big, 1], [tiny, 0, 1]), make([8, -7, 0])
    yield Case(ops.SumOfProducts(x, y, axis=1), want=[[big, 8 * tiny]])
    yield Case(
        ops.ScaledDifference(make([3 * big, 1], [tiny, 0]), make([-3 * big], [0]), axis=1),
        want=[[[3 * big, 1.5 * big], [tiny, 0]], [[2], [1]]],
    )


CASES = [
    *(case for ends in ENDS for case in _at_the_ends(*ends)),
    Case(
        ops.PowerProduct(
            [f32(0, 0, 0, 1, 0), f32(inf, 1, nan, 1, 1), f32(1, 0, 0, 0, nan)], [1, 1, -1]
        ),
        want=[[0, 0, nan, inf, nan]],
    ),
    Case(ops.PowerProduct([f64(2, -4)], [-1]), want=[[0.5, -0.25]], nd4j={"iArgs": [-1]}),
    Case(ops.PowerProduct([f64(2, -4)], [1]), want=[[2, -4]]),
    Case(ops.SqrtFma(f64(3, 1, inf), 3, f64(16, -4, 0)), want=[[5, nan, inf]]),
    Case(ops.ScaledNorm(VAST), want=[0, 1]),
    Case(ops.SumOfProducts(VAST, VAST), want=[0]),
    Case(ops.SumOfProducts(f64([inf, 1], [inf, -inf]), f64([1e-300, 1]), axis=1), [[inf, nan]]),
    # Each product is subnormal in float32, and the sum is not.
    Case(
        ops.SumOfProducts(*[np.full(2**16, 3 * 2.0**-76, "float32")] * 2, keep_dims=True),
        want=[[9 * 2.0**-136]],
    ),
    Case(
        ops.Unscale(np.float32([[2, 6], [3, 5]]), np.float32([[2], [1]])), want=[[[1, 3], [3, 5]]]
    ),
    Case(ops.Unscale(np.float32([2, 6]), 1), want=[[2, 6]]),
]

MISTAKES = [
    ("power_product", [[1], [2]], {"powers": [1]}, "powers: expected 2 number"),
    ("power_product", [[1]], {"powers": [0]}, "but not 0"),
    ("power_product", [[1]], {"powers": [65]}, "from -64 to 64"),
    ("sum_of_products", [[[1]], [1]], {}, "y: expected"),
]

GRADIENTS = [
    Sample(ops.PowerProduct([signed(2, 3), signed(3), signed(2, 1)], [2, -1, 1]), order=3),
    ops.AffineMap(signed(2, 3), signed(3), signed(3), signed(2, 1), signed(3)),
    ops.Fma(signed(2, 3), signed(3), signed(2, 1)),
    ops.SqrtFma(positive(2, 3), positive(3), positive(2, 1)),
    ops.ScaledNorm(signed(2, 3), axis=1),
    ops.ScaledSum(signed(2, 3), axis=0),
    ops.SumOfProducts(signed(2, 3), signed(1, 3), axis=1),
    ops.ScaledDifference(signed(2, 3), signed(2, 1), axis=1),
    ops.Unscale(signed(2, 3), signed(2, 1)),
]
