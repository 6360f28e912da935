"""Compiles and launches the kernels that `emitter.py` writes."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.cuda import emitter
from opwire_kernels.cuda.emitter import INLINE_AXES
from opwire_kernels.cuda.launch import THREADS, ceil_div, struct
from opwire_kernels.cuda.module import RawFunction
from opwire_kernels.layout import merge_axes
from opwire_kernels.table import Array, Namespace

Shape = tuple[int, ...]


def compiled(xp: Namespace, program: ScalarProgram) -> RawFunction:
    """The program's kernel, which is unloaded from the GPU once nothing refers to it."""
    # RawModule makes this same call, but then keeps the module for the life of the process.
    module = xp._core.core.compile_with_cache(
        emitter.source([program]), emitter.OPTIONS, prepend_cupy_headers=False
    )
    function: RawFunction = module.get_function(emitter.kernel_name(0))
    return function


def bind(
    xp: Namespace, call: Call, kernel_of: Callable[[ScalarProgram], RawFunction]
) -> tuple[Function, int]:
    """As `Backend.bind`, for a kernel that has a scalar program. It compiles on its first run."""
    program, shape, dtype = call.kernel.program, call.outputs[0].shape, call.outputs[0].dtype
    lanes = emitter.lanes(program)
    # CuPy passes a host array with one element by value, whatever its dtype is.
    pairs = zip(call.args.get("constants", ()), program.constants, strict=True)
    constants = [np.array([value], dtype) for value, dtype in pairs]

    def run(*inputs: Array) -> list[Array]:
        out = xp.empty(shape, dtype)
        if out.size:
            views = tuple([(x.shape, x.strides, x.itemsize) for x in inputs])
            grid, block, layout, outer_axes = _launch(shape, views, lanes)
            uploaded = xp.asarray(outer_axes) if outer_axes.size else None
            kernel_of(program)(grid, block, (layout, uploaded, out, *inputs, *constants))
        return [out]

    return run, 8 * (1 + len(program.inputs)) * max(0, len(shape) - INLINE_AXES)


class _Launch(NamedTuple):
    grid: tuple[int]
    block: tuple[int]
    layout: np.ndarray[Any, Any]
    """`Layout` in elementwise.cuh."""
    outer_axes: np.ndarray[Any, Any]
    """The axes that `layout` has no room for. Few tensors have any."""


@lru_cache(maxsize=1024)
def _launch(shape: Shape, views: tuple[tuple[Shape, Shape, int], ...], lanes: int) -> _Launch:
    """`views` has each input's shape, strides and item size."""
    in_elements = [(own, [stride // size for stride in strides]) for own, strides, size in views]
    sizes, steps = merge_axes(shape, in_elements)
    axes = list(zip(sizes, *steps, strict=True))[::-1]  # Innermost first.
    length = axes[0][0]
    threads = math.prod(shape) // length * ceil_div(length, lanes)
    unused = [0] * (1 + len(views)) * (INLINE_AXES - len(axes))
    return _Launch(
        (ceil_div(threads, THREADS),),
        (min(threads, THREADS),),
        struct(chain((threads, len(axes)), *axes[:INLINE_AXES], unused)),
        np.array(axes[INLINE_AXES:], np.int64),
    )
