import numpy as np

from opwire import ops
from tests.support.case import Case, Sample, f64, signed


def row(rank, *values):
    """One image with its one channel first, whose pixels lie along the last axis."""
    return f64(*values).reshape(*[1] * (rank + 1), -1)


def taps(rank):
    return f64(1, 10).reshape(*[1] * (rank - 1), 2, 1, 1)


def rows(rank, layer, gradients, transposed, transposed_gradients):
    x, w, g = row(rank, 1, 2, 3), taps(rank), row(rank, 1, 2)
    yield Case(layer(x, w, f64(100)), want=[row(rank, 121, 132)])
    want = [row(rank, 1, 12, 20), f64(5, 8).reshape(w.shape)]
    yield Case(gradients(x, w, f64(0), g), want=[*want, [3]])
    if transposed:
        yield Case(transposed(g, w), want=want[:1])
        yield Case(transposed_gradients(g, w, None, x), want=[row(rank, 21, 32), want[1]])


X, W = row(2, 1, 2, 3), taps(2)
PIXEL, SPREAD = f64(1, 10).reshape(1, 2, 1, 1), f64([[[1, 2], [3, 4]]])
MIX = f64(1, 1, 1, -1).reshape(1, 1, 4, 1)

CASES = [
    *rows(1, ops.Conv1D, ops.Conv1DDerivative, None, None),
    *rows(2, ops.Conv2D, ops.Conv2DDerivative, ops.DeConv2D, ops.DeConv2DDerivative),
    *rows(3, ops.Conv3D, ops.Conv3DDerivative, ops.DeConv3D, ops.DeConv3DDerivative),
    Case(
        ops.Conv1D(row(1, 1, 2, 3), taps(1), k_w=2, d_w=2, padding_mode="causal"),
        want=[row(1, 10, 20, 31)],
        nd4j={"iArgs": [2, 1, 0, 2, 2, 0, 0]},
    ),
    Case(
        ops.Conv2D(X.mT, W.reshape(1, 1, 2, 1), s_w=2, data_format="nhwc", weights_format="oyxi"),
        want=[[[[[21]]]]],
        nd4j={"iArgs": [-1, -1, 1, 2, 0, 0, 1, 1, 0, 1, 2]},
    ),
    Case(
        ops.DeConv2D(row(2, 1, 2), W, s_w=3, is_same_mode=True), want=[row(2, 1, 10, 0, 2, 20, 0)]
    ),
    Case(ops.Conv2DInputBp([1, 1, 1, 3], W, row(2, 2), s_w=2), want=[row(2, 2, 20, 0)]),
    Case(ops.DeConv2DTF([1, 1, 1, 2], W, row(2, 2)), want=[row(2, 2, 20)]),
    Case(ops.DeConv3DTF([1, 1, 1, 1, 2], taps(3), row(3, 2)), want=[row(3, 2, 20)]),
    Case(ops.PointwiseConv2D(PIXEL, SPREAD, f64([5, 6])), want=[[[[[36]], [[48]]]]]),
    Case(ops.DepthwiseConv2D(PIXEL, SPREAD), want=[f64(1, 2, 30, 40).reshape(1, 4, 1, 1)]),
    Case(
        ops.DepthwiseConv2DBp(PIXEL, SPREAD, None, np.ones((1, 4, 1, 1))),
        want=[[[[[3]], [[7]]]], [[[[1, 1], [10, 10]]]]],
    ),
    Case(ops.SConv2D(PIXEL, SPREAD, MIX, f64(100)), want=[row(2, 93)]),
    Case(ops.SConv2D(X, W, bias=f64(100)), want=[row(2, 121, 132)]),
    Case(
        ops.SConv2DDerivative(PIXEL, row(2, 1), SPREAD, MIX),
        want=[
            [[[[3]], [[-1]]]],
            [[[[1, 1], [10, -10]]]],
            f64(1, 2, 30, 40).reshape(MIX.shape),
        ],
    ),
]

MISTAKES = [
    ("conv2d", [X, W], {"kH": 2, "kW": 2}, r"weights: expected a window of \[2, 2\]"),
    ("conv2d", [X[0], W], {}, "x: expected a rank of 4"),
    ("conv2d", [X, W, f64(1, 2)], {}, "bias: expected the shape"),
    ("deconv2d_tf", [[1, 1, 1, 9], W, X], {}, "gradient: expected the shape of the convolution"),
]

FORMS = [("conv2d", [X, W], {"sW": 2, "wFormat": "YXIO"}, ops.Conv2D(X, W, s_w=2))]

IMAGE, SPREADS = signed(1, 2, 2, 3), signed(1, 2, 2, 1)

GRADIENTS = [
    ops.Conv2D(IMAGE, signed(2, 2, 2, 2), signed(2), p_h=1, s_h=2, d_w=2),
    ops.DeConv2D(IMAGE, signed(2, 2, 1, 2), signed(1), s_w=2, is_same_mode=True),
    *[
        Sample(op, needs_sizes=True)
        for op in (
            ops.DepthwiseConv2D(IMAGE, SPREADS, signed(2)),
            ops.DepthwiseConv2DBp(IMAGE, SPREADS, None, signed(1, 2, 2, 2)),
            ops.SConv2D(IMAGE, SPREADS, signed(1, 1, 2, 1)),
            ops.SConv2DDerivative(IMAGE, signed(1, 2, 2, 2), SPREADS),
        )
    ],
]
