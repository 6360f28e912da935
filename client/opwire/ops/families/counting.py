"""Counts by class and by bin."""

from collections.abc import Iterable

import numpy as np

from opwire.composites.counting import bincount, confusion_matrix
from opwire.core.dtypes import INT64
from opwire.core.literals import Literal, holds
from opwire.ops.api import D_ARGS, I_ARGS, Convention, Fields, Lists, declare
from opwire.ops.api.convention import form_for
from opwire.primitives.counting import histogram, histogram_fixed_width, tally

_EXACT_WIDTH = (
    "The bins' width is not rounded down for integers, which in ND4J swells the last bin."
)


def _tally_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    is_size_second = count == 2 and "size" not in args
    return ["values", "size"] if is_size_second else convention.regular_fields(count)


def _bincount_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    weighted, lengths = ("values", "weights"), ("min_length", "max_length")
    return form_for(count, ("values",), weighted, ("values", *lengths), (*weighted, *lengths))


def _read_bincount(convention: Convention, lists: Lists, count: int) -> Fields:
    """ND4J has the dtype after the two lengths."""
    return convention.read_regular(lists | {D_ARGS: lists.get(D_ARGS) or lists.get(I_ARGS, ())[2:]})


def _prepare_bincount(fields: Fields) -> None:
    """TensorFlow's form is (values, size, weights), with an empty tensor for no weights."""
    if getattr(fields["max_length"], "size", 1) == 0:
        fields["max_length"] = fields["min_length"]


def _keep_range_exact(fields: Fields) -> None:
    """Bare integers stay integers, since float64 would round large ones."""
    ends = fields["values_range"]
    ends = ends.values if isinstance(ends, Literal) else ends
    if isinstance(ends, list | tuple) and all(type(end) is int for end in ends):
        for dtype in INT64, np.dtype("uint64"):
            if all(holds(dtype, end) for end in ends):
                fields["values_range"] = np.array(ends, dtype)
                break


declare("Tally", tally, tensor_fields=_tally_tensors)
declare(
    "BinCount",
    bincount,
    tensorflow="Bincount",
    differs="With no weights the dtype never follows that of `min_length`, as it does in ND4J.",
    also_named={"dtype": "output_type"},
    read_lists=_read_bincount,
    tensor_fields=_bincount_tensors,
    prepare=_prepare_bincount,
)
declare(
    "ConfusionMatrix",
    confusion_matrix,
    differs="A pair that occurs again adds to its cell, where ND4J overwrites it, and float "
    "weights are not truncated to int64 unless `dtype` says so.",
    also_named={"dtype": "data_type"},
)
declare("Histogram", histogram, differs=_EXACT_WIDTH)
declare(
    "HistogramFixedWidth",
    histogram_fixed_width,
    tensorflow="HistogramFixedWidth",
    differs=_EXACT_WIDTH,
    also_named={"num_bins": "nbins"},
    prepare=_keep_range_exact,
)
