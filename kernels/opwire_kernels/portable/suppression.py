"""Non-maximum suppression. Each choice depends on the last, so it runs on the host."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_FLOPS_PER_PAIR = 200
"""Comparing two boxes takes as long as this many operations of a matrix product."""


def _scratch(boxes: Array, scores: Array, *, limit: int, **_: Any) -> int:
    return int(192 * scores.shape[-1] * bool(scores.size) + 24 * scores.size)


def _flops(boxes: Array, scores: Array, *, limit: int, **_: Any) -> int:
    return int(_FLOPS_PER_PAIR * scores.size * min(limit, scores.shape[-1]))


@kernel("select_boxes", scratch=_scratch, flops=_flops, splits=True, cost=4096, on_host=True)
def select_boxes(
    xp: Namespace,
    boxes: Array,
    scores: Array,
    *,
    limit: int,
    thresholds: tuple[float, float],
    are_overlaps: bool,
) -> Array:
    most_overlap, least_score = map(scores.dtype.type, thresholds)
    rows, count = np.empty((scores[..., :limit].size, 3), np.int64), 0
    for image in range(len(scores) if rows.size else 0):
        overlaps = partial(_looked_up, boxes[image]) if are_overlaps else _ratios(boxes[image])
        for kind, line in enumerate(scores[image]):
            checkpoint()
            candidates = np.flatnonzero(line > least_score)
            candidates = candidates[xp.argsort(-line[candidates], kind="stable")]
            for _, box in zip(
                range(limit), _kept(candidates, overlaps, most_overlap), strict=False
            ):
                rows[count], count = (image, kind, box), count + 1
    return rows[:count].copy()


def _kept(candidates: Array, overlaps: Callable[..., Array], most: float) -> Iterator[int]:
    while candidates.size:
        checkpoint()
        best, rest = candidates[0], candidates[1:]
        yield best
        candidates = rest[~(overlaps(rest, best) > most)]


def _looked_up(overlaps: Array, others: Array, box: int) -> Array:
    return overlaps[others, box]


def _ratios(boxes: Array) -> Callable[[Array, int], Array]:
    """The intersection over union of some boxes with one. Scaling keeps the areas in range."""
    largest = np.abs(boxes).max(initial=0, where=np.isfinite(boxes))
    corners = np.ldexp(boxes.T, np.finfo(boxes.dtype).maxexp // 2 - 4 - np.frexp(largest)[1])
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    areas = (high - low).prod(axis=0)

    def ratios(others: Array, box: int) -> Array:
        sides = np.minimum(high[:, others], high[:, box, None])
        sides -= np.maximum(low[:, others], low[:, box, None])
        shared = np.maximum(sides, 0).prod(axis=0)
        return np.where(shared > 0, shared / (areas[others] + areas[box] - shared), 0)

    return ratios
