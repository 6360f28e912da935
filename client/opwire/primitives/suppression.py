"""Non-maximum suppression, which keeps the best of each cluster of overlapping boxes."""

import math

from opwire.core.dtypes import INT64
from opwire.ir import KernelCall, primitive, spec_of
from opwire.ir.params import Count, Dynamic, Flag, Floats, Scalar
from opwire.ir.rules import check_ndim, dimension, match_shape


@primitive(
    sized_by_values=True,
    on_host=True,
    example={
        "args": {"limit": 3},
        "tensors": [[[[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]]], [[[0.8, 0.9, 0.7]]]],
    },
)
def select_boxes(
    boxes: Floats,
    scores: Floats,
    limit: Dynamic[Count],
    overlap_threshold: Dynamic[Scalar] = 0.5,
    score_threshold: Dynamic[Scalar] = -math.inf,
    *,
    are_overlaps: Flag = False,
) -> KernelCall:
    """Non-maximum suppression for each image and class, as rows of (image, class, box).

    Boxes are [images, n, 4], each two opposite corners, and scores are [images, classes, n]. From
    the highest score down, up to `limit` boxes are kept whose scores exceed `score_threshold`. A
    box is dropped if its intersection over union with one that was kept exceeds
    `overlap_threshold`. With `are_overlaps`, the boxes are [images, n, n], and hold those ratios.
    """
    check_ndim("scores", scores, 3, 3)
    images, classes, count = scores.shape
    match_shape("boxes", boxes, (images, count, count if are_overlaps else 4), "those scored")
    most = (images or 0) * (classes or 0) * min(count or 0, dimension(limit) or 0)
    return KernelCall(
        spec_of((None, 3), INT64),
        at_most=[spec_of((most, 3), INT64)],
        limit=limit,
        thresholds=(overlap_threshold, score_threshold),
        are_overlaps=are_overlaps,
    )
