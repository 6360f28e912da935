"""Arrays that are only described, so that they can be placed anew for each run and each step."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from opwire_kernels.codegen.program import DType, Shape
from opwire_kernels.table import Array

ABSOLUTE, ARENA, CARRIES, NEXT_CARRIES, FIRST_OPERAND = range(5)
"""The regions of memory, whose addresses each replay sets. `ABSOLUTE` starts at address 0.

Each of the loop's operands is one more region, and after those, each stacked output.
"""


class Place(NamedTuple):
    """A view of a region, in bytes. Its methods mean what NumPy's do."""

    region: int
    offset: int
    shape: Shape
    strides: Shape
    dtype: DType

    @classmethod
    def dense(cls, region: int, offset: int, shape: Shape, dtype: DType) -> Self:
        strides = [dtype.itemsize * math.prod(shape[k + 1 :]) for k in range(len(shape))]
        return cls(region, offset, shape, tuple(strides), dtype)

    @property
    def is_dense(self) -> bool:
        return self._long_axes == self.dense(0, 0, self.shape, self.dtype)._long_axes

    def sliced(self, index: Sequence[Any]) -> "Place":
        entries = list(index) + [...] * (... not in index)
        at, given = entries.index(...), sum([x is not None for x in entries]) - 1
        entries[at : at + 1] = [slice(None)] * (len(self.shape) - given)
        axes, offset, kept = iter(zip(self.shape, self.strides, strict=True)), self.offset, []
        for entry in entries:
            size, stride = (1, 0) if entry is None else next(axes)
            picked = range(size)[slice(None) if entry is None else entry]
            if isinstance(picked, range):
                kept.append((len(picked), stride * picked.step if len(picked) > 1 else 0))
            offset += stride * (picked.start if isinstance(picked, range) else picked)
        return self._with(kept)._replace(offset=offset)

    def transposed(self, order: Sequence[int]) -> "Place":
        return self._with([(self.shape[k], self.strides[k]) for k in order])

    def broadcast(self, shape: Shape) -> "Place":
        own = [stride * (size > 1) for size, stride in zip(self.shape, self.strides, strict=True)]
        return self._replace(shape=shape, strides=(*[0] * (len(shape) - len(own)), *own))

    def reshaped(self, shape: Shape) -> "Place | None":
        """None if that takes a copy."""
        if self.is_dense:
            return self.dense(self.region, self.offset, shape, self.dtype)
        if [n for n in shape if n != 1] != [n for n, _ in self._long_axes]:
            return None
        axes = iter(self._long_axes)
        return self._with([(1, 0) if n == 1 else next(axes) for n in shape])

    def array(self, start: int) -> Array:
        """A real array, given the region's address. It does not keep the memory alive."""
        return np.asarray(_Memory(self, start + self.offset)).view(self.dtype)

    @property
    def _long_axes(self) -> list[tuple[int, int]]:
        return [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] != 1]

    def _with(self, axes: Sequence[tuple[int, int]]) -> "Place":
        shape, strides = zip(*axes, strict=True) if axes else ((), ())
        return self._replace(shape=shape, strides=strides)


class _Memory:
    def __init__(self, place: Place, address: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": place.shape,
            "strides": place.strides,
            "typestr": f"=u{place.dtype.itemsize}",
        }


def address_of(array: Array) -> int:
    return int(array.ctypes.data)
