from opwire import Spec
from opwire.ops import (
    Concat,
    ConcatBp,
    Flatten,
    ParallelConcat,
    ParallelStack,
    Stack,
)
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    bools,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    inf,
    nan,
    signed,
)

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(
        Concat([GRID, f64([7], [8])], -1), want=[[[1, 2, 3, 7], [4, 5, 6, 8]]], nd4j={"iArgs": [-1]}
    ),
    Case(Concat([1, f16(nan), f16(), inf]), want=[[1, nan, inf]], dtype="float16"),
    Case(Concat([i8(1), i64(2**62 + 1)]), want=[[1, 2**62 + 1]], dtype="int64"),
    Case(Concat([bools(1)]), want=[[1]]),
    Case(Concat([VAST, VAST], 1), want=[VAST]),
    Case(ParallelConcat([GRID[:1], GRID[1:]]), want=[GRID]),
    Case(ConcatBp([GRID[:, :1], GRID[:, 1:]], GRID, axis=1), want=[[[1], [4]], [[2, 3], [5, 6]]]),
    Case(ConcatBp([0, f32(), f32(0)], f32(1, nan)), want=[1, [], [nan]]),
    Case(Flatten([GRID, 7]), want=[[1, 2, 3, 4, 5, 6, 7]], nd4j={"iArgs": [99]}),
    Case(Flatten([GRID], order="f"), want=[[1, 4, 2, 5, 3, 6]], nd4j={"iArgs": [102]}),
    Case(Flatten([VAST, VAST]), want=[[]]),
    Case(Stack([bf16(1, 2), bf16(3, nan)], -1), want=[[[1, 3], [2, nan]]], nd4j={"iArgs": [-1]}),
    Case(Stack([True, False]), want=[[1, 0]]),
    Case(Stack([VAST]), want=[VAST[None]]),
    Case(ParallelStack([i8(1, 2), i8(3, 4)]), want=[[[1, 2], [3, 4]]]),
]

SCALAR, ROW, ANY_LENGTH = (Spec(shape, "float32") for shape in [(), (3,), (None,)])

MISTAKES = [
    ("concat", [GRID, GRID.T], {}, r"arrays\[1\]: expected shapes that differ only along axis 0"),
    ("concat", [GRID, ROW], {}, r"arrays\[1\]: expected shapes"),
    ("concat", [GRID], {"axis": 2}, "axes from -2 to 1"),
    ("concat", [], {}, "tensors: expected"),
    ("concat_bp", [ROW, ROW, ROW], {}, "gradient: expected the shape"),
    ("stack", [GRID, ROW], {}, r"arrays\[1\]: expected one shape"),
    ("stack", [ROW], {"axis": 2}, "axes from -2 to 1"),
]

FORMS = [
    ("concat", [GRID, GRID, i32(1)], {"bArgs": [True]}, Concat([GRID, GRID], 1)),
    ("concat_bp", [GRID, GRID, 1], {"bArgs": [True]}, ConcatBp([GRID], GRID, axis=1)),
]

TWICE = signed(2, 3)

GRADIENTS = [
    Concat([TWICE, signed(2, 1), TWICE], -1),
    Concat([signed(), signed(2)]),
    Sample(ParallelConcat([signed(1), signed(1)]), order=1),
    Sample(ConcatBp([TWICE, signed(2, 1)], signed(2, 4), axis=1), order=1, unused=(0,)),
    Sample(Flatten([TWICE, signed(2)], order="f"), order=1),
    Stack([TWICE, signed(2, 3)], -1),
    Sample(ParallelStack([signed(), signed()]), order=1),
]
