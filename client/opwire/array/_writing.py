"""NumPy's functions that write to an array."""

from typing import Any

from opwire.array._array import Array, apply
from opwire.array._cell import write_lock
from opwire.functions import writing


def copyto(dst: Array, src: Any, /, *, where: Any = True) -> None:
    """Write src, broadcast, to dst wherever `where` is true."""
    _write("copyto", writing.copied_to, dst, src, where)


def fill_diagonal(a: Array, val: Any) -> None:
    """Write a value, or some values over and over, along the main diagonal."""
    _write("fill_diagonal", writing.with_diagonal, a, val)


def put(a: Array, ind: Any, v: Any) -> None:
    """Write the values, over and over if they are few, at indices into the flattened array."""
    _write("put", writing.with_flat_elements, a, ind, v)


def put_along_axis(arr: Array, indices: Any, values: Any, axis: int | None) -> None:
    """Write the values where `take_along_axis` would read."""
    _write("put_along_axis", writing.with_elements_along, arr, indices, values, axis)


def _write(name: str, function: Any, target: Array, *args: Any) -> None:
    if not isinstance(target, Array):
        raise TypeError(f"{name}: expected an Array to write to, got a {type(target).__name__}")
    with write_lock:
        target[...] = apply(name, function, (target, *args), {})
