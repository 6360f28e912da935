"""The array, and the wrapper that makes a function of `Value`s into a function of arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import filterfalse
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt

from opwire.array import _arguments, _views
from opwire.array._arithmetic import operated
from opwire.array._cell import concrete, write_lock
from opwire.array._device import Device, is_tracing
from opwire.array._devices import device_of
from opwire.array._families import functions
from opwire.array._readable import Readable
from opwire.array._sources import calling_line
from opwire.core.operators import Operators
from opwire.core.remote import RemoteTensor
from opwire.core.spec import describe
from opwire.ir.indexing import index_into, updated
from opwire.ir.node import Node, Value, next_index
from opwire.ir.operators import Symbolic

API_VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"
_UNPACKED, _BLOCK = 16, 4096
"""The longest vector that iterating leaves lazy, and how much of a longer one a request brings."""
_AXIS_IS_NOT_FIRST = "clip", "diagonal", "dot", "repeat", "round", "swapaxes", "take", "trace"
_UFUNCS_OF_OPERATORS = {
    name: name
    for name in (
        *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "matmul"),
        *("bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal"),
        *("less", "less_equal", "greater", "greater_equal"),
    )
} | {"power": "pow", "left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift"}


def _in_place(name: str) -> Callable[["Array", Any], "Array"]:
    def method(x: "Array", y: Any) -> "Array":
        device, line, since = _begin((x, y))
        given = _arguments.operand(y, device)
        with write_lock:
            result = operated(name, (x._get(), given))
            if result.shape != x.shape:
                raise ValueError(f"{name}: cannot write {describe(result)} into {x._described}")
            _check_kind(name, result.dtype, x.dtype)
            device.note_built(x._set(result.astype(x.dtype)), since, line)
        return x

    return method


def _check_kind(name: str, given: np.dtype[Any], target: np.dtype[Any]) -> None:
    if _kind_order(given) > _kind_order(target):
        raise TypeError(f"{name}: cannot write {given} into {target}; cast it first")


def _kind_order(dtype: np.dtype[Any]) -> int:
    return "buifc".index(dtype.kind.replace("V", "f"))


def _method(name: str) -> Callable[..., Any]:
    """NumPy's method of this name. `np.sum(x)` calls it too, and passes None for what it omits."""

    def method(x: "Array", *args: Any, **named: Any) -> Any:
        named = {key: given for key, given in named.items() if given is not None}
        if "ddof" in named:
            named["correction"] = named.pop("ddof")
        if args and name not in _AXIS_IS_NOT_FIRST:
            named["axis"], args = args[0], args[1:]
        return apply(name, functions("")[name], (x, *args), named)

    method.__name__, method.__doc__ = name, f"`xp.{name}` of this array."
    return method


