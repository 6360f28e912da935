from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops

KEPT = 20


def pairs(draw: Draw) -> Iterator[Pair]:
    count = draw.size // 4
    corners = draw.floats(1, count, 2)
    boxes = np.concatenate([corners, corners + draw.floats(1, count, 2, low=1, high=2)], -1)
    yield Pair(ops.SelectBoxes(boxes, draw.floats(1, 1, count), KEPT), _suppress)


def _suppress(boxes, scores):
    low, high = boxes[0, :, :2], boxes[0, :, 2:]
    areas, rest, kept = (high - low).prod(1), np.argsort(-scores[0, 0], kind="stable"), []
    while rest.size and len(kept) < KEPT:
        kept.append([0, 0, best := rest[0]])
        sides = np.minimum(high[rest], high[best]) - np.maximum(low[rest], low[best])
        shared = sides.clip(0).prod(1)
        rest = rest[shared / (areas[rest] + areas[best] - shared) <= 0.5]
    return np.array(kept)
