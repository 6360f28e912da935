"""Launches random.cu, in which each thread makes its own attempts until one is accepted."""

from opwire_kernels.cuda.launch import one_thread_each, operand
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.portable.random import LONGEST_SUM, REJECTION_FROM, SPARE_STREAM
from opwire_kernels.table import Array, Namespace

_DISTRIBUTIONS = ("gamma", "poisson", "binomial")

MODULE = Module(
    "random.cu",
    {"sample": [("float64",)]},
    options=("--fmad=false",),  # A count is a floor, which a fused multiply-add could change.
    LONGEST_SUM=LONGEST_SUM,
    REJECTION_FROM=REJECTION_FROM,
    SPARE_STREAM=SPARE_STREAM,
)


@kernel("sample", scratch=32, cost=60)
def sample(xp: Namespace, key: Array, position: Array, *others: Array, distribution: str) -> Array:
    """A thread works out its own first block, and so reads only the parameters among the others."""
    out = xp.empty(position.shape, xp.float64)
    dense = [operand(xp, xp.broadcast_to(x, out.shape)) for x in (key, position, *others[2:])]
    args = _DISTRIBUTIONS.index(distribution), *dense[:3], dense[-1], out.size, out
    MODULE.function(xp, "sample", out.dtype)(*one_thread_each(out.size), args)
    return out
