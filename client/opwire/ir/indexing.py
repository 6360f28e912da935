"""NumPy's indexing, for reading and for writing.

An index has a basic part, which is one strided slice, and perhaps arrays, which then pick from it.
"""

import operator
from typing import Any, NamedTuple

import numpy as np

from opwire.core.errors import InvalidArgumentError, InvalidIndexError, excerpt
from opwire.core.spec import MAX_ELEMENTS, MAX_RANK, Opaque, describe
from opwire.ir.registry import DEFINITIONS

_ALL = slice(None)


class _Index(NamedTuple):
    basic: list[Any]
    """Integers, slices, None and Ellipsis, with a whole slice for each axis that an array picks."""
    arrays: dict[int, Any]
    """Integer arrays and masks, by the first axis of the sliced tensor that each picks from."""
    place: int
    """Where the axes of the broadcast arrays go in the result."""

    @property
    def mask(self) -> Any:
        """The only array, if it is a mask."""
        first, *others = self.arrays.values()
        return first if first.dtype.kind == "b" and not others else None


def index_into(x: Any, index: Any) -> Any:
    """x[index]."""
    parsed = _parsed(x, index)
    if not parsed.arrays:
        return DEFINITIONS["strided_slice"](x, **_slice_attrs(parsed.basic))
    x, first = _sliced(x, parsed.basic), min(parsed.arrays)
    if (mask := parsed.mask) is not None and mask.ndim > 1 and _is_known(x, mask):
        _check_mask(x, mask, first)  # With its axes merged, one vector of indices will do.
        x = x.reshape((*x.shape[:first], mask.size, *x.shape[first + mask.ndim :]))
        parsed.arrays[first] = (
            DEFINITIONS["reshape"](mask, -1) if _is_opaque(mask) else mask.ravel()
        )
    axes, indices = _integer_arrays(x, parsed.arrays)
    if len(axes) == 1:
        picked, start = DEFINITIONS["gather"](x, indices[0], axis=first), first
    else:
        picked, start = DEFINITIONS["gather_at"](x, indices, axes=axes), 0
    return _moved(picked, start, picked.ndim - x.ndim + len(axes), parsed.place)


def updated(x: Any, index: Any, value: Any) -> Any:
    """What x is after `x[index] = value`. Of indices that repeat, the last one wins."""
    parsed = _parsed(x, index)
    value = value.astype(x.dtype) if _is_opaque(value) else np.asarray(value, x.dtype)
    if parsed.arrays:
        value = _assigned(part := _sliced(x, parsed.basic), parsed, value)
        if part is x:
            return value
    return DEFINITIONS["strided_assign"](x, value, **_slice_attrs(parsed.basic))


def _assigned(x: Any, index: _Index, value: Any) -> Any:
    """x with the value at the index's arrays."""
    picked_axes = sum([max(a.ndim * (a.dtype.kind == "b"), 1) for a in index.arrays.values()])
    count = max([1 if a.dtype.kind == "b" else a.ndim for a in index.arrays.values()])
    if value.ndim:
        value = _moved(_with_rank(value, x.ndim - picked_axes + count), index.place, count, 0)
    mask, first = index.mask, min(index.arrays)
    if mask is None or (value.ndim and value.shape[0] != 1) or not _is_known(x, mask, value):
        axes, indices = _integer_arrays(x, index.arrays)
        return DEFINITIONS["assign_at"](x, indices, value, axes=axes)
    # Every true element gets the same value, so there is no need to find them.
    _check_mask(x, mask, first)
    if value.ndim:
        value = value[(0, *[_ALL] * first, *[None] * mask.ndim)]
        if any(n not in (1, size) for n, size in zip(value.shape, x.shape, strict=True)):
            raise InvalidArgumentError(
                f"value: expected a shape that broadcasts to {list(x.shape)}, "
                f"got {list(value.shape)}"
            )
    if trailing := x.ndim - first - mask.ndim:
        mask = mask[(..., *[None] * trailing)]
    return DEFINITIONS["select"](mask, value, x)


def _parsed(x: Any, index: Any) -> _Index:
    given = index if isinstance(index, tuple) else (index,)
    if len(given) > 2 * MAX_RANK:
        raise InvalidIndexError(f"expected at most {2 * MAX_RANK} indices, got {len(given)}")
    entries = [_entry(x, entry) for entry in given]
    used = sum(map(_axes_used, entries))
    if used > x.ndim:
        raise InvalidIndexError(
            f"expected at most {x.ndim} indices for shape {list(x.shape)}, got {used}"
        )
    if sum([entry is ... for entry in entries]) > 1:
        raise InvalidIndexError("expected one ellipsis at most")
    basic, arrays, picks, axis = list[Any](), {}, {}, 0
    for k, entry in enumerate(entries):
        if entry is None or entry is ... or type(entry) is slice:
            basic.append(entry)
            axis += x.ndim - used if entry is ... else 1
            continue
        picks[k] = axis
        if type(entry) is int:
            basic.append(entry)
        else:  # A mask with no axes picks from a new one.
            width = _axes_used(entry)
            arrays[axis] = entry if width else entry[None]
            basic += [_ALL] * width if width else [None]
            axis += width or 1
    # As in NumPy, arrays and integers that stand apart from each other put their axes first.
    is_together = picks and max(picks) - min(picks) < len(picks)
    return _Index(basic, arrays, picks[min(picks)] if is_together else 0)