class Array(Readable, Operators):
    """An array on a server. Its shape and dtype are known at once, and its elements when read."""

    __slots__ = ()
    __module__ = "opwire.array"

    def __init__(self, *args: Any, **named: Any) -> None:
        raise TypeError("make an array with xp.asarray, xp.zeros or the like")

    @property
    def device(self) -> Any:
        """The client that it belongs to."""
        return self._device.client or self._device

    @property
    def T(self) -> "Array":  # noqa: N802
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> "Array":  # noqa: N802
        """A view with the last two axes swapped."""
        return call("matrix_transpose", self)

    @property
    def real(self) -> "Array":
        return call("real", self) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> "Array":
        return call("imag", self)

    def astype(self, dtype: npt.DTypeLike, *, copy: bool = True) -> "Array":
        return call("astype", self, dtype, copy=copy)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> "Array":
        whole = shape[0] if len(shape) == 1 and np.ndim(shape[0]) else shape
        return call("reshape", self, whole, order, copy=copy)

    def transpose(self, *axes: Any) -> "Array":
        given = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes
        return call("permute_dims", self, tuple(given or reversed(range(self.ndim))))

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> "Array":
        ones = tuple([k for k, n in enumerate(self.shape) if n == 1])
        return call("squeeze", self, ones if axis is None else axis)

    def ravel(self, order: str = "C") -> "Array":
        return call("ravel", self, order)

    def flatten(self, order: str = "C") -> "Array":
        return self.reshape(-1, order=order, copy=True)

    def copy(self) -> "Array":
        """No elements are copied until one of the two is written."""
        return self._of(self._get(), self._device)

    def fill(self, value: Any) -> None:
        self[...] = value

    def to_device(self, device: Any, /, *, stream: Any = None) -> "Array":
        """The array on another client's server. It goes by way of this machine."""
        if stream is not None:
            raise ValueError(f"to_device: expected no stream, got {stream!r}")
        if (target := device_of(device)) is self._device:
            return self
        return self._of(target.upload(np.asarray(self)), target)

    sum, prod, mean, std, var = map(_method, ("sum", "prod", "mean", "std", "var"))
    min, max, argmin, argmax = map(_method, ("min", "max", "argmin", "argmax"))
    all, any, cumsum, cumprod = map(_method, ("all", "any", "cumsum", "cumprod"))
    clip, round, conj, dot = map(_method, ("clip", "round", "conj", "dot"))
    argsort, nonzero, swapaxes = map(_method, ("argsort", "nonzero", "swapaxes"))

    take, repeat, diagonal, trace = map(_method, ("take", "repeat", "diagonal", "trace"))
    conjugate = conj

    def sort(self, axis: int = -1) -> None:
        """Sort in place."""
        self[...] = call("sort", self, axis=axis)

    def _operate(self, name: str, /, *operands: Any) -> "Array":
        return operate(name, *operands)

    __iadd__, __isub__, __imul__ = _in_place("add"), _in_place("subtract"), _in_place("multiply")
    __itruediv__, __ifloordiv__ = _in_place("divide"), _in_place("floor_divide")
    __imod__, __ipow__, __imatmul__ = _in_place("remainder"), _in_place("pow"), _in_place("matmul")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __ilshift__, __irshift__ = _in_place("bitwise_left_shift"), _in_place("bitwise_right_shift")

    def __setitem__(self, index: Any, value: Any) -> None:
        device, line, since = _begin((self, index, value))
        entries = _arguments.index(index, device)
        if isinstance(value, Array) and value._is_view_at(self, entries):
            return  # `x[1:] += 1` has written through the view already.
        given = _arguments.operand(value, device)
        assigned = _views.assigned if _is_basic(entries) else updated
        with write_lock:
            device.note_built(self._set(assigned(self._get(), entries, given)), since, line)

    def _is_view_at(self, x: "Array", entries: tuple[Any, ...]) -> bool:
        if self._base is not (x if x._base is None else x._base) or not _is_basic(entries):
            return False
        return self._path[:-1] == x._path and self._path[-1].index == entries

    def __divmod__(self, other: Any) -> tuple["Array", "Array"]:
        return self // other, self % other

    def __hash__(self) -> int:
        """An element stands in for NumPy's scalar, which can be a dict's key."""
        if self.ndim:
            raise TypeError(f"expected a 0-d array as a key, got {self._described}")
        return hash(self.item())

    def __iter__(self) -> Iterator["Array"]:
        is_long_vector = self.ndim == 1 and self.size > _UNPACKED
        return self._in_blocks() if is_long_vector else super().__iter__()

    def _in_blocks(self) -> Iterator["Array"]:
        """Downloads ahead until the array is written, or each element read would be a request."""
        version = self._root._version

        def is_lazy() -> bool:
            return is_tracing() or self._root._version != version

        for first in range(0, self.size, _BLOCK):
            block = None if is_lazy() else np.asarray(self[first : first + _BLOCK])
            for k in range(first, min(first + _BLOCK, self.size)):
                if block is None or is_lazy():
                    yield self[k]
                else:
                    yield self._of(self._device.upload(block[k - first, ...]), self._device)

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        """An operator with a NumPy array on its left stays lazy. Other ufuncs download."""
        name = _UFUNCS_OF_OPERATORS.get(ufunc.__name__)
        if name and method == "__call__" and not named:
            return operate(name, *inputs)
        if method == "at" or any(isinstance(x, Array) for x in named.get("out", ())):
            raise TypeError("NumPy cannot write to an array on a server; assign to it: x[...] = y")
        inputs = tuple([np.asarray(x) if isinstance(x, Array) else x for x in inputs])
        named = {key: np.asarray(x) if isinstance(x, Array) else x for key, x in named.items()}
        return getattr(ufunc, method)(*inputs, **named)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(f"expected a version among {API_VERSIONS}, got {api_version!r}")
        return import_module("opwire.array")

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: Any) -> "Array":
        return self.copy()


