"""Folds by sorting and doubling. CuPy has no `multiply.at`, and its `add.at` varies by run."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeAlias, TypeVar

import numpy as np

from opwire_kernels import float64
from opwire_kernels.folding import Fold, Folder, Load, Operation, WithFolder
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, KernelTable, Namespace, Scratch

F = TypeVar("F", bound=Callable[..., Any])
Combine: TypeAlias = Callable[[Array, Array], Array]
Totals: TypeAlias = Callable[[Namespace, Fold, Array, Any], Array]
"""From a fold, its checked ids and a dtype: each segment's rows combined with each other."""

_LOADS: dict[str, Callable[..., Load]] = {}


def folding(*op_names: str, load: Callable[..., Load], **traits: Any) -> Callable[[F], F]:
    """Register a kernel that calls `folded`. `load` takes the kernel's inputs and args."""
    _LOADS.update(dict.fromkeys(op_names, load))
    return kernel(*op_names, scratch=_scratch(load, _sorting_bytes), **traits)


def tune(table: KernelTable, folder: Folder, folder_bytes: Callable[[Load], int]) -> None:
    """Add every such kernel to a backend's table, with that backend's way to fold."""
    for name, load in _LOADS.items():
        run = _using(folder, kernel[name].run)
        table[name] = replace(kernel[name], run=run, scratch=_scratch(load, folder_bytes))


def folded(xp: Namespace, fold: Fold) -> Array:
    rows, start = fold.rows, fold.start
    if not (rows.size and fold.segments):
        checked_segment_ids(xp, fold.ids, fold.segments)
        if start is not None:
            return start.copy()
        return xp.full((fold.segments, rows.shape[1]), fold.identity, rows.dtype)
    if not isinstance(xp, WithFolder):
        return from_totals(xp, fold, _doubled)
    if rows.dtype.kind != "i" or fold.operation is Operation.ASSIGN:
        return xp.folder(xp.xp, fold)

    def flipped(signed: Array) -> Array:
        """With the sign bit flipped, integers keep their order when read as unsigned."""
        compares = fold.operation in (Operation.MAXIMUM, Operation.MINIMUM)
        return signed ^ int(np.iinfo(rows.dtype).min) if compares else signed

    def unsigned(signed: Array) -> Array:
        return xp.ascontiguousarray(flipped(signed)).view(f"u{rows.itemsize}")

    fold = fold._replace(rows=unsigned(rows), start=None if start is None else unsigned(start))
    return flipped(xp.folder(xp.xp, fold).view(rows.dtype))


def from_totals(xp: Namespace, fold: Fold, totals_of: Totals) -> Array:
    """A fold whose rows meet each other before they meet the start."""
    operation, rows, _, segments, start, power = fold
    ids = checked_segment_ids(xp, fold.ids, segments)
    if start is not None and operation is Operation.ASSIGN:
        places, ids = by_id(xp, ids)
        result, is_last = start.copy(), _ends_a_run(xp, ids)
        result[ids[is_last]] = rows[places[is_last]]
        return result
    if start is None and not power:
        return totals_of(xp, fold, ids, rows.dtype)

    is_float = rows.dtype.kind == "f"
    totals = totals_of(xp, fold, ids, xp.float64 if is_float else rows.dtype)
    if start is None:
        totals /= xp.maximum(segment_sizes(xp, ids, segments), 1)[:, None] ** power
    elif is_float and operation.among_rows is Operation.MULTIPLY and not _are_normal(xp, totals):
        totals = _scaled_products(xp, fold, ids, start)
    else:
        getattr(xp, operation.ufunc)(start, totals, out=totals)
    return totals.astype(rows.dtype, copy=False)


def segment_sizes(xp: Namespace, ids: Array, segments: int) -> Array:
    """Of checked ids, which must not be empty."""
    return xp.bincount(xp.maximum(ids, -1) + 1, minlength=segments + 1)[1:]


def by_id(xp: Namespace, ids: Array) -> tuple[Array, Array]:
    """The rows that are kept, sorted by id: where each came from, and its id."""
    kept = xp.flatnonzero(ids >= 0)
    places = kept[xp.argsort(ids[kept], kind="stable")]
    return places, ids[places]


def running(xp: Namespace, rows: Array, ids: Array, combine: Combine) -> Array:
    """Each row combined with those before it in its segment, given sorted ids."""
    totals, reach = rows.copy(), 1
    ids = ids[(..., *[None] * (rows.ndim - 1))]
    while reach < len(ids) and (same := ids[reach:] == ids[:-reach]).any():
        totals[reach:] = xp.where(same, combine(totals[reach:], totals[:-reach]), totals[reach:])
        reach *= 2
    return totals


def _doubled(xp: Namespace, fold: Fold, ids: Array, dtype: Any) -> Array:
    places, ids = by_id(xp, ids)
    rows = fold.rows[places].astype(xp.float64 if fold.rows.dtype.kind == "f" else dtype)
    combine, is_last = getattr(xp, fold.operation.among_rows.ufunc), _ends_a_run(xp, ids)
    totals = xp.full((fold.segments, rows.shape[1]), fold.identity, dtype)
    totals[ids[is_last]] = running(xp, rows, ids, combine)[is_last].astype(dtype)
    return totals


def _ends_a_run(xp: Namespace, ids: Array) -> Array:
    is_last = xp.ones(len(ids), bool)
    is_last[:-1] = ids[1:] != ids[:-1]
    return is_last


def _are_normal(xp: Namespace, values: Array) -> bool:
    return bool(((xp.abs(values) >= float64.SMALLEST_NORMAL) & xp.isfinite(values)).all())


def _scaled_products(xp: Namespace, fold: Fold, ids: Array, start: Array) -> Array:
    """With exponents kept apart, since the start may bring a product back into range."""

    def times(u: Array, v: Array) -> Array:
        mantissa, exponent = xp.frexp(u[..., 0] * v[..., 0])
        return xp.stack([mantissa, u[..., 1] + v[..., 1] + exponent], axis=-1)

    places, ids = by_id(xp, ids)
    is_last, result = _ends_a_run(xp, ids), start.astype(xp.float64)
    pairs = xp.stack(xp.frexp(fold.rows[places]), axis=-1).astype(xp.float64, copy=False)
    products, ids = running(xp, pairs, ids, times)[is_last], ids[is_last]
    mantissa, exponent = xp.frexp(result[ids])
    mantissa = getattr(xp, fold.operation.ufunc)(mantissa, products[..., 0])
    exponent = exponent + products[..., 1] * (-1 if fold.operation is Operation.DIVIDE else 1)
    result[ids] = xp.ldexp(mantissa, xp.clip(exponent, -4096, 4096).astype(xp.int32))
    return result


def finishing_bytes(load: Load) -> int:
    """What `from_totals` takes: wide totals and their sizes, and perhaps scaled products."""
    rows, width, segments, _, scales = load
    return 8 * segments * (width + 3) + scales * (96 * rows + 48 * segments) * width


def _sorting_bytes(load: Load) -> int:
    return 48 * load.rows * (load.width + 1) + finishing_bytes(load)


def _scratch(load_of: Callable[..., Load], folder_bytes: Callable[[Load], int]) -> Scratch:
    def scratch(*inputs: Array, **args: Any) -> int:
        load = load_of(*inputs, **args)
        return load.other_bytes + (folder_bytes(load) if load.width else 32 * load.rows)

    return scratch


def _using(folder: Folder, run: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(run)
    def tuned(xp: Namespace, *inputs: Array, **args: Any) -> Any:
        return run(WithFolder(xp, folder), *inputs, **args)

    return tuned
