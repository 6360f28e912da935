"""Convolutions and max pooling for float32 and float64, on the drivers of `windows.py`."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels import pool, prepacked
from opwire_kernels.backend import Call
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen.vector import is_float
from opwire_kernels.cpu.gemm import blocking, weights, windows
from opwire_kernels.cpu.gemm.blocking import MAX_DEPTH, Blocks, Shape
from opwire_kernels.cpu.gemm.driver import BatchAxis, Driver
from opwire_kernels.cpu.gemm.launch import FloatKernel, Launch, contiguous
from opwire_kernels.cpu.gemm.tiles import IS_TUNED, MAX_BLOCK_DEPTH
from opwire_kernels.portable.convolution import Sweep, phases_of
from opwire_kernels.table import Array

Sizes = tuple[int, ...]

# Smaller work may run on the server's event loop, where nothing may compile.
MIN_ELEMENTS = 1 << 10
# The portable kernel takes one axis at a time, which is quicker for a larger window.
_MAX_POOLED_TAPS = 64
_MIN_POOLED_CHANNELS = 8
_MAX_PHASES, _SPARE_BYTES = 1 << 10, 1 << 24


def _suits(call: Call, window: Sizes) -> bool:
    (x, *_), out, args = call.inputs, call.outputs[0], call.args
    if not (IS_TUNED and is_float(x.dtype) and x.size and out.size):
        return False
    steps = args["strides"][-1] + window[-1] * args["dilations"][-1]
    reach = x.shape[-2] + out.shape[-2] + steps + sum(map(abs, args["margins"][-1]))
    fits = len(window) <= windows.MAX_AXES and reach * x.shape[-1] < windows.MAX_POSITION
    return fits and any(part.size >= MIN_ELEMENTS for part in (x, out))


def _is_compact(filters: "_Filters", kernel: Any, parts: int = 1) -> bool:
    """Each group's weights are padded to whole panels, which too many tiny groups cannot afford."""
    padding = parts * filters.matrices[0] * blocking.panel_stride(1)
    is_shallow = filters.matrices[1] <= MAX_DEPTH
    return is_shallow and filters.packed_bytes + padding <= 32 * kernel.size + _SPARE_BYTES


