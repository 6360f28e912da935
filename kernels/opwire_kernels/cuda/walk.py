"""Broadcasting without copies: the host's side of walk.cuh."""

import math
from itertools import chain
from typing import Any

import numpy as np

from opwire_kernels.cuda.launch import struct
from opwire_kernels.layout import broadcast_steps
from opwire_kernels.table import Array

MAX_AXES = 40
"""Merged axes are at least 2 long, so more of them would not fit on any GPU."""


def walk_of(*operands: Array) -> tuple[tuple[int, ...], np.ndarray[Any, Any]]:
    """The shape to which three operands broadcast, and the `Walk` over it."""
    shapes = [array.shape for array in operands]
    shape = np.broadcast_shapes(*shapes)
    sizes, steps = broadcast_steps(shape, shapes)
    axes = list(zip(sizes, *steps, strict=True))[::-1]
    unused = [(0, 0, 0, 0)] * (MAX_AXES - len(axes))
    return shape, struct(chain((math.prod(shape), len(axes)), *axes, *unused))
