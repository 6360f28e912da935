"""Views. Each is a way to get its value from its base's, and to write a new one back."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from opwire.core.dtypes import INT64
from opwire.core.spec import Spec, spec_of
from opwire.ir import by_name
from opwire.ir.indexing import index_into, updated
from opwire.ir.node import Value, constant, parameter

MAX_STEPS = 16

_RESHAPES = "reshape", "ravel", "squeeze", "expand_dims", "atleast_1d", "atleast_2d", "atleast_3d"
_PERMUTES = "permute_dims", "transpose", "matrix_transpose", "moveaxis", "swapaxes"
_FLIPS = "flip", "fliplr", "flipud"
VIEWING = {*_RESHAPES, *_PERMUTES, *_FLIPS, "broadcast_to", "real", "imag"}
"""The functions whose result is a view of their first argument, if NumPy's is."""
SPLITTING = {"unstack", "split", "array_split", "hsplit", "vsplit", "dsplit"}

_MIN_AXIS, _MAX_GATHERED = 16, 1 << 18

_complex, _real, _imag = map(by_name, ("complex", "real", "imag"))
_permute, _range = by_name("permute"), by_name("range")


class Step(NamedTuple):
    read: Callable[[Value], Value]
    write: Callable[[Value, Value], Value] | None
    """Given the base's value and the view's new one, it gives the base's new one."""
    on_numpy: Callable[[Any], Any]
    """The same step on a NumPy array, which shows how the elements would lie in memory."""
    index: Any = None
    is_strided: bool = True
    """Whether `on_numpy` shows which of the base's elements it has, and not only their strides."""


Path = tuple[Step, ...]


def indexing(index: tuple[Any, ...]) -> Step:
    """The step for an index of integers, slices, None and Ellipsis."""
    whole = index if ... in index else (*index, ...)

    def read(x: Value) -> Value:
        if (held := x.array) is not None:
            return constant(held[whole])
        picked: Value = index_into(x, _with_fed_offsets(x, index))
        return picked

    return Step(read, lambda x, new: assigned(x, index, new), lambda x: x[whole], index)


def indexing_by(index: Callable[[], tuple[Any, ...]]) -> Step:
    """The step for an index that also has 0-d integer arrays, which stand for NumPy's scalars."""
    like = tuple([0 if type(entry) is Value else entry for entry in index()])
    return Step(
        lambda x: index_into(x, index()),
        lambda x, new: updated(x, index(), new),
        lambda x: x[like],
        is_strided=False,
    )


def assigned(x: Value, index: tuple[Any, ...], new: Any) -> Value:
    """x after an assignment to such an index."""
    written: Value = updated(x, _with_fed_offsets(x, index), new)
    return written


