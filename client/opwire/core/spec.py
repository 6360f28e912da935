"""A tensor's shape and dtype, without its values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any, NoReturn, Self, TypeAlias

import numpy.typing as npt

from opwire.core.dtypes import NAMES, DType, as_dtype
from opwire.core.errors import TooLargeError, excerpt, mismatch
from opwire.core.symint import SymbolicKeyError, SymInt, structure

Shape: TypeAlias = tuple[int | None, ...]
Array: TypeAlias = npt.NDArray[Any]

MAX_RANK = 32
# NumPy multiplies out the other dimensions even of an empty array, and the bytes must fit 63 bits.
MAX_ELEMENTS = 2**56


class Opaque:
    """A tensor whose values are not at hand: a Spec, a RemoteTensor or a graph's Variable."""

    __slots__ = ()

    shape: Shape
    dtype: DType
    size: int

    @property
    def ndim(self) -> int:
        return len(self.shape)


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Spec(Opaque):
    """Stands in for a tensor when only shapes and dtypes matter. `None` is an unknown dimension."""

    shape: Shape
    dtype: DType
    size: int = field(compare=False)
    """The number of elements, with 1 for each unknown dimension."""

    def __init__(self, shape: Sequence[int | None], dtype: npt.DTypeLike) -> None:
        checked = _checked_shape(shape)
        object.__setattr__(self, "shape", checked)
        object.__setattr__(self, "dtype", as_dtype(dtype))
        object.__setattr__(self, "size", math.prod([n for n in checked if n is not None]))

    @classmethod
    def unchecked(cls, shape: Shape, dtype: DType, size: int) -> Self:
        spec = object.__new__(cls)
        object.__setattr__(spec, "shape", shape)
        object.__setattr__(spec, "dtype", dtype)
        object.__setattr__(spec, "size", size)
        return spec

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value, and so is neither true nor false")

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {NAMES[self.dtype]!r})"


Tensor: TypeAlias = Array | Opaque


_cached_spec = lru_cache(maxsize=4096)(Spec)


def spec_of(shape: Shape, dtype: DType) -> Spec:
    """`Spec(shape, dtype)`, checked once for each of the shapes that a program keeps using."""
    try:
        return _cached_spec(shape, dtype)
    except SymbolicKeyError as error:
        cache, key = error.env.cache, (Spec, structure(shape), dtype)
    spec: Spec = cache[key] if key in cache else cache.setdefault(key, Spec(shape, dtype))
    return spec


def spec_like(tensor: Tensor) -> Spec:
    return spec_of(tensor.shape, tensor.dtype)


def describe(tensor: Tensor) -> str:
    return f"{NAMES[tensor.dtype]}{list(tensor.shape)}"


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise TooLargeError(f"the rank is past the limit of {MAX_RANK}")


def _checked_shape(shape: object) -> Shape:
    if not isinstance(shape, list | tuple):
        raise mismatch("a shape, which is a list of dimensions", shape)
    check_rank(len(shape))
    is_plain = {*map(type, shape)} == {int} and min(shape) > 0
    if is_plain and math.prod(shape) <= MAX_ELEMENTS:
        return tuple(shape)
    if not all(n is None or _is_count(n) for n in shape):
        raise mismatch("a shape of whole numbers that are not negative", list(shape))
    checked: Any = tuple(n if n is None or type(n) is SymInt else int(n) for n in shape)
    if math.prod(filter(None, checked)) > MAX_ELEMENTS:
        raise TooLargeError(f"shape {excerpt(list(shape))} is past the limit of 2^56 elements")
    return checked  # type: ignore[no-any-return]


def _is_count(n: Any) -> bool:
    if type(n) is int or type(n) is SymInt:
        return bool(n >= 0)
    is_number = isinstance(n, Real) and not isinstance(n, bool)
    return bool(is_number and 0 <= n < math.inf and n == int(n))
