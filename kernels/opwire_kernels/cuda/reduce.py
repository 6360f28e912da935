"""Sums for Pow_bp. CuPy's give each output to one block, and so idle the GPU if outputs are few."""

import math

from opwire_kernels.cuda.launch import ceil_div, one_thread_each
from opwire_kernels.cuda.module import Module
from opwire_kernels.layout import broadcast_steps
from opwire_kernels.table import Array, Namespace

_TERMS_PER_THREAD = 32

MODULE = Module("reduce.cu", {"fold": [("float64",)]})


def sum_to_shape(xp: Namespace, terms: Array, shape: tuple[int, ...]) -> Array:
    """Sums contiguous terms over the axes along which `shape` was broadcast."""
    sizes, (steps,) = broadcast_steps(terms.shape, [shape])
    for axis, step in enumerate(steps):
        while not step and sizes[axis] > 1:
            outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
            length = sizes[axis]
            kept = sizes[axis] = ceil_div(length, _TERMS_PER_THREAD)
            sums = xp.empty(sizes, terms.dtype)
            fold = MODULE.function(xp, "fold", terms.dtype)
            fold(*one_thread_each(sums.size), (terms, outer, length, inner, kept, sums))
            terms = sums
    return terms.reshape(shape)