def _entry(x: Any, entry: Any) -> Any:
    """As an int, a slice, None, Ellipsis, or a tensor of integers or bools."""
    if entry is None or entry is ... or type(entry) in (int, slice):
        return entry
    if isinstance(entry, list | tuple) and any(map(_is_opaque, entry)):
        entry = DEFINITIONS["stack"](entry)
    if _is_opaque(entry):
        if entry.dtype.kind in "biu" or getattr(x, "takes_float_indices", False):
            return entry
        raise InvalidIndexError(f"expected integers or bools as indices, got {describe(entry)}")
    if hasattr(entry, "__index__") and not hasattr(entry, "ndim") and type(entry) is not bool:
        return operator.index(entry)
    array = np.array(entry)  # A copy, since the caller may change it before the op runs.
    if not array.size and not hasattr(entry, "dtype"):
        array = array.astype(np.int64)
    is_float = array.ndim and array.dtype.kind == "f" and getattr(x, "takes_float_indices", False)
    if array.dtype.kind not in "biu" and not is_float:
        raise InvalidIndexError(
            "expected an integer, a slice, None, Ellipsis, or an array of integers or bools "
            f"as an index, got {excerpt(entry)}"
        )
    return array if array.ndim or array.dtype.kind == "b" else int(array)


def _axes_used(entry: Any) -> int:
    if entry is None or entry is ...:
        return 0
    return 1 if type(entry) in (int, slice) or entry.dtype.kind != "b" else entry.ndim


def _integer_arrays(x: Any, arrays: dict[int, Any]) -> tuple[list[int], list[Any]]:
    """The axes that are picked, and an array of indices for each. Any at hand are checked now."""
    found: dict[int, Any] = {}
    for axis, array in arrays.items():
        if array.dtype.kind != "b":
            found[axis], size = array, x.shape[axis]
            if not _is_opaque(array) and array.size and size is not None:
                for end in (array.min().item(), array.max().item()):
                    if not -size <= end < size:
                        raise InvalidIndexError(f"index {end} is outside an axis of size {size}")
            continue
        _check_mask(x, array, axis)
        if _is_opaque(array) or not _is_known(x):
            found.update(enumerate(DEFINITIONS["mask_indices"].outputs(array, x, axis=axis), axis))
        else:
            found.update(enumerate(np.nonzero(array), axis))
    return [*found], [*found.values()]


def _check_mask(x: Any, mask: Any, axis: int) -> None:
    sizes = x.shape[axis : axis + mask.ndim]
    if any(m != n and None not in (m, n) for m, n in zip(mask.shape, sizes, strict=True)):
        raise InvalidIndexError(f"expected a mask of shape {list(sizes)}, got {list(mask.shape)}")


def _with_rank(value: Any, rank: int) -> Any:
    """With leading axes of size 1 added or dropped."""
    extra = value.ndim - rank
    if any(n != 1 for n in value.shape[: max(extra, 0)]):
        raise InvalidArgumentError(f"value: expected at most {rank} axes, got {describe(value)}")
    return value[(*[0] * extra, *[None] * -extra, ...)] if extra else value


def _moved(x: Any, start: int, count: int, place: int) -> Any:
    """x with so many neighboring axes moved from one place to another."""
    if start == place or not count:
        return x
    order = [*range(start), *range(start + count, x.ndim)]
    order[place:place] = range(start, start + count)
    return DEFINITIONS["permute"](x, order) if _is_opaque(x) else x.transpose(order)


def _sliced(x: Any, basic: list[Any]) -> Any:
    if all(entry is ... or entry == _ALL for entry in basic):
        return x
    return DEFINITIONS["strided_slice"](x, **_slice_attrs(basic))


def _slice_attrs(basic: list[Any]) -> dict[str, Any]:
    def mask(flags: list[bool]) -> int:
        return sum(flag << k for k, flag in enumerate(flags))

    spans = [e if type(e) is slice else slice(e, 0) if type(e) is int else _ALL for e in basic]
    return {
        "begin": [_whole(span.start, 0) for span in spans],
        "end": [_whole(span.stop, 0) for span in spans],
        "strides": [_whole(span.step, 1) for span in spans],
        "begin_mask": mask([span.start is None for span in spans]),
        "end_mask": mask([span.stop is None for span in spans]),
        "ellipsis_mask": mask([entry is ... for entry in basic]),
        "new_axis_mask": mask([entry is None for entry in basic]),
        "shrink_axis_mask": mask([type(entry) is int for entry in basic]),
    }


def _whole(number: Any, default: int) -> int:
    if number is None:
        return default
    if not hasattr(number, "__index__"):
        raise InvalidIndexError(f"expected integers in a slice, got {excerpt(number)}")
    return max(-MAX_ELEMENTS - 1, min(operator.index(number), MAX_ELEMENTS + 1))


def _is_opaque(tensor: Any) -> bool:
    return isinstance(tensor, Opaque)


def _is_known(*tensors: Any) -> bool:
    return not any(None in tensor.shape for tensor in tensors)
