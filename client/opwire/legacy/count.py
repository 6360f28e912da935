# mypy: ignore-errors
# ruff: noqa
"""Counts by class and by bin."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64, INT64, is_float
from opwire.core.errors import mismatch
from opwire.core.literals import Literal, holds
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import (
    ABSENT,
    AlsoNamed,
    AlsoTensor,
    Anything,
    ArgList,
    Count,
    DArg,
    IArg,
    Indices,
    Lists,
    Maybe,
    Numbers,
    OptionalDType,
    Role,
)
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_broadcasts, dimension, match_shape
from opwire.ops.api.convention import form_for
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where


class Tally(Op, name="tally"):
    """BinCount with exactly `size` bins, in int64 if there are no weights."""

    values: Indices
    weights: Annotated[Maybe, Role.NUMBERS] = ABSENT
    _: KW_ONLY
    size: Annotated[IArg[Count], AlsoTensor(2)]

    example = {"args": {"size": 3}, "tensors": [[2, 0, 2, 5]]}

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        is_size_second = count == 2 and "size" not in args
        return ["values", "size"] if is_size_second else super().tensor_fields(count, args)

    def infer(self) -> Spec:
        if self.weights is None:
            return spec_of((dimension(self.size),), INT64)
        match_shape("weights", self.weights, self.values.shape, "values")
        return spec_of((dimension(self.size),), self.weights.dtype)

    def vjp(self, g: Variable) -> Grads:
        if self.weights is None:
            return [0]
        ids = ops.Cast(self.values, INT64).result
        ids = where(ids < self.size, ids, -1)
        return [0, ops.UnsortedSegmentSumBp(self.weights, ids, g, self.size).result]


class BinCount(Expansion, name="bincount"):
    """How often each whole number from 0 occurs, or the sum of its weights.

    There are enough bins for the largest value, but at least `min_length` and at most `max_length`;
    values past the last bin are dropped. The dtype is by default the weights', or else int32.
    """

    values: Indices
    weights: Annotated[Maybe, Role.NUMBERS] = ABSENT
    _: KW_ONLY
    min_length: Annotated[IArg[Count], AlsoTensor(2)] = 0
    max_length: Annotated[IArg[Count | None], AlsoTensor(3)] = None
    dtype: Annotated[DArg[OptionalDType], AlsoNamed("output_type")] = ABSENT

    widens = False
    tensorflow_names = ("Bincount",)
    differs = "With no weights the dtype never follows that of `min_length`, as it does in ND4J."
    example = {"tensors": [[2, 0, 2]]}

    def __post_init__(self) -> None:
        if (
            getattr(self.max_length, "size", 1) == 0
        ):  # As in TensorFlow: (values, size, no weights).
            self.__dict__["max_length"] = self.min_length
        super().__post_init__()

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        lengths = "min_length", "max_length"
        weighted = "values", "weights"
        return form_for(count, ("values",), weighted, ("values", *lengths), (*weighted, *lengths))

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """ND4J has the dtype after the two lengths."""
        codes = lists.get(ArgList.D_ARGS) or lists.get(ArgList.I_ARGS, ())[2:]
        return super().read_lists(lists | {ArgList.D_ARGS: codes})

    def expand(self, values: Variable, weights: Variable | None) -> Variable:
        dtype = "int32" if weights is None else weights.dtype
        if weights is None or (0 in weights.shape and 0 not in values.shape):
            weights = None
        else:
            check_broadcasts("weights", weights.shape, values.shape)
            weights = ops.BroadcastAs(weights, values).result
        counts = Tally(values, weights, size=self._length(values)).result
        return counts.astype(dtype if self.dtype is None else self.dtype)

    def _length(self, values: Variable) -> Count:
        least, most = self.min_length, self.max_length
        if isinstance(least, int) and isinstance(most, int) and least >= most:
            return most
        length = ops.Maximum(_needed(values), least).result
        return length if most is None else ops.Minimum(length, most).result


class PairTally(Op):
    labels: Indices
    predictions: Indices
    weights: Annotated[Maybe, Role.NUMBERS] = ABSENT

    def check_shapes(self) -> None:
        match_shape("predictions", self.predictions, self.labels.shape, "labels")
        if self.weights is not None:
            match_shape("weights", self.weights, self.labels.shape, "labels")


class TallyPairs(PairTally, name="tally_pairs"):
    """ConfusionMatrix with a given number of classes, in the weights' dtype or else int64."""

    _: KW_ONLY
    num_classes: Annotated[IArg[Count], AlsoTensor(3)]

    example = {"args": {"num_classes": 2}, "tensors": [[0, 1, 1], [0, 0, 1]]}

    def infer(self) -> Spec:
        self.check_shapes()
        dtype = INT64 if self.weights is None else self.weights.dtype
        return spec_of((dimension(self.num_classes),) * 2, dtype)

    def vjp(self, g: Variable) -> Grads:
        if self.weights is None:
            return [0, 0]
        rows, columns = (ops.Cast(ids, INT64).result for ids in (self.labels, self.predictions))
        return [0, 0, ops.Gather(g.reshape(-1), rows * self.num_classes + columns).result]


