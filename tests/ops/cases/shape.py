from opwire import Spec
from opwire.ops import (
    ExpandDims,
    Flatten2D,
    Order,
    Permute,
    Reshape,
    Reshapeas,
    Squeeze,
    Transpose,
)
from tests.support.case import (
    VAST,
    Case,
    Sample,
    bf16,
    bools,
    f16,
    f64,
    i8,
    i64,
    nan,
    signed,
)

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(Reshape(GRID, (3, -1)), want=[[[1, 2], [3, 4], [5, 6]]], nd4j={"iArgs": [-99, 3, -1]}),
    Case(
        Reshape(GRID, (3, 2), order="f"),
        want=[[[1, 5], [4, 3], [2, 6]]],
        nd4j={"iArgs": [-102, 3, 2]},
    ),
    Case(Reshape(GRID.T, -1), want=[[1, 4, 2, 5, 3, 6]]),
    Case(Reshape(bf16(nan), ()), want=[nan]),
    Case(Reshape(True, (1, -1)), want=[[[True]]]),
    Case(Reshape(VAST, (2, -1)), want=[[[], []]]),
    Case(Reshape(VAST, (0, -1)), want=[VAST.T]),
    Case(Reshapeas(i64(2**62 + 1, 2), bools([0], [0])), want=[[[2**62 + 1], [2]]]),
    Case(Reshapeas(f16(3), 0), want=[3]),
    Case(Reshapeas(f64(), VAST), want=[VAST]),
    Case(Permute(GRID), want=[[[1, 4], [2, 5], [3, 6]]], nd4j={"iArgs": []}),
    Case(
        Permute(GRID[None], (-1, 0, 1)),
        want=[[[[1, 4]], [[2, 5]], [[3, 6]]]],
        nd4j={"iArgs": [-1, 0, 1]},
    ),
    Case(Permute(7), want=[7]),
    Case(Permute(VAST), want=[VAST.T]),
    Case(Permute(7, 0), want=[7]),
    Case(Transpose(GRID), want=[GRID.T]),
    Case(Order(GRID, is_f_order=True), want=[GRID], nd4j={"iArgs": [1]}),
    Case(ExpandDims(GRID, -2), want=[GRID[:, None]], nd4j={"iArgs": [-2]}),
    Case(ExpandDims(bools(1, 0), (-1, 0)), want=[[[[1], [0]]]]),
    Case(ExpandDims(7, 0), want=[[7]]),
    Case(Squeeze(GRID[None, :, None]), want=[GRID]),
    Case(Squeeze(GRID[None, :, None], -2), want=[GRID[None]], nd4j={"iArgs": [-2]}),
    Case(Squeeze(bf16(nan)), want=[nan]),
    Case(Squeeze(7, -1), want=[7]),
    Case(Squeeze(VAST[None]), want=[VAST]),
    Case(
        Flatten2D(GRID[..., None], -1), want=[[[1], [2], [3], [4], [5], [6]]], nd4j={"iArgs": [-1]}
    ),
    Case(Flatten2D(i8(1, 2), 1), want=[[[1], [2]]]),
    Case(Flatten2D(7, 0), want=[[[7]]]),
    Case(Flatten2D(VAST), want=[VAST]),
]

SCALAR, ROW, MATRIX = (Spec(shape, "float32") for shape in [(), (3,), (2, 3)])
BLOCK, ANY_LENGTH = Spec((4, 3, 2), "float32"), Spec((None,), "int64")

MISTAKES = [
    ("reshape", [MATRIX], {"shape": [4, -1]}, "holds the 6 elements"),
    ("reshape", [MATRIX], {"shape": [0, -1]}, "holds the 6 elements"),
    ("reshape", [MATRIX], {"shape": [-1, -1]}, "but for one -1"),
    ("reshape", [MATRIX], {"shape": [-2, -3]}, "not negative"),
    ("reshape", [MATRIX], {"shape": [6], "order": "k"}, "order: expected"),
    ("reshape", [MATRIX], {"iArgs": [[6]]}, "shape: expected"),
    ("reshape", [MATRIX, ANY_LENGTH], {}, "known length"),
    ("reshapeas", [MATRIX, ROW], {}, "holds the 6 elements"),
    ("permute", [MATRIX, [0]], {}, "each of 2 axes"),
    ("permute", [MATRIX, [0, -2]], {}, "each axis once"),
    ("permute", [MATRIX, [0, 2]], {}, "axes from -2 to 1"),
    ("reshape", [MATRIX], {}, "holds the 6 elements"),
    ("expand_dims", [ROW, 2], {}, "axes from -2 to 1"),
    ("expand_dims", [SCALAR, [0, -2]], {}, "each axis once"),
    ("squeeze", [MATRIX, 0], {}, "axis: expected axes of size 1"),
    ("squeeze", [ANY_LENGTH], {}, "axis: expected axes of size 1"),
    ("flatten_2d", [ROW], {"axis": 2}, "from -1 to 1"),
]

FORMS = [
    ("reshape", [f64(1)], {}, Reshape(f64(1), ())),
    ("reshape", [GRID, f64([3, 2])], {"iArgs": [-102]}, Reshape(GRID, (3, 2), order="f")),
    ("squeeze", [GRID[None], f64(0)], {}, Squeeze(GRID[None], 0)),
]

CUBE = signed(2, 3, 4)
_OF_ANY_ORDER = [
    *(Reshape(CUBE, (4, -1), order=order) for order in "cf"),
    Reshapeas(signed(2, 3), signed(6, 1)),
    Permute(signed()),
    Permute(CUBE),
    Permute(CUBE, (1, -1, 0)),
]
_SIMPLE = [
    Transpose(CUBE, (1, 0, 2)),
    Order(CUBE),
    ExpandDims(CUBE, (1, -1)),
    Squeeze(signed(1, 3, 1), -1),
    Flatten2D(CUBE, 2),
]
GRADIENTS = [
    *(Sample(op, order=3) for op in _OF_ANY_ORDER),
    *(Sample(op, order=1) for op in _SIMPLE),
]
