"""The running result of a reduction, with a partial result in each lane."""

import math
import operator

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen.builder import Builder
from opwire_kernels.cpu.codegen.control import Variable
from opwire_kernels.cpu.codegen.vector import BOOL, Vector, constant, is_float, where


class Sum:
    def __init__(self, builder: Builder, dtype: DType, lanes: int) -> None:
        self.identity = constant(builder, 0, dtype, lanes)
        self._total = Variable(self.identity)

    def add(self, x: Vector) -> None:
        self._total.value += x

    def result(self, folds: bool) -> Vector:
        """A result for each lane, or if it `folds`, one for them all."""
        return self._total.value.fold(operator.add) if folds else self._total.value


class CompensatedSum(Sum):
    def __init__(self, builder: Builder, dtype: DType, lanes: int) -> None:
        super().__init__(builder, dtype, lanes)
        self._excess = Variable(self.identity)

    def add(self, x: Vector) -> None:
        before, term = self._total.value, x - self._excess.value
        self._total.value = after = before + term
        self._excess.value = (after - before) - term

    def result(self, folds: bool) -> Vector:
        self._total.value -= self._excess.value
        return super().result(folds)


class Extreme:
    """NaNs are tracked apart, which leaves one instruction between each term and the next."""

    def __init__(self, builder: Builder, dtype: DType, lanes: int, largest: bool) -> None:
        self._beats = operator.gt if largest else operator.lt
        self.identity = constant(builder, _ends(dtype)[not largest], dtype, lanes)
        self._best = Variable(self.identity)
        self._has_nan = Variable(constant(builder, False, BOOL, lanes))

    def add(self, x: Vector) -> None:
        self._best.value = self._better(x, self._best.value)
        if is_float(x.dtype):
            self._has_nan.value |= x != x

    def result(self, folds: bool) -> Vector:
        best, has_nan = self._best.value, self._has_nan.value
        if folds:
            best, has_nan = best.fold(self._better), has_nan.any()
        return where(has_nan, math.nan, best) if is_float(best.dtype) else best

    def _better(self, x: Vector, y: Vector) -> Vector:
        return where(self._beats(x, y), x, y)


def accumulator(op: str, builder: Builder, dtype: DType, lanes: int) -> Sum | Extreme:
    if op in ("max", "min"):
        return Extreme(builder, dtype, lanes, largest=op == "max")
    return (Sum if op == "sum" else CompensatedSum)(builder, dtype, lanes)


def _ends(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype == BOOL else (-math.inf, math.inf)
