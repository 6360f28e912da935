"""The dtype in which operands meet: the standard's, and NumPy's where the standard is silent.

A Python number is weak. It takes an array's dtype, unless it is of a higher kind.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, TypeAlias

import numpy as np

from opwire.core.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, NAMES, DType, is_float
from opwire.core.errors import excerpt
from opwire.core.rounding import nearest
from opwire.core.spec import Array
from opwire.ir import Value, constant

Operand: TypeAlias = Value | bool | int | float | complex

_WEAK = frozenset([bool, int, float, complex])
_ARRAYS = Value, np.ndarray, np.generic
_NATIVE = {dtype.newbyteorder(order): dtype for dtype in NAMES for order in ("<", ">")}


def result_type(*arrays_and_dtypes: Operand | DType) -> DType:
    """The dtype to which these arrays, dtypes and Python numbers are promoted."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: expected at least one array or dtype")
    kinds = [type(x) if type(x) in _WEAK else dtype_of(x) for x in arrays_and_dtypes]
    return _common(frozenset(kinds))


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether promotion can take an array or a dtype to another dtype."""
    return result_type(dtype_of(from_), target := dtype_of(to)) == target


def dtype_of(thing: Any) -> DType:
    """The dtype of an array, or the one that a name or a type such as `float` stands for."""
    if type(thing) is Value:
        return thing.dtype
    given = thing if isinstance(thing, type) else getattr(thing, "dtype", thing)
    if given is None or (dtype := _NATIVE.get(np.dtype(given))) is None:
        raise TypeError(f"expected a dtype among {', '.join(NAMES.values())}, got {excerpt(given)}")
    return dtype


def promoted(*operands: Operand) -> tuple[Value, ...]:
    """The operands in their common dtype. Python numbers become constants."""
    dtype = _of_operands(operands)
    return tuple([converted(x, dtype) for x in operands])


def floating(*operands: Operand) -> tuple[Value, ...]:
    """`promoted`, but integers and bools become float64."""
    dtype = _of_operands(operands)
    return tuple([converted(x, FLOAT64 if dtype.kind in "biu" else dtype) for x in operands])


def converted(x: Operand, dtype: DType) -> Value:
    """x in a dtype. A Python integer that an integer dtype cannot hold is an OverflowError."""
    if type(x) in _WEAK:
        return constant(_scalar(repr(x), x, dtype))
    return (x if type(x) is Value else constant(x)).astype(dtype)


def _of_operands(operands: Iterable[Any]) -> DType:
    kinds = set()
    for x in operands:
        if type(x) not in _WEAK and not isinstance(x, _ARRAYS):
            raise TypeError(f"expected an array or a number, got {excerpt(x)}")
        kinds.add(type(x) if type(x) in _WEAK else dtype_of(x))
    return _common(frozenset(kinds))


@lru_cache(maxsize=1024)
def _scalar(spelling: str, number: Any, dtype: DType) -> Array:
    """The spelling is in the cache's key because 0.0 == -0.0."""
    with np.errstate(over="ignore"):
        array = np.array(nearest(number, dtype) if is_float(dtype) else number, dtype)
    array.setflags(write=False)
    return array


@cache
def _common(kinds: frozenset[DType | type]) -> DType:
    # NumPy knows no rules for bfloat16, so float16 stands in for it.
    strong = {kind for kind in kinds if isinstance(kind, np.dtype)}
    if BFLOAT16 in strong:
        strong.add(FLOAT32 if FLOAT16 in strong else FLOAT16)
    weak = [kind() for kind in kinds if isinstance(kind, type)]
    dtype = _NATIVE[np.result_type(BOOL, *strong - {BFLOAT16}, *weak)]
    return BFLOAT16 if dtype == FLOAT16 and BFLOAT16 in strong else dtype
