import math
from itertools import groupby, product

import numpy as np
from scipy import special

from opwire.ops import CtcLoss, CtcLossBp
from tests.support.case import Case, Refusal, Sample, f32, f64, inf, nan, signed


def by_every_path(target, logits, blank):
    """One example's loss, and the gradient of its logits."""
    chances, frames = special.softmax(logits, 1), range(len(logits))
    total, visits = 0, np.zeros_like(logits)
    for path in product(range(logits.shape[1]), repeat=len(logits)):
        if [label for label, _ in groupby(path) if label != blank] == target:
            total += (chance := chances[frames, path].prod())
            visits[frames, path] += chance
    return -math.log(total), chances - visits / total


LOGITS = 3 * signed(4, 4, 3)
LABELS, LENGTHS, FRAMES = [[1, 1, -1], [2, 1, 2], [2, 9, 9], [0, 0, 0]], [2, 3, 1, 0], [4, 4, 2, 3]
BATCH = LABELS, LOGITS, LENGTHS, FRAMES
LOSSES, SLOPES = zip(
    *[
        by_every_path(labels[:length], logits[:frames], blank=0)
        for labels, logits, length, frames in zip(*BATCH, strict=True)
    ],
    strict=True,
)
# Too few frames, an ignored NaN, no frames, an impossible label, huge logits, a NaN that counts.
EDGES = (
    [[0, 0]] * 6,
    f32(*[[first, [nan, 0]] for first in ([0, 0], [0, 0], [0, 0], [-inf, 0], [0, 1e30], [0, 0])]),
    [2, 1, 0, 1, 1, 1],
    [1, 1, 0, 1, 1, 2],
)
NOTHING = np.zeros((0, 2), int), np.zeros((0, 2**40, 3)), [], []

CASES = [
    Case(CtcLoss(*BATCH, blank_index=0), [LOSSES], "float64", rtol=1e-13, nd4j={"iArgs": [0]}),
    Case(
        CtcLossBp(*BATCH, blank_index=0),
        want=[[np.pad(slopes, [(0, 4 - len(slopes)), (0, 0)]) for slopes in SLOPES]],
        dtype="float64",
        atol=1e-14,
    ),
    Case(CtcLoss(*EDGES), [[inf, math.log(2), 0, inf, 1e30, nan]], "float32", rtol=1e-6),
    Case(
        CtcLossBp(*EDGES),
        want=[[*[[[slope, -slope], [0, 0]] for slope in (0, -0.5, 0, 0, -1)], [[nan, nan]] * 2]],
        dtype="float32",
        rtol=1e-6,
    ),
    # Every path's chance is far below the least float64. One label has n (n + 1) / 2 paths.
    Case(
        CtcLoss([[0]], np.zeros((1, 120, 999)), [1], [120]),
        want=[[120 * math.log(999) - math.log(60 * 121)]],
        dtype="float64",
        rtol=1e-13,
    ),
    Case(CtcLoss([[]], np.zeros((1, 0, 2)), [0], [0]), want=[[0]], dtype="float64"),
    Case(CtcLossBp([[]], np.zeros((1, 0, 2)), [0], [0]), [np.zeros((1, 0, 2))], "float64"),
    Case(CtcLoss(*NOTHING), want=[[]], dtype="float64"),
    Case(CtcLossBp(*NOTHING), want=[NOTHING[1]], dtype="float64"),
]

ONE = f64([[0, 0, 0]])

REFUSALS = [
    Refusal(CtcLoss([[3]], ONE, [1], [1]), "target_labels: expected values from 0 to 2, got 3"),
    Refusal(CtcLoss([[2]], ONE, [1], [1]), "target_labels: expected any class but the blank"),
    Refusal(CtcLoss([[0]], ONE, [2], [1]), "target_label_lengths: expected values from 0 to 1"),
    Refusal(CtcLossBp([[0]], ONE, [1], [-1]), "logit_input_lengths: expected values from 0 to 1"),
]

MISTAKES = [
    ("ctc_loss", [[[0]], ONE[0], [1], [1]], {}, "logit_inputs: expected a rank of 3"),
    ("ctc_loss", [[0], ONE, [1], [1]], {}, "target_labels: expected the shape"),
    ("ctc_loss", [[[0]], ONE, [1], [1, 1]], {}, "logit_input_lengths: expected the shape"),
    ("ctc_loss", [[[0]], ONE, [1], [1]], {"iArgs": [3]}, "blank_index: expected one of 3 classes"),
]

GRADIENTS = [Sample(CtcLoss(*BATCH, blank_index=0), order=1)]
NO_GRADIENT = {CtcLossBp: "the loss's second derivative would need a recursion of its own"}
