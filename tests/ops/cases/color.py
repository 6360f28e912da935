import colorsys

import numpy as np

from opwire import ops
from tests.support.case import Case, f32, f64, positive, u8

RGB = f64([1, 0.5, 0], [0.25, 0.75, 0.5], [0.5, 0.25, 1], [1, 0, 0.5], [0.5] * 3, [0] * 3)
HSV = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in RGB])
RED, IMAGES = f64(1, 0, 0), f64(1, 3, 5, 7).reshape(2, 1, 2, 1)
YUV, YIQ = f64(0.299, -0.14714, 0.61498), f64(0.299, 0.5959, 0.21154)


def from_hsv(pixels):
    return [colorsys.hsv_to_rgb(h % 1, min(s, 1), v) for h, s, v in pixels]


CASES = [
    Case(ops.RgbToHsv(RGB), want=[HSV], atol=1e-15),
    Case(ops.HsvToRgb(HSV.T, dim_c=0), want=[RGB.T], atol=1e-15, nd4j={"iArgs": [0]}),
    Case(ops.AdjustHue(RGB, -0.3), want=[from_hsv(HSV - f64(0.3, 0, 0))], atol=2e-15),
    Case(ops.AdjustHue(f32(0.06, 0.9, 1), 0), want=[[0.06, 0.9, 1]], atol=6e-8),
    Case(ops.AdjustSaturation(RGB, 1.2), want=[from_hsv(HSV * f64(1, 1.2, 1))], atol=1e-15),
    Case(ops.RgbToYuv(RED), want=[YUV], atol=1e-5),
    Case(ops.YuvToRgb(YUV), want=[RED], atol=1e-5),
    Case(ops.RgbToYiq(RED), want=[[0.299, 0.5959, 0.2115]], atol=1e-5),
    Case(ops.YiqToRgb(YIQ), want=[RED], atol=1e-5),
    Case(ops.RgbToGrayscale(u8([100, 0, 0], [0, 100, 100])), want=[[[29], [70]]]),
    Case(ops.AdjustContrast(IMAGES, 2), want=[f64(0, 4, 4, 8).reshape(IMAGES.shape)]),
    Case(ops.AdjustContrastV1(IMAGES, 2), want=[2 * IMAGES - 4]),
]

MISTAKES = [("rgb_to_hsv", [RGB.T], {}, "x: expected the shape of three channels")]

GRADIENTS = [
    ops.RgbToHsv(positive(4, 3)),
    ops.HsvToRgb(positive(4, 3)),
    ops.AdjustHue(positive(4, 3), 0.3),
    ops.AdjustSaturation(positive(4, 3), 0.8),
    ops.RgbToGrayscale(positive(2, 3)),
]
