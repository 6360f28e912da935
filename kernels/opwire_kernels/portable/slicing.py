"""Reading and writing parts of an array."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from opwire_kernels.portable.diagonal import write_diagonals
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Index: TypeAlias = tuple[Any, ...]


@kernel("strided_slice", views=True, moves=True)
def strided_slice(xp: Namespace, x: Array, *, index: Index) -> Array:
    return x[index]


@kernel("extract", moves=True, takes_views=True)
def extract(xp: Namespace, x: Array, *, indices: Sequence[Index]) -> tuple[Array, ...]:
    return tuple([xp.copy(x[index], order="C") for index in indices])


def _starts_as_a_copy(
    *, targets: Sequence[Index | str], sources: Sequence[Index], **_: Any
) -> bool:
    return targets[0] == (...,) and not sources


@kernel("assemble", moves=True, takes_views=True, overwrites=_starts_as_a_copy)
def assemble(
    xp: Namespace,
    *parts: Array,
    shape: tuple[int, ...],
    targets: Sequence[Index | str],
    sources: Sequence[Index],
    zeroed: bool,
    in_place: bool = False,
) -> Array:
    flags = parts[0].flags  # CuPy's have no `writeable`.
    if in_place and flags.c_contiguous and getattr(flags, "writeable", True):
        result, parts, targets = parts[0], parts[1:], targets[1:]
    else:
        result = (xp.zeros if zeroed else xp.empty)(shape, parts[0].dtype)
    if sources:
        parts = tuple([part[source] for part, source in zip(parts, sources, strict=True)])
    for part, target in zip(parts, targets, strict=True):
        if target == "diagonal":
            write_diagonals(result, part)
        elif (place := result[target]).ndim:
            xp.copyto(place, part)
        else:
            result[target] = part
    return result
