import numpy as np

from opwire import ops
from tests.support.case import Case, bools, f16, f32, f64, inf, positive, signed, u8

LINE = f64(0, 4, 8, 16)


def image(x):
    return np.reshape(x, (1, -1, 1))


CASES = [
    Case(ops.ResizeAxis(f64(0, 4), 4), want=[[0, 1, 3, 4]]),
    Case(
        ops.ResizeAxis(f64(0, 4, inf), 5, coordinates="align_corners"), want=[[0, 2, 4, inf, inf]]
    ),
    Case(ops.ResizeAxis(u8(0, 4), 3, scale=2, coordinates="asymmetric"), [[0, 2, 4]], "float64"),
    Case(ops.ResizeAxis(bools(1, 0), 3, method="nearest", rounding="half_down"), want=[[1, 1, 0]]),
    Case(
        ops.ResizeAxis(LINE, 2, antialias=True, exclude_outside=True),
        want=[[20 / 7, 76 / 7]],
        rtol=1e-15,
    ),
    # Halfway between two pixels, Keys's weights for a = -0.5 are (-1, 9, 9, -1) / 16.
    Case(ops.ResizeAxis(LINE, 1, method="cubic", cubic_coefficient=-0.5), want=[[5.75]]),
    Case(ops.ResizeAxisBp(f64(0, 0), LINE, 4), want=[[5, 23]]),
    Case(
        ops.ResizeBilinear(image(f16(0, 4)), (1, 4), half_pixel_centers=True),
        want=[image([0, 1, 3, 4])],
        nd4j={"iArgs": [1, 4], "bArgs": [False, True]},
    ),
    Case(ops.ResizeNearestNeighbor(image(u8(1, 2)), (1, 3)), want=[image([1, 1, 2])]),
    Case(ops.ResizeBicubic(image(LINE), (1, 2)), want=[image([0, 8])], dtype="float32"),
    Case(ops.ResizeArea(image(f32(0, 3, 9)), (1, 2)), want=[image([1, 7])], rtol=1e-6),
    Case(
        ops.ResizeImages(image(u8(1, 2)), (2, 9), method="nearest", preserve_aspect_ratio=True),
        want=[[[[1], [1], [2], [2]]] * 2],
        dtype="float32",
        nd4j={"iArgs": [2, 9, 1]},
    ),
    # Mitchell's filter weighs a pixel 16 / 18, and each neighbor 1 / 18.
    Case(
        ops.ImageResize(image(f32(0, 18, 0)), (1, 3), method="mitchellcubic"),
        want=[image([18 / 17, 16, 18 / 17])],
        rtol=1e-6,
    ),
    Case(ops.GridSample(image(f64(2, 4)), image([0, 1, 9.0])), want=[image([3, 2, 0])]),
    Case(
        ops.GridSample(image(LINE), image([1.75, -1.25]), padding="reflection"),
        want=[image([8, 0])],
    ),
]

MISTAKES = [
    ("resize_bilinear", [image(LINE)], {"size": [1]}, "size: expected a height and a width"),
    ("resize_bicubic", [image(LINE), [2, 2]], {"bArgs": [True, True]}, "got both"),
    ("resize_axis", [f64()], {"size": 2}, "x: expected an axis that is not empty"),
]

FORMS = [
    ("resize_images", [image(LINE), [1, 2], 3], {}, ops.ResizeImages(image(LINE), (1, 2), method=3))
]

GRADIENTS = [
    ops.ResizeAxis(signed(5, 2), 3, axis=0, method="lanczos3", antialias=True),
    ops.ResizeBilinear(signed(2, 3, 1), (3, 2), align_corners=True),
    ops.ResizeNearestNeighbor(signed(2, 3, 1), (3, 2)),
    ops.GridSample(signed(2, 3, 2, 1), positive(2, 1, 2, 2), padding="reflection"),
]

NO_GRADIENT = dict.fromkeys(
    [ops.ImageResize, ops.ResizeArea, ops.ResizeBicubic, ops.ResizeImages],
    "a float32 result is too coarse for differences; its gradient is ResizeAxis's",
)
