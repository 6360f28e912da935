from itertools import product

import numpy as np

from opwire import Spec
from opwire.ops import Mmul, MmulBp
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    inf,
    nan,
    positive,
    signed,
)

A, B = f64([1, 2], [3, 4]), f64([1, 0, 2], [0, 1, 3])
X, Y = np.arange(12.0).reshape(2, 1, 2, 3), np.arange(36.0).reshape(3, 3, 4) - 9


def transposed(x, y, flags):
    """Each operand is stored as its flag says, so that the product stays the same."""
    stored = [
        v.mT if flag else v
        for v, flag in zip((x, y, np.einsum("...ij,...jk", x, y)), flags, strict=True)
    ]
    named = dict(zip(("transpose_x", "transpose_y", "transpose_z"), flags, strict=True))
    return Case(Mmul(*stored[:2], **named), want=stored[2:], nd4j={"iArgs": list(flags)})


def of_integers(dtype, lowest, highest):
    """Large enough to be split into digits. Python's integers give the answer."""
    rng = np.random.default_rng(0)
    x, y = (rng.integers(lowest, highest, s, dtype, True) for s in [(2, 60, 63), (63, 50)])
    x[0, 0], x[0, 1], y[:, 0], y[:, 1] = lowest, highest, lowest, highest
    wrapped = (x.astype(object) @ y.astype(object) % 2**64).astype(np.uint64).astype(dtype)
    return Case(Mmul(x, y), want=[wrapped])


CASES = [
    of_integers("int8", -128, 127),
    of_integers("int32", 0, 0),
    of_integers("int64", -(2**23), 2**23 - 1),
    of_integers("int64", -(2**24), 2**24 - 1),
    of_integers("int64", -(2**63), 2**63 - 1),
    of_integers("uint64", 0, 2**64 - 1),
    Case(Mmul(A, B), want=[[[1, 2, 8], [3, 4, 18]]], nd4j={"iArgs": [0, 0, 0], "tArgs": [1]}),
    Case(Mmul(A, f64(10, 1), alpha=0.5), want=[[6, 17]], nd4j={"tArgs": [0.5]}),
    Case(
        Mmul(A, f64(10, 1), transpose_x=True, transpose_y=True, transpose_z=True), want=[[13, 24]]
    ),
    Case(
        Mmul(f64(10, 1), np.stack([A, -A]), transpose_x=True, transpose_z=True),
        want=[[[13, 24], [-13, -24]]],
    ),
    Case(Mmul(i32(1, 2), i32(3, 4), alpha=-2), want=[-22]),
    *(
        transposed(x, y, flags)
        for x, y in [(X, Y), (X, Y[0]), (X[0, 0], Y)]
        for flags in product((0, 1), repeat=3)
    ),
    Case(Mmul(i8([100, 100]), i8([1], [1])), want=[[[-56]]]),
    Case(Mmul(i64([3**20, 1]), i64(3**19, 1)), want=[[3**39 + 1]]),
    Case(Mmul(f16(2048, 1, 1), f16(1, 1, 1)), want=[2050]),
    Case(Mmul(bf16(256, 1), f16(1, 1)), want=[257], dtype="float32"),
    Case(Mmul(f32([inf, 1], [nan, 1]), f32([1, 0], [1, 1])), want=[[[inf, nan], [nan, nan]]]),
    Case(Mmul(np.zeros((2, 0)), np.zeros((0, 3))), want=[np.zeros((2, 3))]),
    Case(Mmul(VAST, VAST, transpose_x=True), want=[np.zeros((0, 0))]),
    Case(Mmul(np.zeros((2**40, 0, 2)), B, transpose_z=True), want=[np.zeros((2**40, 3, 0))]),
    Case(MmulBp(A, f64(10, 1), f64(1, 2), alpha=2), want=[[[20, 2], [40, 4]], [14, 20]]),
    Case(
        MmulBp(f64([1, 2]), f64([3, 4], [5, 6]), f64([1], [0]), transpose_y=True, transpose_z=True),
        want=[[[3, 4]], [[1, 2], [0, 0]]],
        nd4j={"iArgs": [0, 1, 1]},
    ),
]

SCALAR, ROW, GRID, CUBE = (Spec(shape, "float32") for shape in [(), (3,), (2, 3), (4, 3, 2)])
BYTES = Spec((3,), "uint8")

MISTAKES = [
    ("matmul", [GRID, GRID], {}, "as many columns"),
    ("matmul", [SCALAR, SCALAR], {"transpose_x": True}, "as many columns"),
    ("matmul", [ROW, SCALAR], {}, "as many columns"),
    ("matmul", [CUBE, Spec((3, 2, 2), "float32")], {}, "leading axes"),
    ("matmul", [BYTES, BYTES], {"alpha": 0.5}, "alpha: .* uint8 holds"),
    ("matmul_bp", [GRID, ROW, ROW], {}, "eps: expected a shape that broadcasts to"),
]

FORMS = [("gemm", [A, B], {"tArgs": [2, 0]}, Mmul(A, B, alpha=2))]


def products():
    matrices = [((), ()), ((5,), ()), ((), (5,)), ((2, 1), (5,))]
    for (left, right), (x, y, z) in product(matrices, product((False, True), repeat=3)):
        operands = signed(*left, *(2, 3)[:: 1 - 2 * x]), signed(*right, *(3, 4)[:: 1 - 2 * y])
        yield Mmul(*operands, transpose_x=x, transpose_y=y, transpose_z=z, alpha=0.7)
    vectors = [((3,), (3,)), ((3,), (3, 3)), ((3, 3), (3,)), ((3,), (2, 3, 3)), ((2, 3, 3), (3,))]
    for (left, right), flag in product(vectors, (False, True)):
        flags = {"transpose_x": flag, "transpose_y": flag, "transpose_z": flag}
        yield Mmul(signed(*left), signed(*right), **flags)


SQUARE = positive(3, 3)

GRADIENTS = [
    *(Sample(op, order=3) for op in products()),
    Sample(Mmul(SQUARE, SQUARE), order=3),
    Sample(Mmul(signed(0, 2, 3), signed(3, 4)), order=3),
    Sample(MmulBp(signed(3, 2), signed(3, 4), signed(2, 4), transpose_x=True), order=1),
]