def operate(name: str, /, *operands: Any) -> Array:
    """An operator on arrays or on a `RemoteTensor`."""
    if name == "index":
        return _indexed(*operands)
    for x in operands:
        if not isinstance(x, _OPERANDS) and (
            isinstance(x, Symbolic) or not hasattr(x, "__array__")
        ):
            return NotImplemented  # type: ignore[no-any-return]
    device, line, since = _begin(operands)
    value = operated(name, [_arguments.operand(x, device) for x in operands])
    device.note_built(value, since, line)
    return Array._of(value, device)


_OPERANDS = Array, float, int, complex, list, tuple


def call(name: str, /, *args: Any, **named: Any) -> Array:
    result: Array = apply(name, functions("")[name], args, named)
    return result


def apply(
    name: str, function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]
) -> Any:
    """Call a function of `Value`s on arrays. `name` is its name in the namespace."""
    if "out" in named:
        named = dict(named)
        out = named.pop("out")
        return _written(name, apply(name, function, args, named), out)
    if "device" in named:
        named = dict(named)
        if (wanted := named.pop("device")) is not None:
            return _apply_on(device_of(wanted), name, function, args, named)
    return _apply(None, name, function, args, named)


def _written(name: str, result: Any, out: Any) -> Any:
    if out is None:
        return result
    (out,) = out if isinstance(out, tuple) else (out,)
    if not (isinstance(result, Array) and isinstance(out, Array | np.ndarray)):
        raise TypeError(f"{name}: `out` takes one array, for a function that gives one")
    _check_kind(name, result.dtype, out.dtype)
    out[...] = result
    return out


def _apply_on(
    device: Device, name: str, function: Callable[..., Any], args: Any, named: Mapping[str, Any]
) -> Any:
    if args and isinstance(x := args[0], Array) and x._device is not device:
        if name.endswith("_like"):  # Its elements do not matter, so they need not move.
            x = np.zeros((), x.dtype)
            x = call("broadcast_to", Array._of(device.upload(x), device), args[0].shape)
        args = x.to_device(device), *args[1:]
    return _apply(device, name, function, args, named)


def _apply(
    device: Device | None,
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    named: Mapping[str, Any],
) -> Any:
    line = calling_line()
    if device := _arguments.device_among((*args, *named.values()), device):
        device.before_building(line)
    since, (first, rest, by_name) = next_index(), _arguments.readers(function)
    values = [(first[k] if k < len(first) else rest)(x, device) for k, x in enumerate(args)]
    options = {key: by_name.get(key, _arguments.nested)(x, device) for key, x in named.items()}
    result = function(*values, **options)
    is_split = name in _views.SPLITTING and args and type(args[0]) is Array
    is_split = is_split and type(result) is not Value  # `random.split` has the same name.
    if is_split and (steps := _views.parts(name, values[0], result, options.get("axis", 0))):
        for value in result:
            args[0]._device.note_built(value, since, line)
        return type(result)(map(partial(args[0]._view, values[0]), result, steps))
    if type(result) is not Value or None in result.shape:
        return wrapped_results(result, device, since, line)
    if device is None:
        (device := device_of(None)).before_building(line)
    device.note_built(result, since, line)
    if args and type(x := args[0]) is Array and not options.get("copy"):
        if name in _views.VIEWING:
            return _viewed(name, function, x, values, options, result)
        if name == "astype" and result is values[0] and "copy" in options:
            return x
    return Array._of(result, device)


