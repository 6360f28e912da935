"""Ops on tensors as sets of values. NaN equals nothing, not even itself."""

from opwire.ops.api import declare
from opwire.primitives.sets import listdiff, unique, unique_with_counts

declare("UniqueWithCounts", unique_with_counts, tensorflow="UniqueWithCounts")
declare("Unique", unique, tensorflow="Unique")
declare(
    "ListDiff",
    listdiff,
    tensorflow="ListDiff",
    differs="The result may be empty, which ND4J refuses.",
)