class _Filters(NamedTuple):
    """The weights of a convolution, as the right operands of its products."""

    groups: int
    width: int
    channels: int
    """Of one group, in the result and in the image."""
    window: Sizes
    dtype: DType
    is_depthwise: bool

    @classmethod
    def of(cls, call: Call, is_transposed: bool = False) -> "_Filters":
        kernel, groups = call.inputs[1], call.args["groups"]
        sizes, window = (kernel.shape[0] // groups, kernel.shape[1]), kernel.shape[2:]
        width, channels = sizes[::-1] if is_transposed else sizes
        is_depthwise = groups > width == channels == 1 and math.prod(window) <= MAX_BLOCK_DEPTH
        return cls(groups, width, channels, window, kernel.dtype, is_depthwise)

    @property
    def matrices(self) -> tuple[int, int, int]:
        """How many there are, their rows and their columns."""
        depth = math.prod(self.window) * self.channels
        return (1, depth, self.groups) if self.is_depthwise else (self.groups, depth, self.width)

    @property
    def packed_bytes(self) -> int:
        return self.matrices[0] * weights.packed_bytes(self.matrices[1:], self.dtype)

    def pack(self, out: Array, filters: Array) -> None:
        """From [groups, out, in, *window]."""
        count, depth, columns = self.matrices
        by_column = contiguous(np.moveaxis(filters, 2, -1)).reshape(count, columns, depth)
        if self.is_depthwise:  # Its driver reads the whole width of the last panel.
            out.fill(0)
        weights.pack_into(out, by_column.mT)


class _Windows(NamedTuple):
    """One call of a driver."""

    image: Sizes
    sweeps: tuple[Sweep, ...]
    filters: _Filters
    is_pointwise: bool = False
    """Whether the windows are just the pixels, so that nothing need be gathered."""

    @property
    def shape(self) -> Shape:
        _, depth, columns = self.filters.matrices
        return Shape(self.image[0] * math.prod([s.windows for s in self.sweeps]), columns, depth)

    @property
    def driver(self) -> type[Driver]:
        if self.filters.is_depthwise:
            return windows.DepthwiseDriver
        return Driver if self.is_pointwise else windows.ConvolutionDriver

    @property
    def scratch_bytes(self) -> int:
        return blocking.scratch_bytes(self.shape, self.filters.dtype)


@lru_cache(1024)
def _blocks(work: _Windows) -> Blocks:
    image, sweeps, filters, is_pointwise = work
    count, size = filters.matrices[0], filters.dtype.itemsize
    steps = filters.channels * size, filters.packed_bytes // count
    batch = [BatchAxis(count, *steps, row=0, column=filters.width)]
    if is_pointwise:
        return Blocks(work.shape, filters.dtype, batch, (image[-1] * size, size), None)
    if filters.is_depthwise:  # A run is all the channels of one tap, whatever the dilation.
        geometry = windows.geometry(image, sweeps, image[-1], joins_taps=False)
    else:
        geometry = windows.geometry(image, sweeps, filters.channels, joins_taps=count == 1)
    return Blocks(work.shape, filters.dtype, batch, (0, 0), None, more_settings=geometry)


def _windows(call: Call, filters: _Filters) -> _Windows:
    args, counts = call.args, call.outputs[0].shape[1:-1]
    starts = [-before for before, _ in args["margins"]]
    sweeps = tuple(map(Sweep, counts, filters.window, starts, args["strides"], args["dilations"]))
    image = call.inputs[0].shape
    is_pointwise = [sweep[:4] for sweep in sweeps] == [(n, 1, 0, 1) for n in image[1:-1]]
    return _Windows(image, sweeps, filters, is_pointwise and not filters.is_depthwise)


def _packed(array: Array, layout: Any, size: int, fill: Any) -> Array:
    if (packed := prepacked.copies.find(array, layout, size, fill)) is None:
        fill(packed := pool.empty((size,), np.uint8), array)
    return packed


class Convolution(FloatKernel):
    @staticmethod
    def suits(call: Call) -> bool:
        kernel = call.inputs[1]
        if not (kernel.size and _suits(call, kernel.shape[2:])):
            return False
        return _is_compact(_Filters.of(call), kernel)

    def prepare(self, call: Call) -> tuple[type[Driver], int]:
        x, filters = call.inputs[0], _Filters.of(call)
        self._work, self._packed_bytes = _windows(call, filters), filters.packed_bytes
        copies = x.size * x.dtype.itemsize + 2 * self._packed_bytes
        return self._work.driver, self._work.scratch_bytes + copies

    def run(self, launch: Launch, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        x, kernel, *operands = inputs
        packed = _packed(kernel, self._work.filters, self._packed_bytes, self._pack)
        return launch(self._own_blocks, contiguous(x), packed, operands, outputs)

    @cached_property
    def _own_blocks(self) -> Blocks:
        return _blocks(self._work)

    def _pack(self, out: Array, kernel: Array) -> None:
        filters = self._work.filters
        filters.pack(out, kernel.reshape(filters.groups, -1, *kernel.shape[1:]))


class TransposedConvolution(FloatKernel):
    """Each phase of the result is a convolution with some of the taps, in reverse order."""

    @staticmethod
    def suits(call: Call) -> bool:
        kernel, phases = call.inputs[1], math.prod(call.args["strides"])
        if not (kernel.size and phases <= _MAX_PHASES and _suits(call, kernel.shape[2:])):
            return False
        return _is_compact(_Filters.of(call, is_transposed=True), kernel, phases)

    def prepare(self, call: Call) -> tuple[type[Driver], int]:
        (x, kernel, *_), (out,), args = call.inputs, call.outputs, call.args
        self._groups, filters = args["groups"], _Filters.of(call, is_transposed=True)
        steps = args["strides"], args["dilations"], args["margins"]
        by_axis = map(phases_of, out.shape[1:-1], kernel.shape[2:], *steps)
        self._phases: list[_Phase] = []
        for phases in itertools.product(*by_axis):
            places, taps, sweeps = zip(*phases, strict=True)
            own = filters._replace(window=tuple([sweep.taps for sweep in sweeps]))
            work = _Windows(x.shape, tuple(map(_reversed, sweeps)), own)
            self._phases.append(_Phase(places, taps, work))
        works = [phase.work for phase in self._phases]
        self._ends = [0, *itertools.accumulate([work.filters.packed_bytes for work in works])]
        self._is_covered = sum([work.shape.rows for work in works]) * out.shape[-1] == out.size
        copies = (x.size + out.size) * x.dtype.itemsize + 2 * self._ends[-1]
        driver = windows.DepthwiseDriver if filters.is_depthwise else windows.ConvolutionDriver
        return driver, max([work.scratch_bytes for work in works], default=0) + copies

    def run(self, launch: Launch, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        (x, kernel, *bias), (out,), raised = inputs, outputs, 0
        x, packed = contiguous(x), _packed(kernel, self._layout, self._ends[-1], self._pack)
        if not self._is_covered:
            out[...] = bias[0] if bias else 0
        for (places, _, work), start in zip(self._phases, self._ends, strict=False):
            checkpoint()
            part = pool.empty((target := out[:, *places]).shape, out.dtype)
            raised |= launch(_blocks(work), x, packed[start:], bias, [part])
            target[...] = part
        return raised

    @cached_property
    def _layout(self) -> Any:
        return self._groups, *[(t.start, t.step) for phase in self._phases for t in phase.taps]

    def _pack(self, out: Array, kernel: Array) -> None:
        filters = np.swapaxes(kernel.reshape(self._groups, -1, *kernel.shape[1:]), 1, 2)
        axes = tuple(range(3, filters.ndim))
        for (_, taps, work), part in zip(self._phases, np.split(out, self._ends[1:]), strict=False):
            work.filters.pack(part, np.flip(filters[..., *taps], axes))


class _Phase(NamedTuple):
    places: tuple[slice, ...]
    taps: tuple[slice, ...]
    work: _Windows


def _reversed(sweep: Sweep) -> Sweep:
    last = sweep.start + (sweep.taps - 1) * sweep.dilation
    return sweep._replace(start=last, dilation=-sweep.dilation)


class WindowMax(FloatKernel):
    operands = 1

    @staticmethod
    def suits(call: Call) -> bool:
        window, channels = call.args["window"], call.inputs[0].shape[-1]
        is_wide = math.prod(window) <= _MAX_POOLED_TAPS and channels >= _MIN_POOLED_CHANNELS
        return is_wide and not call.args["indices"] and _suits(call, window)

    def prepare(self, call: Call) -> tuple[type[Driver], int]:
        (x,) = call.inputs
        self._work = _windows(call, _Filters(x.shape[-1], 1, 1, call.args["window"], x.dtype, True))
        return windows.MaxDriver, self._work.scratch_bytes + x.size * x.dtype.itemsize

    def run(self, launch: Launch, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        x = contiguous(inputs[0])
        return launch(_blocks(self._work), x, x, (), outputs)
