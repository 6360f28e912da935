"""Bounding boxes: choosing among them, drawing them and cutting them out."""

import math
from typing import Any

import numpy as np

from opwire.composites.sampling import crop_and_resize
from opwire.composites.sizes import counting
from opwire.core.dtypes import INT64
from opwire.core.errors import mismatch
from opwire.ir import Definition, Value, composite, constant
from opwire.ir.params import Anything, Count, Dynamic, Floats, Scalar
from opwire.ir.rules import check_ndim, match_shape
from opwire.ops.api import declare
from opwire.primitives.arithmetic import clamp, maximum
from opwire.primitives.casting import widened
from opwire.primitives.comparison import where
from opwire.primitives.indexing import gather
from opwire.primitives.joining import concat
from opwire.primitives.segment import unsorted_segment_max
from opwire.primitives.shape import axis_size, broadcast_as, reshape_as, size
from opwire.primitives.suppression import select_boxes

_BOXES = [[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]
_DEFAULT_COLORS = np.array(
    [
        *[(1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1)],
        *[(0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1)],
    ]
)


def _suppression(name: str, doc: str, first: Any, are_overlaps: bool = False) -> Definition:
    def formula(
        boxes: Floats,
        scores: Floats,
        max_output_size: Dynamic[Count],
        *,
        overlap_threshold: Dynamic[Scalar] = 0.5,
        score_threshold: Dynamic[Scalar] = -math.inf,
    ) -> Value:
        check_ndim("boxes", boxes, 2, 2)
        check_ndim("scores", scores, 1, 1)
        limits = max_output_size, overlap_threshold, score_threshold
        rows = select_boxes(boxes[None], scores[None, None], *limits, are_overlaps=are_overlaps)
        return rows[:, 2].astype("int32")

    example = {"args": {"max_output_size": 3}, "tensors": [first, [0.8, 0.9, 0.7]]}
    traits = {"sized_by_values": True, "on_host": True}
    return composite(formula, name=name, doc=doc, example=example, **traits)


non_max_suppression = _suppression(
    "non_max_suppression",
    "The indices of the boxes that SelectBoxes keeps, for one image and class. Boxes are [n, 4].",
    _BOXES,
)
non_max_suppression_overlaps = _suppression(
    "non_max_suppression_overlaps",
    "NonMaxSuppression, given in place of the boxes a matrix of how much each pair overlaps.",
    [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]],
    are_overlaps=True,
)


@composite(example={"tensors": [[[[[0]] * 3] * 3], [[[0, 0, 1, 1]]], [[7]]]})
def draw_bounding_boxes(images: Floats, boxes: Anything, colors: Floats | None = None) -> Value:
    """Images, [batch, height, width, channels], with the outline of each of their boxes.

    Boxes are [batch, n, 4], each (y1, x1, y2, x2) from 0 to 1. They take the rows of `colors` in
    turn, or else ten colors of up to four channels. Later boxes cover earlier ones.
    """
    check_ndim("images", images, 4, 4)
    match_shape("boxes", boxes, (images.shape[0], None, 4), "boxes for each image")
    depth = axis_size(images, 3)
    if colors is None or colors.shape[:1] == (0,):
        colors = where(depth == 1, 1, constant(_DEFAULT_COLORS, images.dtype))
    check_ndim("colors", colors, 2, 2)
    if (colors.shape[1] or math.inf) < (images.shape[3] or 0):
        raise mismatch(f"{depth} channels or more", colors).within("colors")
    last = _last_boxes(images, widened(boxes))
    turns = maximum(last, 0) % axis_size(colors, 0)
    return where(
        last[..., None] < 0, images, gather(gather(colors, counting(depth), axis=1), turns)
    )


def _last_boxes(images: Value, boxes: Value) -> Value:
    """For each pixel, the last box whose outline it is on, or a negative number."""
    sizes: list[Any] = [axis_size(images, 1), axis_size(images, 2)]
    ends = [(boxes[..., k, None] * (sizes[k % 2] - 1)).astype(INT64) for k in range(4)]
    is_drawn = (ends[0] <= ends[2]) & (ends[1] <= ends[3])
    origins, pitches = counting(axis_size(images, 0), 2) * (sizes[0] * sizes[1]), (sizes[1], 1)
    sides = []
    for k, end in enumerate(ends):
        across, along = k % 2, 1 - k % 2
        line = counting(sizes[along])
        is_on = (end == clamp(end, 0, sizes[across] - 1)) & is_drawn
        is_on = is_on & (line >= ends[along]) & (line <= ends[along + 2])
        sides.append(where(is_on, origins + end * pitches[across] + line * pitches[along], -1))
    pixels, plane = concat(sides, axis=-1), images.sum(-1)  # Only the plane's shape is read.
    numbers = broadcast_as(counting(axis_size(boxes, 1), 1), pixels)
    return reshape_as(unsorted_segment_max(numbers, pixels, size(plane)), plane)


_SUPPRESSION: dict[str, Any] = {
    "also_named": {"overlap_threshold": "iou_threshold", "max_output_size": "max_out_size"},
    "differs": "As in TensorFlow, a score or an overlap must exceed its threshold, and each box "
    "that is kept is given once. ND4J may repeat one, or fill the result up with zeros.",
}
declare("SelectBoxes", select_boxes)
declare(
    "NonMaxSuppression",
    non_max_suppression,
    tensorflow="NonMaxSuppression NonMaxSuppressionV2",
    **_SUPPRESSION,
)
declare(
    "NonMaxSuppressionV3",
    non_max_suppression.renamed("non_max_suppression_v3", "The same as NonMaxSuppression."),
    tensorflow="NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5",
    **_SUPPRESSION,
)
declare(
    "NonMaxSuppressionWithOverlaps",
    non_max_suppression_overlaps,
    tensorflow="NonMaxSuppressionWithOverlaps",
    **_SUPPRESSION,
)
declare(
    "DrawBoundingBoxes", draw_bounding_boxes, tensorflow="DrawBoundingBoxes DrawBoundingBoxesV2"
)
declare(
    "CropAndResize",
    crop_and_resize,
    tensorflow="CropAndResize",
    i_args="method",
    also_named={"extrapolation_value": "extrapolation_val"},
)
