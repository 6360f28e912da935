from opwire import ops
from tests.ops.cases.convolution import row
from tests.support.case import Case, Sample, f64, positive

X, COLUMNS = row(2, 1, 2, 3), f64(1, 2, 10, 20).reshape(1, 1, 1, 2, 1, 2)

CASES = [
    Case(
        ops.Im2col(X, 1, 2, s_w=2, is_same_mode=True, zero_pad_val=9),
        want=[f64(1, 3, 2, 9).reshape(COLUMNS.shape)],
        nd4j={"iArgs": [1, 2, 1, 2, 0, 0, 1, 1, 1], "tArgs": [9]},
    ),
    Case(ops.Im2colBp(X, COLUMNS, 1, 2), want=[row(2, 1, 12, 20)]),
    Case(
        ops.Col2Im(COLUMNS, 1, 3, p_w=1),
        want=[row(2, 12, 20, 0)],
        nd4j={"iArgs": [1, 1, 0, 1, 1, 3, 1, 1, 0]},
    ),
    Case(
        ops.ExtractImagePatches(X.mT, 1, 2, r_w=2, same_mode=True),
        want=[[[[[0, 2], [1, 3], [2, 0]]]]],
    ),
    Case(
        ops.Dilation2D(-X.mT, f64([[0], [10]]), is_same_mode=True, strides=(1, 1, 2, 1)),
        want=[[[[[8], [-3]]]]],
        nd4j={"iArgs": [1, 1, 1, 1, 1, 1, 1, 2, 1]},
    ),
]

FORMS = [("dilation2d", [X, X[0], [1] * 4, [1] * 4], {"iArgs": [0]}, ops.Dilation2D(X, X[0]))]

GRADIENTS = [
    Sample(ops.Col2Im(COLUMNS, 1, 3, p_w=1), needs_sizes=True),
    Sample(
        ops.Dilation2D(positive(1, 2, 3, 2), -positive(2, 2, 2), is_same_mode=True),
        needs_sizes=True,
    ),
]
