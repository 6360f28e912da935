"""Writes scaled dot-product attention as a task. The code holds no size or stride.

An item is one panel of queries, with a query in each lane. So the keys and values are read in
place, and the softmax needs no work across lanes. Keys come a block at a time, and the sums so far
are rescaled when a larger score turns up. The task's arrays are the `Settings`, the batch axes, the
scale, the scratch, a status word, and the `Operands`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen import elementary
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, when
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.parallel import Task
from opwire_kernels.cpu.codegen.vector import Vector, constant, minimum, where
from opwire_kernels.cpu.gemm.driver import aligned, offsets
from opwire_kernels.cpu.gemm.routines import call
from opwire_kernels.cpu.gemm.tiles import PANEL_BYTES, REGISTER, tiles_of

_SETTINGS, _AXES, _SCALE, _SCRATCH, _STATUS, _OPERANDS = range(6)


class Settings(NamedTuple):
    """Ints, or `Vector`s to the code that reads them. The `Operands`' last two strides follow."""

    multiply: Any
    pack: Any
    batch_axes: Any
    queries: Any
    keys: Any
    features: Any
    value_features: Any
    block_keys: Any
    nan_to_zero: Any
    buffer_bytes: Any
    """For each of a thread's `Buffers`."""


class Operands(NamedTuple):
    queries: Any
    keys: Any
    values: Any
    mask: Any
    out: Any


class Buffers(NamedTuple):
    """Each is a panel, with a query in each column."""

    queries: Pointer
    scores: Pointer
    mask: Pointer
    sums: Pointer


def render(dtype: DType) -> str:
    kernel = _Kernel(dtype)
    for item in loop(kernel.task.stop, kernel.task.start):
        kernel.panel(item)
    return kernel.task.source()


