import numpy as np

from opwire import ops
from tests.support.case import Case, Refusal, f32, f64, i32, nan, positive, signed

# The first two overlap by 4 / 6.
BOXES, SCORES = f32([0, 0, 2, 2], [2, 3, 0, 0], [5, 5, 6, 6]), f32(0.8, 0.9, 0.7)
IMAGE = f64(1, 2, 3, 4).reshape(1, 2, 2, 1)
OUTLINES = [[7, 7, 7, 0], [7, 0, 9, 9], [7, 7, 9, 0]]

CASES = [
    Case(
        ops.SelectBoxes(BOXES[None] * 1e30, f32([SCORES, [1, 1, nan]]), 5),
        want=[[[0, 0, 1], [0, 0, 2], [0, 1, 0]]],
        dtype="int64",
    ),
    Case(
        ops.NonMaxSuppression(BOXES, SCORES, 2, overlap_threshold=0.7),
        want=[[1, 0]],
        dtype="int32",
        nd4j={"iArgs": [2]},
    ),
    Case(ops.NonMaxSuppressionV3(BOXES, SCORES, 3, score_threshold=0.7), [[1]], "int32"),
    Case(ops.NonMaxSuppressionWithOverlaps(np.eye(3)[[2, 1, 1]], SCORES, 3), [[1, 0]], "int32"),
    Case(
        ops.DrawBoundingBoxes(
            np.zeros((1, 3, 4, 1)), f32([[0, 0, 1, 0.7], [0.5, 0.7, 2, 2]]), f64([7], [9])
        ),
        want=[np.reshape(OUTLINES, (1, 3, 4, 1))],
    ),
    Case(ops.DrawBoundingBoxes(np.zeros((1, 1, 1, 3)), np.zeros((1, 1, 4))), [[[[[1, 1, 0]]]]]),
    Case(
        ops.CropAndResize(IMAGE, f32([0, 0.5, 1, 1.5]), i32(0), (1, 3), extrapolation_value=9),
        want=[[[[[2.5], [3], [9]]]]],
    ),
]

REFUSALS = [Refusal(ops.CropAndResize(IMAGE, BOXES[:1], i32(1), (1, 1)), "1 is outside an axis")]

MISTAKES = [("non_max_suppression", [BOXES[:2], SCORES, 1], {}, "boxes: expected the shape")]

GRADIENTS = [
    ops.CropAndResize(signed(2, 3, 3, 1), positive(2, 4), i32(1, 0), (3, 3)),
    ops.DrawBoundingBoxes(signed(1, 3, 3, 1), f32([[0, 0, 1, 1]]), signed(1, 1)),
]

DIFFERENCES = {
    "DeclarableOpsTests10.Image_NonMaxSuppressingOverlap_3": "ND4J keeps one box five times"
}
