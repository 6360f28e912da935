"""Launches power.cu: the gradients of x^y."""

import math

from opwire_kernels.cuda.launch import FLOATS, one_thread_each, operand, wide
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.reduce import sum_to_shape
from opwire_kernels.cuda.table import kernel
from opwire_kernels.cuda.walk import MAX_AXES, walk_of
from opwire_kernels.table import Array, Namespace

_INSTANCES = [(t, dx, dy) for t in FLOATS for dx in (t, wide(t)) for dy in (t, wide(t))]
MODULE = Module("power.cu", {"power_gradients": _INSTANCES}, MAX_AXES=MAX_AXES)


# Scratch: both gradients' terms in float64, and at most half as many partial sums.
@kernel("Pow_bp", scratch=28)
def power_bp(xp: Namespace, x: Array, y: Array, dldz: Array) -> tuple[Array, Array]:
    shape, walk = walk_of(x, y, dldz)
    size = math.prod(shape)
    # A gradient that still has to be summed stays in float64.
    dx, dy = (xp.empty(shape, v.dtype if v.size == size else wide(v.dtype)) for v in (x, y))
    gradients = MODULE.function(xp, "power_gradients", x.dtype, dx.dtype, dy.dtype)
    gradients(*one_thread_each(size), (*(operand(xp, v) for v in (x, y, dldz)), walk, dx, dy))
    return sum_to_shape(xp, dx, x.shape), sum_to_shape(xp, dy, y.shape)
