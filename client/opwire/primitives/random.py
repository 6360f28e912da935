"""The sources of random numbers: Philox, which is a pure function, and fresh seeds for it."""

from collections.abc import Sequence

import numpy as np

from opwire.core.dtypes import FLOAT64, INT64
from opwire.ir import Spec, Value, composite, constant, elementwise, primitive, spec_of
from opwire.ir.params import Anything, Condition, Indices, Int, Integers
from opwire.primitives.scalar import internal_scalar_op

UINT64 = np.dtype(np.uint64)


def _words(key: Integers, counter: Integers, stream: Integers, high: Integers) -> None: ...


_philox = internal_scalar_op("philox", _words)


@elementwise(example={"tensors": [7, [0, 1, 2], 0, False]})
def philox(key: Indices, counter: Indices, stream: Indices, high: Condition) -> Value:
    """64 random bits, as uint64: the low or the high half of a block of Philox4x32-10.

    `counter` and `stream` are the low and high halves of the block's 128-bit counter.
    """
    return _philox(*[x.astype(UINT64) for x in (key, counter, stream, high)])


@primitive(internal=True, impure=True)
def fresh_seed() -> Spec:
    return spec_of((), INT64)


@composite(impure=True, example={"args": {"seed": 7}, "tensors": []})
def get_seed(*, seed: Int | None = None) -> Value:
    """A seed for random ops: `seed`, or else a fresh one for each run."""
    return fresh_seed() if seed is None else constant(seed, INT64)


@primitive(internal=True)
def sample(
    key: Anything, position: Anything, others: Sequence[Anything], distribution: str
) -> Spec:
    """A draw for each position, from its first block's halves and then parameters in range."""
    return spec_of(position.shape, FLOAT64)
