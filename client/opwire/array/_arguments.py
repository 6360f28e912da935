"""Turns what a caller passes into what the functions on `Value`s take."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from opwire.array._cell import Cell
from opwire.array._device import Device
from opwire.array._devices import device_at, device_of
from opwire.array._families import functions
from opwire.core.convert import as_tensor
from opwire.core.dtypes import DType
from opwire.core.errors import InvalidArgumentError
from opwire.core.remote import RemoteTensor
from opwire.core.rounding import narrowed
from opwire.core.spec import Array
from opwire.functions.promotion import dtype_of
from opwire.ir.node import Value, constant

Reader: TypeAlias = Callable[[Any, Device | None], Any]

_NUMBERS = bool, int, float, complex
_PLAIN = frozenset({*_NUMBERS, str, type(None), type(...), type, Value})
_MIXED = (
    "these arrays belong to different clients; move one with x.to_device(client), "
    "or make both with the same device="
)


def device_among(arguments: Iterable[Any], found: Device | None = None) -> Device | None:
    """The device of the arrays among some arguments, which must all have the same one."""
    for given in arguments:
        if isinstance(given, Cell):
            own: Device | None = given._device
        elif type(given) in _PLAIN:
            continue
        elif isinstance(given, tuple | list):
            own = device_among(given, found)
        elif isinstance(given, RemoteTensor):
            own = device_at(given.owner)  # type: ignore[arg-type]
        else:
            continue
        if found is None:
            found = own
        elif own is not found:
            found.check_open()
            own.check_open()  # type: ignore[union-attr]
            raise InvalidArgumentError(_MIXED)
    return found


def on_host(given: Any, dtype: DType | None = None) -> Array:
    """Numbers, lists, buffers and other libraries' arrays, typed as NumPy types them."""
    if hasattr(given, "__array__") or hasattr(given, "__dlpack__"):
        is_numpy = isinstance(given, np.ndarray | np.generic) and not np.ma.is_masked(given)
        given = given if is_numpy else as_tensor(given)
    if dtype is not None and dtype.kind == "V":  # ml_dtypes would round twice.
        return narrowed(np.asarray(given, np.float64), dtype)
    array = np.asarray(given, dtype)
    return array.astype(dtype_of(array.dtype), copy=False)


def tensor(given: Any, device: Device | None) -> Any:
    """Anything that `asarray` takes, as a `Value`."""
    if isinstance(given, Cell):
        return given._get()
    if given is None:
        return None
    if isinstance(given, RemoteTensor):
        return device_at(given.owner).upload(given)  # type: ignore[arg-type]
    if isinstance(given, tuple | list) and device_among(given):
        return functions("")["stack"]([tensor(item, device) for item in given])
    array = on_host(given)
    return constant(array.copy()) if array.size <= 1 else (device or device_of(None)).upload(array)


def operand(given: Any, device: Device | None) -> Any:
    """A `Value`, or a Python number, which is weak in promotion."""
    if isinstance(given, Cell):
        return given._get()
    return given if type(given) in _PLAIN or isinstance(given, np.dtype) else tensor(given, device)


def nested(given: Any, device: Device | None) -> Any:
    """Arrays become `Value`s, also inside lists and tuples. The rest stays as it is."""
    if isinstance(given, tuple | list):
        return (list if isinstance(given, list) else tuple)([nested(x, device) for x in given])
    if isinstance(given, np.integer | np.bool_ | np.floating):
        return given.item()
    is_array = isinstance(given, Cell) or (
        hasattr(given, "__array__") and not isinstance(given, type)
    )
    return tensor(given, device) if is_array else given


def tensors(given: Any, device: Device | None) -> Any:
    """A sequence of arrays, or an array that stands for its rows."""
    if not isinstance(given, tuple | list):
        given = list(given)
    return [tensor(x, device) for x in given]


def plain(given: Any, device: Device | None) -> Any:
    """An axis, a shape or the like. Any array in it is read."""
    if type(given) in _PLAIN:
        return given
    if isinstance(given, tuple | list):
        return (list if isinstance(given, list) else tuple)([plain(x, device) for x in given])
    if isinstance(given, Cell | RemoteTensor | np.ndarray | np.generic):
        found = np.asarray(given).tolist()
        return tuple(found) if type(found) is list else found
    return given


def _dtype(given: Any, device: Device | None) -> DType | None:
    return None if given is None else dtype_of(given)


def index(given: Any, device: Device | None) -> tuple[Any, ...]:
    def entry(x: Any) -> Any:
        if type(x) in _PLAIN:
            return x
        if type(x) is slice:
            return slice(*plain((x.start, x.stop, x.step), device))
        if isinstance(x, np.integer | np.bool_):
            return x.item()
        if isinstance(x, tuple | list | range) and not device_among(x):
            x = np.asarray(x) if len(x) else np.zeros(0, np.int64)
        if isinstance(x, Cell) and x.dtype == bool and (held := x._get().array) is not None:
            x = held
        if isinstance(x, np.ndarray) and x.dtype == bool and x.ndim:
            return x.copy()  # Its count is known here, so the result's shape needs no request.
        return tensor(x, device) if hasattr(x, "__array__") or isinstance(x, list | tuple) else x

    return tuple(map(entry, given)) if isinstance(given, tuple) else (entry(given),)


@cache
def readers(function: Callable[..., Any]) -> tuple[list[Reader], Reader, dict[str, Reader]]:
    """By its annotations, how to read a function's first arguments, any more, and named ones."""
    first, named = list[Reader](), dict[str, Reader]()
    rest: Reader = plain
    for name, parameter in inspect.signature(function).parameters.items():
        reader = named[name] = _reader(name, parameter.annotation)
        if parameter.kind is parameter.VAR_POSITIONAL:
            rest = reader
        elif parameter.kind is not parameter.KEYWORD_ONLY:
            first.append(reader)
    return first, rest, named


def _reader(name: str, annotation: Any) -> Reader:
    if name == "dtype" and "Value" not in repr(annotation) and "type" in repr(annotation).lower():
        return _dtype
    words = set(re.findall(r"(?:\w+\.)*(\w+)", repr(annotation))) - {"class", "None", "Optional"}
    if "Value" not in words:
        return nested if words <= {"Any", "_empty"} else plain
    if words == {"Value"}:
        return tensor
    if words <= {"Value", "Sequence", "Iterable", "list", "tuple"}:
        return nested if re.search(r"(^|\| )[\w.]*Value", repr(annotation)) else tensors
    return nested if words & {"Sequence", "list", "tuple"} else operand
