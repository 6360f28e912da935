"""Arrays with unusual strides."""

import numpy as np


def scattered(rng, shape, dtype):
    """Small whole numbers, whose sums are exact in any order, in a random layout."""
    order, steps = rng.permutation(len(shape)), rng.choice([1, 1, 1, 1, 2, -1], len(shape))
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    x = rng.integers(-4, 5, stored, np.int8).astype(dtype).transpose(np.argsort(order))
    return x[(*[slice(None, None, step) for step in steps], ...)]
