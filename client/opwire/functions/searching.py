"""Choosing by a condition, and finding where elements are or belong."""

from typing import Any, Literal

from opwire.composites.indexing import mask_indices
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.literals import holds
from opwire.functions.manipulation import ravel
from opwire.functions.promotion import Operand, promoted
from opwire.ir import Value, constant
from opwire.ir.rules import check_ndim
from opwire.primitives import comparison, sorting
from opwire.primitives.joining import stack
from opwire.primitives.scan import cumsum

__all__ = [
    "argwhere",
    "digitize",
    "flatnonzero",
    "nonzero",
    "searchsorted",
    "select",
    "trim_zeros",
    "where",
]


def where(condition: Value, x1: Operand | None = None, x2: Operand | None = None, /) -> Any:
    """x1 where the condition is true, and x2 elsewhere. With neither, it is `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise InvalidArgumentError("x1 and x2: expected both or neither, got one")
    return comparison.where(_truth(condition), *promoted(x1, x2))


def select(condlist: list[Value], choicelist: list[Operand], default: Operand = 0) -> Value:
    """Each element from the first choice whose condition is true there."""
    if len(condlist) != len(choicelist) or not condlist:
        raise InvalidArgumentError("expected one or more conditions, and a choice for each")
    chosen, *choices = promoted(default, *choicelist)
    for condition, choice in zip(condlist[::-1], choices[::-1], strict=True):
        chosen = comparison.where(_truth(condition), choice, chosen)
    return chosen


def _truth(x: Value) -> Value:
    return x if x.dtype == BOOL else x != constant(0, x.dtype)


def nonzero(x: Value, /) -> tuple[Value, ...]:
    """For each axis, the indices of the elements that are not zero."""
    check_ndim("x", mask := _truth(x), 1)
    return mask_indices.outputs(mask, mask)


def flatnonzero(x: Value, /) -> Value:
    """The indices, in the flattened array, of the elements that are not zero."""
    return nonzero(ravel(x))[0]


def argwhere(x: Value, /) -> Value:
    """A row of indices for each element that is not zero."""
    return stack(nonzero(x), 1) if x.ndim else flatnonzero(x)[:, None][:, :0]


def searchsorted(
    x1: Value,
    x2: Operand,
    /,
    side: Literal["left", "right"] = "left",
    sorter: Value | None = None,
) -> Value:
    """Where each of x2 belongs in the vector x1, which ascends, or does in `sorter`'s order."""
    x1 = x1 if sorter is None else x1[sorter]
    if type(x2) is int and x1.dtype.kind in "iu" and not holds(x1.dtype, x2):
        return constant(x1.size * (x2 > 0), INT64)
    return sorting.searchsorted(*promoted(x1, x2), side=side)


def digitize(x: Value, bins: Value, right: bool = False) -> Value:
    """The number of each element's bin, given edges that ascend or descend."""
    check_ndim("bins", bins, 1, 1)
    side: Any = "left" if right else "right"
    if bins.size < 2:
        return searchsorted(bins, x, side)
    descends = bins[0] > bins[-1]
    found = searchsorted(comparison.where(descends, bins[::-1], bins), x, side)
    return comparison.where(descends, constant(bins.size, INT64) - found, found)


def trim_zeros(x: Value, /, trim: str = "fb") -> Value:
    """A vector without the zeros at its front, its back, or both."""
    check_ndim("x", x, 1, 1)
    if not trim or not set(trim.lower()) <= {"f", "b"}:
        raise mismatch("'f', 'b' or 'fb'", trim).within("trim")
    counts = _truth(x).astype(INT64)
    seen = [cumsum(counts, reverse=end == "b") > 0 for end in trim.lower()]
    return x[seen[0] & seen[-1]]