class _Kernel:
    def __init__(self, dtype: DType) -> None:
        self.task = task = Task.new()
        self.dtype, self.lanes = dtype, REGISTER // dtype.itemsize
        table, count = task.array(_SETTINGS), len(Settings._fields)
        self.settings = s = Settings(*[table[k] for k in range(count)])
        places = range(count, count + 2 * len(Operands._fields), 2)
        self.strides = Operands(*[(table[k], table[k + 1]) for k in places])
        count = len(Buffers._fields)
        own = Pointer.at(aligned(task.arrays[_SCRATCH])) + task.thread * count * s.buffer_bytes
        self.buffers = Buffers(*[own + s.buffer_bytes * k for k in range(count)])
        self.tops, self.totals = [Pointer.on_stack(task.builder, PANEL_BYTES) for _ in range(2)]
        """For each query: its largest score so far, and the sum of its weights."""

    def panel(self, item: Vector) -> None:
        s, strides, buffers = self.settings, self.strides, self.buffers
        width = PANEL_BYTES // self.dtype.itemsize
        panels = (s.queries + (width - 1)) // width
        starts = [self.task.arrays[_OPERANDS + k] for k in range(len(Operands._fields))]
        at = Operands(*offsets(item // panels, self.task.array(_AXES), s.batch_axes, starts))
        first = item % panels * width
        count = minimum(s.queries - first, width)

        queries = at.queries + first * strides.queries[0], *strides.queries[::-1]
        call(s.pack, s.features, count, *queries, buffers.queries, PANEL_BYTES)
        for key in loop(s.keys, step=s.block_keys):
            keys = minimum(s.keys - key, s.block_keys)
            left = at.keys + key * strides.keys[0], *strides.keys
            self._multiply(keys, count, s.features, left, buffers.queries, buffers.scores, 0)
            mask = at.mask + first * strides.mask[0] + key * strides.mask[1]
            with when(strides.mask[0] != 0):
                call(s.pack, keys, count, mask, *strides.mask[::-1], buffers.mask, PANEL_BYTES)
            for offset in loop(count * self.dtype.itemsize, step=REGISTER):
                self._weigh(offset, keys, Pointer.at(mask), key == 0)
            left = at.values + key * strides.values[0], *strides.values[::-1]
            self._multiply(s.value_features, count, keys, left, buffers.scores, buffers.sums, key)
        self._store(Pointer.at(at.out) + first * strides.out[0], count)

    def _multiply(
        self,
        rows: Vector,
        columns: Vector,
        depth: Vector,
        left: tuple[Vector, ...],
        panel: Pointer,
        out: Pointer,
        adds: Vector | int,
    ) -> None:
        for row, height in tiles_of(rows):
            own, tile = (left[0] + row * left[1], *left[1:]), out + row * PANEL_BYTES
            call(self.settings.multiply, height, columns, depth, *own, panel, tile, adds, panel, 0)

    def _weigh(self, offset: Vector, keys: Vector, mask: Pointer, is_first: Vector) -> None:
        """Turn a block's scores into weights, for one register of queries."""
        s, scores, zero = self.settings, self.buffers.scores + offset, self._constant(0)
        scale = self.task.array(_SCALE).load(self.dtype).broadcast(self.lanes)
        # A finite start, so that masked scores get weights of 0 even if no others have come yet.
        old = where(is_first, float(np.finfo(self.dtype).min), self._load(self.tops + offset))
        top, total = Variable(old), Variable(zero)
        for is_shared in both_ways(self.strides.mask[0] == 0):
            for key in loop(keys):
                if is_shared:
                    bias = (mask + key * self.strides.mask[1]).load(self.dtype)
                else:
                    bias = self._load(self.buffers.mask + offset + key * PANEL_BYTES)
                place = scores + key * PANEL_BYTES
                place.store(score := self._load(place) * scale + bias.broadcast(self.lanes))
                top.value = where(score > top.value, score, top.value)
        for key in loop(keys):
            place = scores + key * PANEL_BYTES
            place.store(weight := _weight(self._load(place) - top.value))
            total.value += weight

        with when(~is_first):
            factor = _weight(old - top.value)
            total.value += self._load(self.totals + offset) * factor
            for feature in loop(s.value_features):
                place = self.buffers.sums + offset + feature * PANEL_BYTES
                place.store(self._load(place) * factor)
        (self.tops + offset).store(top.value)
        (self.totals + offset).store(total.value)

    def _store(self, out: Pointer, count: Vector) -> None:
        s, sums, size = self.settings, self.buffers.sums, self.dtype.itemsize
        for offset in loop(count * size, step=REGISTER):
            total = Variable(self._load(self.totals + offset))
            with when(s.nan_to_zero != 0):
                with when((total.value != total.value).any()):
                    self.task.array(_STATUS)[0] = 1
                total.value = where(total.value == 0, 1, total.value)
            for feature in loop(s.value_features):
                place = sums + offset + feature * PANEL_BYTES
                place.store(self._load(place) / total.value)

        rows, stride = self.buffers.queries, aligned(s.value_features * size)
        call(s.pack, count, s.value_features, sums, size, PANEL_BYTES, rows, stride)
        for query in loop(count):
            for feature in loop(s.value_features, step=self.lanes):
                x = self._load(rows + query * stride + feature * size)
                place = out + query * self.strides.out[0] + feature * size
                left = s.value_features - feature
                for is_whole in both_ways(left >= self.lanes, is_likely=True):
                    if is_whole:
                        place.store(x)
                    else:
                        place.store_some(x, left)

    def _load(self, place: Pointer) -> Vector:
        return place.load(self.dtype, self.lanes)

    def _constant(self, value: float) -> Vector:
        return constant(self.task.builder, value, self.dtype, self.lanes)


def _weight(x: Vector) -> Vector:
    """e^x. Masked scores skip it, since an underflow is very slow on some CPUs."""
    info = np.finfo(x.dtype)
    vanishes = x < (info.minexp - info.nmant - 1) * math.log(2)
    return where(vanishes, 0, elementary.exp(where(vanishes, 0, x)))
