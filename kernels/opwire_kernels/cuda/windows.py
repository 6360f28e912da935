"""Launches windows.cu: pooling, and the gathering of a convolution's windows for cuBLAS."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from opwire_kernels.checks import all_finite
from opwire_kernels.cuda.launch import FLOATS, one_thread_each, struct
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.portable import PORTABLE, convolution
from opwire_kernels.portable.convolution import Sweep
from opwire_kernels.portable.pooling import Windows, by_axis
from opwire_kernels.table import Array, F, Namespace

_MAX_RANK = 40
"""Axes with one place and one window are left out, so more would not fit on any GPU."""
_MAX_TAPS = 256
"""One thread goes over a window's taps along an axis. Longer windows take the portable kernel."""
_TEMPLATES = ("unfold", "window_max", "window_mean", "window_shares")

MODULE = Module(
    "windows.cu",
    {name: [(t,) for t in FLOATS] for name in _TEMPLATES},
    MAX_RANK=_MAX_RANK,
)


class _Unfolder(convolution.Unfolder):
    """One launch for each tile, which is large enough to keep cuBLAS busy."""

    tile = 1 << 24

    def __init__(self, xp: Namespace, x: Array) -> None:
        self.xp, self.image, self._x = xp, x.shape, xp.ascontiguousarray(x)

    def rows(self, sweeps: Sequence[Sweep], groups: int, start: int, stop: int) -> Array:
        x, channels, count = self._x, self.image[-1] // groups, stop - start
        axes = [(n, *sweep) for n, sweep in zip(self.image[1:-1], sweeps, strict=True)][::-1]
        if all(axis[1:5] == (axis[0], 1, 0, 1) for axis in axes):  # Each window is one pixel.
            return x.reshape(-1, groups, channels)[start:stop].transpose(1, 0, 2)
        axes = [axis for axis in axes if axis[:4] != (1, 1, 1, 0)]
        taps = math.prod([sweep.taps for sweep in sweeps])
        unused = [(0,) * 6] * (_MAX_RANK - len(axes))
        tile = struct(chain((start, count, taps, groups, channels, len(axes)), *axes, *unused))
        rows = self.xp.empty((groups, count, taps * channels), x.dtype)
        MODULE.function(self.xp, "unfold", x.dtype)(*one_thread_each(rows.size), (x, tile, rows))
        return rows


convolution.register(kernel, _Unfolder)


def _takes(x: Array, axes: Sequence[Windows]) -> bool:
    fits = all(along.taps <= _MAX_TAPS and along.number for along in axes)
    return bool(axes) and fits and x.dtype.name in FLOATS


def _pooling(x: Array, along: Windows, count_padding: bool = False) -> Any:
    before, after = along.margins if count_padding else (0, 0)
    sweep = along.size, along.number, along.taps, -along.margins[0], along.stride, along.dilation
    outer, inner = math.prod(x.shape[: along.axis]), math.prod(x.shape[along.axis + 1 :])
    return struct((*sweep, outer, inner, -before, along.size + after))


def _resized(x: Array, axis: int, size: int) -> tuple[int, ...]:
    return (*x.shape[:axis], size, *x.shape[axis + 1 :])


def _tuned(op_name: str) -> Callable[[F], F]:
    return kernel(op_name, scratch=PORTABLE[op_name].scratch, cost=PORTABLE[op_name].cost)


@_tuned("window_max")
def window_max(xp: Namespace, x: Array, *, indices: bool, **args: Any) -> Array:
    if not _takes(x, axes := by_axis(x, **args)):
        return PORTABLE["window_max"].run(xp, x, indices=indices, **args)
    x, places = xp.ascontiguousarray(x), None
    for along in axes:
        shape = _resized(x, along.axis, along.number)
        results = xp.empty(shape, x.dtype), xp.empty(shape, xp.int64) if indices else None
        run = MODULE.function(xp, "window_max", x.dtype)
        run(*one_thread_each(results[0].size), (_pooling(x, along), x, places, *results))
        x, places = results
    return places if indices else x


def _in_float64(
    xp: Namespace, template: str, x: Array, shape: tuple[int, ...], pooling: Any
) -> Array:
    out, run = xp.empty(shape, xp.float64), MODULE.function(xp, template, x.dtype)
    run(*one_thread_each(out.size), (pooling, xp.ascontiguousarray(x), out))
    return out


@_tuned("window_mean")
def window_mean(xp: Namespace, x: Array, *, count_padding: bool, **args: Any) -> Array:
    if _takes(means := x, axes := by_axis(x, **args)):
        for along in axes:
            shape = _resized(means, along.axis, along.number)
            means = _in_float64(
                xp, "window_mean", means, shape, _pooling(means, along, count_padding)
            )
        if x.itemsize < 8 or all_finite(xp, means):
            return means
    del means
    return PORTABLE["window_mean"].run(xp, x, count_padding=count_padding, **args)


@_tuned("window_mean_bp")
def window_mean_bp(
    xp: Namespace, x: Array, gradient: Array, *, count_padding: bool, **args: Any
) -> Array:
    if not _takes(gradient, axes := by_axis(x, **args)):
        return PORTABLE["window_mean_bp"].run(xp, x, gradient, count_padding=count_padding, **args)
    for along in reversed(axes):
        shape, pooling = (
            _resized(gradient, along.axis, along.size),
            _pooling(gradient, along, count_padding),
        )
        gradient = _in_float64(xp, "window_shares", gradient, shape, pooling)
    return gradient