def _with_fed_offsets(x: Value, index: tuple[Any, ...]) -> tuple[Any, ...]:
    """The same index, with tensors for what picks a small part of a long axis.

    Such an index, as in `x[i]` or `x[i : i + 32]`, usually moves with each step of a loop. As a
    tensor it is fed to the same graph, where as a slice it would be compiled anew. For a large
    part, gathering would cost more than compiling does.
    """
    used = [k for k, entry in enumerate(index) if entry is not None and entry is not ...]
    if len(used) > x.ndim:
        return index
    split = sum(k < index.index(...) for k in used) if ... in index else len(used)
    shape: Any = (*x.shape[:split], *x.shape[x.ndim - len(used) + split :])
    entries, may_slide = list(index), not any(type(entry) is int for entry in index)
    for k, length in zip(used, shape, strict=True):
        if length < _MIN_AXIS or x.size > _MAX_GATHERED * length:
            continue
        longest = min(length // 4, _MAX_GATHERED * length // max(x.size, 1))
        if type(entry := index[k]) is int:
            if -length <= entry < length:
                entries[k] = constant(entry % length, INT64)
        elif may_slide and 0 < len(window := range(length)[entry]) <= longest:
            steps = _range(0, window.stop - window.start, window.step, dtype=INT64)
            entries[k], may_slide = steps + window.start, False
    return tuple(entries)


def parts(name: str, x: Value, results: Sequence[Value], axis: int) -> list[Step] | None:
    """The steps for the results of one of `SPLITTING`, unless they overlap. `axis` is unstack's."""
    if name == "unstack":
        entries: Sequence[Any] = range(len(results))
    else:
        differing = (k for y in results for k, n in enumerate(y.shape) if n != x.shape[k])
        axis = next(differing, 0)
        ends: Any = [0, *accumulate([y.shape[axis] for y in results])]
        if ends[-1] != x.shape[axis]:
            return None
        entries = [*map(slice, ends, ends[1:])]
    return [indexing((*[slice(None)] * (axis % x.ndim), entry, ...)) for entry in entries]


def _raveled(x: Any) -> Any:
    if not x.flags.c_contiguous:
        raise ValueError("NumPy's ravel copies this, even where its reshape would not")
    return x.reshape(-1)


def calling(name: str, read: Callable[[Value], Value], x: Value, y: Value, axis: Any) -> Step:
    """The step for one of `VIEWING`, which gave `y` for `x`. `axis` is a flip's."""
    if name in _RESHAPES:
        shape: Any = y.shape
        return Step(
            lambda x: x.reshape(shape),
            lambda x, new: new.reshape(x.shape),
            _raveled if name == "ravel" else lambda x: x.reshape(shape, copy=False),
        )
    if name in _PERMUTES:
        # Where each axis has a length of its own, the result's shape tells their order.
        probe = read(parameter(spec_of(tuple(range(x.ndim)), x.dtype)))
        order: Any = probe.shape
        inverse = sorted(range(x.ndim), key=order.__getitem__)
        return Step(read, lambda x, new: _permute(new, inverse), lambda x: x.transpose(order))
    if name in _FLIPS:
        axis = {"flipud": 0, "fliplr": 1}.get(name, axis)
        return Step(read, lambda x, new: read(new), lambda x: np.flip(x, axis))
    if name in ("real", "imag"):
        return Step(read, partial(_with_part, name), lambda x: x, is_strided=False)
    shape = y.shape
    return Step(read, None, lambda x: np.broadcast_to(x, shape))


def _with_part(name: str, x: Value, new: Value) -> Value:
    """x with a new real or imaginary part."""
    if x.dtype.kind == "c":
        return _complex(new, _imag(x)) if name == "real" else _complex(_real(x), new)
    if name == "imag":
        raise ValueError("a real array's imaginary part is read-only")
    return new


def layout(base: Spec, path: Path) -> Any:
    """A NumPy array with the view's strides. It has no memory, and must never be read."""
    shape: Any = base.shape
    strides = [int(np.prod(shape[k + 1 :], dtype=np.int64)) for k in range(len(shape))]
    x = _layout(shape, tuple(strides))
    for step in path:
        x = step.on_numpy(x)
    return x


def needs_copy(base: Spec, path: Path) -> bool:
    """Whether the last step is a reshape that NumPy could make only by copying."""
    try:
        layout(base, path)
    except ValueError:
        return True
    return False


def read(base: Value, path: Path) -> Value:
    for step in path:
        base = step.read(base)
    return base


def write(base: Value, path: Path, new: Value) -> Value:
    bases = [base]
    for step in path[:-1]:
        bases.append(step.read(bases[-1]))
    for step, x in zip(reversed(path), reversed(bases), strict=True):
        if step.write is None:
            raise ValueError("this array is a read-only view; write to a copy of it")
        new = step.write(x, new)
    return new


def shortened(base: Spec, path: Path) -> Path:
    """One step in place of many, so that `x = x[1:]` in a loop does not grow ever slower."""
    view = layout(base, path)
    offset = view.__array_interface__["data"][0] - _NOWHERE.__array_interface__["data"][0]
    positions = partial(_positions, offset, view.shape, view.strides)

    def put(x: Value, new: Value) -> Value:
        written: Value = updated(x.reshape(-1), positions(), new)
        return written.reshape(x.shape)

    may_write = all(step.write for step in path)
    take = lambda x: index_into(x.reshape(-1), positions())  # noqa: E731
    return (Step(take, put if may_write else None, lambda x: view),)


def _positions(offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Value:
    """Where each of a view's elements is in its flattened base."""
    total = constant(offset, INT64)
    for length, stride in zip(shape, strides, strict=True):
        total = total.reshape(*total.shape, 1) + _range(0, length, 1, dtype=INT64) * stride
    return total


_NOWHERE = np.empty(1, np.uint8)


def _layout(shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    return np.lib.stride_tricks.as_strided(_NOWHERE, shape, strides, writeable=False)