class ConfusionMatrix(Expansion, PairTally, name="confusion_matrix"):
    """How often each label, by row, met each prediction, by column; or the sum of their weights.

    By default there are just enough classes, and the dtype is that of float weights, or else int64.
    """

    _: KW_ONLY
    num_classes: IArg[Count | None] = None
    dtype: Annotated[DArg[OptionalDType], AlsoNamed("data_type")] = ABSENT

    widens = False
    differs = (
        "A pair that occurs again adds to its cell, where ND4J overwrites it, and float weights "
        "are not truncated to int64 unless `dtype` says so."
    )
    example = {"tensors": [[0, 1, 1], [0, 0, 1]]}

    def expand(self, labels: Variable, predictions: Variable, weights: Variable | None) -> Variable:
        self.check_shapes()
        if weights is not None and not is_float(weights.dtype):
            weights = weights.astype(INT64)
        count = self.num_classes
        if count is None:
            count = ops.Maximum(_needed(labels), _needed(predictions)).result
        matrix = TallyPairs(labels, predictions, weights, num_classes=count).result
        return matrix if self.dtype is None else matrix.astype(self.dtype)


def _needed(ids: Variable) -> Variable:
    """How many classes there must be. In float64 nothing wraps, and the tally judges the ids."""
    signed = ids.astype(FLOAT64) if ids.dtype.kind == "u" else ids  # So that no ids need no class.
    return ops.Maximum(signed.max().astype(FLOAT64) + 1, 0).result.astype(INT64)


class Binning(Op):
    values: Numbers

    def _counts(self, num_bins: Count) -> Spec:
        if dimension(num_bins) == 0:
            raise mismatch("at least 1", num_bins).within("num_bins")
        return spec_of((dimension(num_bins),), INT64)


class Histogram(Binning, name="histogram"):
    """How many values fall in each of some equal bins from the smallest value to the largest."""

    num_bins: IArg[Count]

    differs = "The bins' width is not rounded down for integers, which in ND4J swells the last bin."
    example = {"args": {"num_bins": 2}, "tensors": [[1, 2, 3, 9]]}

    def infer(self) -> Spec:
        return self._counts(self.num_bins)


class HistogramFixedWidth(Binning, name="histogram_fixed_width"):
    """How many values fall in each of some equal bins over a range. The end bins take the rest."""

    values_range: Anything
    num_bins: Annotated[IArg[Count], AlsoTensor(2), AlsoNamed("nbins")] = 100

    tensorflow_names = ("HistogramFixedWidth",)
    differs = Histogram.differs
    example = {"args": {"num_bins": 2}, "tensors": [[1, 2, 3, 9], [0, 4]]}

    def __post_init__(self) -> None:
        ends: Any = self.values_range
        ends = ends.values if isinstance(ends, Literal) else ends
        if isinstance(ends, list | tuple) and all(type(end) is int for end in ends):
            for dtype in INT64, np.dtype("uint64"):  # As float64, large ends would be rounded.
                if all(holds(dtype, end) for end in ends):
                    self.__dict__["values_range"] = np.array(ends, dtype)
                    break
        super().__post_init__()

    def infer(self) -> Spec:
        if None not in self.values_range.shape and self.values_range.size != 2:
            raise mismatch("two values", self.values_range).within("values_range")
        return self._counts(self.num_bins)
