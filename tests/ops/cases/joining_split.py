import numpy as np

from opwire import Spec
from opwire.ops import (
    Split,
    SplitV,
    Tear,
    Unstack,
)
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    bools,
    f64,
    i8,
    i32,
    nan,
    signed,
)

GRID = f64([1, 2, 3], [4, 5, 6])
CUBE = np.arange(12).reshape(2, 3, 2)

CASES = [
    Case(Unstack(GRID, -1), want=[[1, 4], [2, 5], [3, 6]], nd4j={"iArgs": [-1]}),
    Case(Unstack(bools(1, 0), num=2), want=[1, 0]),
    Case(Unstack(VAST[None]), want=[VAST]),
    Case(Tear(CUBE, 1), want=[[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9, 11]], nd4j={"iArgs": [1]}),
    Case(Tear(CUBE, (2, 0)), want=[CUBE[:, 0], CUBE[:, 1], CUBE[:, 2]]),
    Case(Split(GRID, 3, axis=1), want=[[[1], [4]], [[2], [5]], [[3], [6]]], nd4j={"iArgs": [3, 1]}),
    Case(Split(bf16(1, nan), 1), want=[[1, nan]]),
    Case(Split(VAST, 2, axis=-1), want=[VAST, VAST]),
    Case(SplitV(i8(1, 2, 3), (1, 0, -1)), want=[[1], [], [2, 3]], nd4j={"iArgs": [0, 1, 0, -1]}),
    Case(SplitV(GRID, (2, 1), axis=1), want=[[[1, 2], [4, 5]], [[3], [6]]]),
]

SCALAR, ROW, ANY_LENGTH = (Spec(shape, "float32") for shape in [(), (3,), (None,)])

MISTAKES = [
    ("unstack", [SCALAR], {}, "no axis"),
    ("unstack", [ANY_LENGTH], {}, "num: expected the size"),
    ("unstack", [ROW], {"num": 2}, "num: expected the size"),
    ("unstack", [f64()], {}, "at least one tensor"),
    ("tear", [ANY_LENGTH], {"axis": 0}, "x: expected sizes that are known"),
    ("split", [ROW], {"num_split": 2}, "num_split: expected a divisor"),
    ("split", [ROW], {"num_split": 0}, "num_split: expected at least one"),
    ("split", [SCALAR], {"num_split": 1}, "x: expected a tensor with an axis"),
    ("split_v", [ROW, [1, 1]], {}, "sizes: expected a total"),
    ("split_v", [ROW, [4, -1]], {}, "sizes: expected a total"),
    ("split_v", [ROW, [-1, -1]], {}, "but for one -1"),
]

FORMS = [
    ("split", [GRID, -1], {"iArgs": [3]}, Split(GRID, 3, axis=-1)),
    ("split", [1, GRID], {"iArgs": [3]}, Split(GRID, 3, axis=1)),
    ("split", [i32(1), GRID], {"iArgs": [3]}, Split(GRID, 3, axis=1)),
    ("split_v", [GRID, i32(2, 1)], {"iArgs": [1]}, SplitV(GRID, (2, 1), axis=1)),
    ("split_v", [GRID, i32(2, 1), 1], {}, SplitV(GRID, (2, 1), axis=1)),
]

TWICE = signed(2, 3)

GRADIENTS = [
    Sample(Unstack(TWICE, 1, num=3), unused=(1,)),
    Sample(Tear(signed(2, 3, 2), 1), order=1, needs_sizes=True),
    Sample(Split(TWICE, 3, axis=-1), unused=(0,)),
    Sample(SplitV(TWICE, (-1, 0, 1), axis=1), order=1),
]
