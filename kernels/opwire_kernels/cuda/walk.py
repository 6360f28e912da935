"""Broadcasting without copies: the host's side of walk.cuh."""

import math
from collections.abc import Sequence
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
    return shape, walk_along(*broadcast_steps(shape, shapes))


def walk_along(sizes: Sequence[int], steps: Sequence[Sequence[int]]) -> np.ndarray[Any, Any]:
    """The `Walk` over some axes, given each of three operands' steps along them."""
    axes = list(zip(sizes, *steps, strict=True))[::-1]
    unused = [(0, 0, 0, 0)] * (MAX_AXES - len(axes))
    return struct(chain((math.prod(sizes), len(axes)), *axes, *unused))
