"""NumPy's names that are not functions of `Value`s: its types, settings, files and notations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import (
    complexfloating,
    dtype,
    errstate,
    floating,
    get_printoptions,
    inexact,
    integer,
    iscomplexobj,
    isrealobj,
    issubdtype,
    ndindex,
    number,
    printoptions,
    promote_types,
    s_,
    save,
    savetxt,
    savez,
    savez_compressed,
    set_printoptions,
    seterr,
    signedinteger,
    unsignedinteger,
)

from opwire.array import _arguments
from opwire.array._array import Array, call
from opwire.array._namespace import asarray

__all__ = [
    "asanyarray", "bool_", "c_", "complexfloating", "double", "dtype", "errstate", "floating",
    "fromfunction", "genfromtxt", "get_printoptions", "inexact", "int_", "integer", "intp",
    "iscomplexobj", "isrealobj", "issubdtype", "load", "loadtxt", "mgrid", "ndarray", "ndindex",
    "number", "ogrid", "printoptions", "promote_types", "r_", "s_", "save", "savetxt", "savez",
    "savez_compressed", "set_printoptions", "seterr", "signedinteger", "unsignedinteger",
]  # fmt: skip

ndarray, asanyarray = Array, asarray
bool_, int_, intp, double = map(np.dtype, ("bool", "int64", "int64", "float64"))


def load(file: Any, *, device: Any = None) -> Any:
    """Upload this machine's `.npy` file. An `.npz` file gives a dict of arrays."""
    if isinstance(found := np.load(file), np.ndarray):
        return asarray(found, device=device)
    with found:
        return {name: asarray(x, device=device) for name, x in found.items()}


def loadtxt(*args: Any, device: Any = None, **named: Any) -> Array:
    """Upload what `numpy.loadtxt` reads."""
    return asarray(np.loadtxt(*args, **named), device=device)


def genfromtxt(*args: Any, device: Any = None, **named: Any) -> Array:
    """Upload what `numpy.genfromtxt` reads."""
    return asarray(np.genfromtxt(*args, **named), device=device)


def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float) -> Any:
    """A function of the arrays that hold each element's index along each axis."""
    return function(*call("indices", shape).astype(dtype))


class _Notation:
    """Calls a function with what is between the square brackets."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __getitem__(self, index: Any) -> Any:
        return self._function(index)


def _vectors(index: Any) -> list[Array]:
    given = index if isinstance(index, tuple) else (index,)
    device = _arguments.device_among(given)
    parts = [np.r_[x] if isinstance(x, slice) else x for x in given]
    parts = [x if type(x) in (int, float, complex) else asarray(x, device=device) for x in parts]
    common: Any = call("result_type", *parts)
    return [call("atleast_1d", asarray(x, common, device=device)) for x in parts]


@_Notation
def r_(index: Any) -> Array:
    """Arrays, numbers and ranges end to end, as in `r_[0, x, 1:4]`."""
    return call("concat", _vectors(index))


@_Notation
def c_(index: Any) -> Array:
    """Arrays side by side along their last axis, as in `c_[x, y]`. A vector is a column."""
    return call("concat", [x if x.ndim > 1 else x[:, None] for x in _vectors(index)], -1)


@_Notation
def ogrid(index: Any) -> Any:
    """A range along each axis, as in `ogrid[:3, 0:1:5j]`. An imaginary step is a count."""
    return tuple(map(asarray, np.ogrid[index])) if isinstance(index, tuple) else r_[index]


@_Notation
def mgrid(index: Any) -> Array:
    """The ranges of `ogrid`, broadcast and stacked."""
    grids = ogrid[index]
    return call("stack", call("broadcast_arrays", *grids)) if isinstance(index, tuple) else grids
