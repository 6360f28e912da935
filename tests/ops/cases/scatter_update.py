import numpy as np

from opwire.ops import ScatterUpdate
from tests.support.case import (
    Case,
    Sample,
    f32,
    f64,
    i32,
    signed,
)

REF = f32([1, 2], [3, 4], [5, 6])
UPDATES = f32([2, 8], [4, 1], [-4, 2])
AT = [2, 0, -1]
CUBE = np.arange(8.0).reshape(2, 2, 2)

CASES = [
    Case(ScatterUpdate(REF, AT, UPDATES), want=[[[4, 1], [3, 4], [-4, 2]]], nd4j={"iArgs": [6, 0]}),
    Case(
        ScatterUpdate(REF, [1, 1], UPDATES, operation="add", axis=0),
        want=[[[1, 12], [3, 9], [5, 4]]],
        nd4j={"iArgs": [0, 1, 0]},
    ),
    Case(
        ScatterUpdate(CUBE, [3], f64([[10], [20]]), operation="reverse_subtract", axis=1),
        want=[[[[0, 1], [2, 3]], [[4, 5], [6, 13]]]],
    ),
    Case(ScatterUpdate(REF, [1], UPDATES, axis=1), want=[[[1, 2], [2, 8], [5, 6]]]),
    Case(ScatterUpdate(i32(2, 4), [1], i32(-9), operation="reverse_divide"), want=[[2, -2]]),
    *(
        Case(ScatterUpdate(f64(8), 0, 2, operation=operation), want=[[want]])
        for operation, want in [("subtract", 6), ("multiply", 16), ("divide", 4)]
    ),
]


MISTAKES = [
    ("scatter_update", [REF, UPDATES], {}, "tensors: expected 3"),
    ("scatter_update", [REF, UPDATES], {"iArgs": [0, 2, 1]}, "iArgs: expected a number of axes"),
    ("scatter_update", [REF, UPDATES], {"iArgs": [7, 1, 1, 1, 0]}, "operation: expected"),
    ("scatter_update", [REF, [0], [1, 2]], {"axis": 1}, "updates: expected a rank of 2"),
]

FORMS = [
    (
        "scatter_update",
        [REF, UPDATES],
        {"iArgs": [2, 1, 1, 3, *AT]},
        ScatterUpdate(REF, AT, UPDATES, operation="multiply", axis=1),
    ),
]

POINT, ROWS, REPEATED = signed(4, 2), signed(2, 2, 2), [[3, 0], [-1, 3]]

GRADIENTS = [
    Sample(ScatterUpdate(POINT, [1], signed(4, 1), operation="reverse_divide", axis=0), order=1),
]
