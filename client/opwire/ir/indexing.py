"""NumPy's indexing, as one strided slice and at most one gather."""

import operator
from typing import Any

import numpy as np

from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.core.spec import MAX_ELEMENTS, MAX_RANK, Opaque
from opwire.ir.registry import DEFINITIONS

_ALL = slice(None)


def index_into(x: Any, index: Any) -> Any:
    entries = list(index) if isinstance(index, tuple) else [index]
    if len(entries) > MAX_RANK:
        raise mismatch(f"at most {MAX_RANK} indices", index)
    arrays = [k for k, entry in enumerate(entries) if _is_array(entry)]
    if not arrays:
        return _sliced(x, entries)

    # Apart from each other, NumPy would move these entries' axes to the front.
    picks = [k for k, entry in enumerate(entries) if k in arrays or not _keeps_an_axis(entry)]
    if len(arrays) > 1 or picks[-1] - picks[0] >= len(picks):
        raise InvalidArgumentError(
            "expected at most one array among the indices, with any integers next to it; "
            "index in two steps"
        )
    (at,) = arrays
    indices, entries[at] = entries[at], _ALL
    if not all(entry is ... or entry == _ALL for entry in entries) or len(entries) > x.ndim:
        x = _sliced(x, entries)
    before, after = (sum(map(_keeps_an_axis, part)) for part in (entries[:at], entries[at:]))
    return DEFINITIONS["gather"](x, indices, axis=-after if ... in entries[:at] else before)


def _is_array(entry: Any) -> bool:
    return isinstance(entry, Opaque | list | tuple | range) or bool(getattr(entry, "ndim", 0))


def _keeps_an_axis(entry: Any) -> bool:
    return entry is None or entry is ... or isinstance(entry, slice)


def _sliced(x: Any, entries: list[Any]) -> Any:
    def mask(flags: list[bool]) -> int:
        return sum(flag << k for k, flag in enumerate(flags))

    spans = [
        entry if isinstance(entry, slice) else _ALL if _keeps_an_axis(entry) else slice(entry, 0)
        for entry in entries
    ]
    return DEFINITIONS["strided_slice"](
        x,
        [_whole(span.start, 0) for span in spans],
        [_whole(span.stop, 0) for span in spans],
        [_whole(span.step, 1) for span in spans],
        begin_mask=mask([span.start is None for span in spans]),
        end_mask=mask([span.stop is None for span in spans]),
        ellipsis_mask=mask([entry is ... for entry in entries]),
        new_axis_mask=mask([entry is None for entry in entries]),
        shrink_axis_mask=mask([not _keeps_an_axis(entry) for entry in entries]),
    )


def _whole(number: Any, default: int) -> int:
    if number is None:
        return default
    if isinstance(number, bool | np.bool_) or not hasattr(number, "__index__"):
        raise mismatch("an integer as an index", number)
    return max(-MAX_ELEMENTS - 1, min(operator.index(number), MAX_ELEMENTS + 1))
