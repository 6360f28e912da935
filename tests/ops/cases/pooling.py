import numpy as np

from opwire import ops
from tests.ops.cases.convolution import row
from tests.support.case import Case, Sample, f64, i8, signed

X, X3, G, G3 = row(2, 3, 4, 0), row(3, 3, 4, 0), row(2, 2, 10), row(3, 2, 10)
TWO = f64(1, 5, 4, 2).reshape(1, 2, 1, 2)

CASES = [
    Case(
        ops.MaxPooling2D(-X, 1, 2, p_w=1),
        want=[row(2, -3, -3, 0, 0)],
        nd4j={"iArgs": [1, 2, 1, 1, 0, 1, 1, 1, 0, 0, 0]},
    ),
    Case(ops.MaxPooling2DBp(X, G, 1, 2), want=[row(2, 0, 12, 0)]),
    Case(ops.MaxPooling3D(X3, 1, 1, 2), want=[row(3, 4, 4)]),
    Case(ops.MaxPooling3DBp(X3, G3, 1, 1, 2), want=[row(3, 0, 12, 0)]),
    Case(ops.AvgPooling2D(X, 1, 2, s_w=2, p_w=1), want=[row(2, 3, 2)]),
    Case(ops.AvgPooling2D(X, 1, 2, s_w=2, p_w=1, divisor=1), want=[row(2, 1.5, 2)]),
    Case(ops.AvgPooling2DBp(X, G, 1, 2, s_w=2, is_same_mode=True), want=[row(2, 1, 1, 10)]),
    Case(ops.AvgPooling3D(X3, 1, 1, 2), want=[row(3, 3.5, 2)]),
    Case(ops.AvgPooling3DBp(X3, G3, 1, 1, 2), want=[row(3, 1, 6, 5)]),
    Case(ops.PnormPooling2D(X * -1e300, 1, 2), want=[row(2, 5e300, 4e300)], rtol=1e-15),
    Case(
        ops.PnormPooling2DBp(row(2, 3, -4, 0, 0), G, 1, 2, s_w=2),
        want=[row(2, 1.2, -1.6, 0, 0)],
        rtol=1e-15,
    ),
    Case(
        ops.MaxPoolWithArgmax(np.concatenate([TWO, -TWO]), 1, 2, dtype="int32"),
        want=[f64(5, 4, -1, -2).reshape(2, 2, 1, 1), f64(1, 2, 0, 3).reshape(2, 2, 1, 1)],
        dtype=["float64", "int32"],
    ),
    Case(
        ops.Upsampling2d(i8([[[1], [2]]]), 2, 2),
        want=[[[[[1], [1], [2], [2]]] * 2]],
        nd4j={"iArgs": [2, 2, 0]},
    ),
    Case(ops.Upsampling2dDerivative(G, row(2, 1, 2, 3, 4), nchw=True), want=[row(2, 3, 7)]),
    Case(ops.Upsampling3d(G3, 1, 1, 2, ncdhw=True), want=[row(3, 2, 2, 10, 10)]),
    Case(ops.Upsampling3dBp(G3, row(3, 1, 2, 3, 4), ncdhw=True), want=[row(3, 3, 7)]),
]

MISTAKES = [
    ("maxpool2d", [X], {"kH": 0, "kW": 1}, "expected a window that spans 1 to"),
    ("pnormpool2d", [X], {"kH": 1, "kW": 1, "pnorm": 0}, "p: expected a positive power"),
    ("upsampling2d_bp", [G, X], {"nchw": True}, "gradient: expected the shape of x upsampled"),
]

IMAGE = signed(1, 2, 2, 3)

GRADIENTS = [
    ops.MaxPooling2D(IMAGE, 2, 2),
    ops.MaxPooling2DBp(IMAGE, signed(1, 2, 1, 2), 2, 2),
    ops.MaxPoolWithArgmax(IMAGE, 2, 2),
    ops.PnormPooling2D(IMAGE, 2, 2, pnorm=3),
    Sample(ops.PnormPooling2DBp(IMAGE, signed(1, 2, 1, 2), 2, 2), order=1),
    ops.Upsampling2d(IMAGE, 2, 1),
]