def _viewed(
    name: str, function: Any, x: Array, values: list[Any], options: dict[str, Any], result: Value
) -> Array:
    value, *rest = values
    if "F" in [given for given in (*rest, *options.values()) if type(given) is str]:
        if name == "ravel":
            return x.T.ravel()
        return x.T.reshape(result.shape[::-1], copy=options.get("copy")).T
    axis = options.get("axis", rest[0] if rest else None)
    step = _views.calling(name, lambda x: function(x, *rest, **options), value, result, axis)
    view = x._view(value, result, step, may_copy=name in ("reshape", "ravel"))
    if view._base is None and options.get("copy") is False:
        raise ValueError("reshape: this view's elements cannot take that shape without a copy")
    return view


def wrapped_results(result: Any, device: Device | None, since: int, line: Node) -> Any:
    """A function's results as arrays. Those whose shapes depend on data are computed, together."""
    if not (values := _values_in(result)):
        return result
    device = device or device_of(None)
    for value in values:
        device.note_built(value, since, line)
    arrays = {id(x): Array._of(x, device) for x in values if None not in x.shape}
    if unsized := [x for x in values if None in x.shape]:
        known = [concrete(x, is_exact=False) for x in unsized] if is_tracing() else unsized
        for value, own, (source, _) in zip(unsized, known, device.compute(known), strict=True):
            device.elements(source)
            sized = source if own is value else value.reshape(source.shape)
            arrays[id(value)] = Array._of(sized, device)
    return _with_arrays(result, arrays)


def _values_in(result: Any) -> list[Value]:
    if isinstance(result, tuple | list):
        return [value for part in result for value in _values_in(part)]
    return [result] if type(result) is Value else []


def _with_arrays(result: Any, arrays: Mapping[int, Array]) -> Any:
    if isinstance(result, tuple | list):
        parts = [_with_arrays(part, arrays) for part in result]
        return getattr(result, "_make", type(result))(parts)
    return arrays[id(result)].copy() if type(result) is Value else result


def _begin(operands: Sequence[Any]) -> tuple[Device, Node, int]:
    device, line = _arguments.device_among(operands), calling_line()
    assert device is not None
    device.before_building(line)
    return device, line, next_index()


def _indexed(x: Array | RemoteTensor, index: Any) -> Array:
    device, line, since = _begin((x, index))
    entries = _arguments.index(index, device)
    whole = _arguments.tensor(x, device)
    if not _is_basic(entries):
        picked = index_into(whole, entries)
        if isinstance(x, Array) and picked.ndim and _is_basic([*filterfalse(_is_integer, entries)]):
            device.note_built(picked, since, line)
            # Arrays are computed with the rest. Bare values would hold on to all their history.
            held = [Array._of(y, device) if type(y) is Value else y for y in entries]
            step = _views.indexing_by(partial(_arguments.index, (*held,), device))
            return x._view(whole, picked, step)
        copied: Array = wrapped_results(picked, device, since, line)
        return copied
    step = _views.indexing(entries)
    device.note_built(value := step.read(whole), since, line)
    # As in NumPy, a single element is a copy, so that swapping two works.
    if isinstance(x, Array) and (value.ndim or ... in entries):
        return x._view(whole, value, step)
    return Array._of(value, device)


def _is_integer(entry: Any) -> bool:
    return type(entry) is Value and not entry.ndim and entry.dtype.kind in "iu"


def _is_basic(entries: Sequence[Any]) -> bool:
    return all(type(x) in (int, slice) or x is None or x is ... for x in entries)
