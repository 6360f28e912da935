import numpy as np

from opwire.ops import BiasAdd, BiasAddGrad, EmbeddingLookup, XwPlusB, XwPlusBBp
from tests.support.case import Case, Refusal, Sample, f16, f32, f64, i32, signed

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(BiasAdd(GRID, [10, 20, 30]), want=[[[11, 22, 33], [14, 25, 36]]]),
    Case(
        BiasAdd(GRID[None], [10, 20], nchw=True),
        want=[[[[11, 12, 13], [24, 25, 26]]]],
        nd4j={"bArgs": [True]},
    ),
    Case(BiasAdd(f16(1), f16(2), nchw=True), want=[[3]]),
    Case(BiasAdd(np.zeros((2, 0, 3)), [], nchw=True), want=[np.zeros((2, 0, 3))]),
    Case(BiasAddGrad(GRID[None], [0, 0], GRID[None], nchw=True), want=[GRID[None], [6, 15]]),
    Case(XwPlusB(f64([1, -1]), GRID, [0, 1, 2]), want=[[[-3, -2, -1]]]),
    Case(
        XwPlusB(f64([[1, 0, 1]]), GRID, [1, 2], transpose_weights=True),
        want=[[[[5, 12]]]],
        nd4j={"iArgs": [1]},
    ),
    Case(XwPlusB(f64([]), np.zeros((0, 2)), [1, 2]), want=[[[1, 2]]]),
    Case(
        XwPlusBBp(f64([1, 0, 2]), GRID, [0, 0], [[1, -1]], transpose_weights=True),
        want=[[[-3, -3, -3]], [[1, 0, 2], [-1, 0, -2]], [1, -1]],
    ),
    Case(EmbeddingLookup([GRID], [[1], [0]]), want=[[[[4, 5, 6]], [[1, 2, 3]]]]),
    Case(
        EmbeddingLookup([i32(1, 2), i32(3, 4)], [[1], [1], [0]], partition_mode="div"),
        want=[[[3, 4], [3, 4], [1, 2]]],
        nd4j={"iArgs": [1]},
    ),
]

REFUSALS = [Refusal(EmbeddingLookup([GRID], [2]), "indices: 2 is outside an axis of size 2")]

MISTAKES = [
    ("biasadd", [GRID, [1, 2]], {}, r"bias: expected the shape of the channels, \[3\]"),
    ("biasadd", [1, [1]], {}, "x: expected a rank of at least 1"),
    ("xw_plus_b", [GRID, GRID, [1, 2, 3]], {}, "weights: expected the shape"),
    ("xw_plus_b", [GRID, GRID.T, [1, 2, 3]], {}, "bias: expected the shape"),
    ("embedding_lookup", [GRID, f32(1), [0]], {}, r"tables\[1\]: expected the shape of the first"),
]

FORMS = [("bias_add", [GRID, GRID[0]], {"isNCHW": True}, BiasAdd(GRID, GRID[0], nchw=True))]

GRADIENTS = [
    BiasAdd(signed(2, 3, 2), signed(3), nchw=True),
    Sample(BiasAddGrad(signed(2, 3), signed(3), signed(2, 3)), order=1),
    XwPlusB(signed(2, 2, 3), signed(3, 4), signed(4)),
    Sample(XwPlusBBp(signed(2, 3), signed(3, 4), signed(4), signed(2, 4)), order=1),
    EmbeddingLookup([signed(3, 2)], [2, 0, 2]),
    EmbeddingLookup([signed(2), signed(2)], [[1, 1]]),
]
