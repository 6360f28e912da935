"""Combining the rows that share an id, for the segment, scatter and counting kernels.

The portable method sorts and scans: CuPy has no `multiply.at`, and its `add.at` varies by run.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.extended import Number, chosen, copy_of, evaluate
from opwire_kernels.folding import Fold, Folder, Load, Operation, WithFolder
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, F, KernelTable, Namespace, Scratch

Combine: TypeAlias = Callable[[Number, Number], Number]

_ARITHMETIC: dict[Operation, Combine] = {
    Operation.ADD: operator.add,
    Operation.SUBTRACT: operator.sub,
    Operation.MULTIPLY: operator.mul,
    Operation.DIVIDE: operator.truediv,
}

_LOADS: dict[str, Callable[..., Load]] = {}


def folding(name: str, *, load: Callable[..., Load], **traits: Any) -> Callable[[F], F]:
    """Registers a kernel that calls `folded`. `load` gives the fold's size from its arguments."""
    _LOADS[name] = load
    return kernel(name, scratch=_scratch(load, _sorting_bytes), **traits)


def tune(table: KernelTable, folder: Folder, folder_bytes: Callable[[Load], int]) -> None:
    """Adds each kernel that `folding` registered to a backend's table, using its `folder`."""
    for name, load in _LOADS.items():
        run = _using(folder, kernel[name].run)
        table[name] = replace(kernel[name], run=run, scratch=_scratch(load, folder_bytes))


def folded(xp: Namespace, fold: Fold) -> Array:
    """Runs a fold with the backend's folder if `xp` has one, and otherwise by sorting."""
    rows, start = fold.rows, fold.start
    if not (rows.size and fold.segments):
        checked_segment_ids(xp, fold.ids, fold.segments)
        if start is not None:
            return start.copy()
        return xp.full((fold.segments, rows.shape[1]), fold.identity, rows.dtype)
    if not isinstance(xp, WithFolder):
        return by_sorting(xp, fold)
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


def by_sorting(xp: Namespace, fold: Fold) -> Array:
    """Combines each segment's rows with each other first, and then with the start."""
    operation, rows, _, segments, start, power = fold
    checked = checked_segment_ids(xp, fold.ids, segments)
    places, ids = by_id(xp, checked)
    is_last = xp.ones(len(ids), bool)
    is_last[:-1] = ids[1:] != ids[:-1]
    shape, reached = (segments, rows.shape[1]), ids[is_last]
    result = xp.full(shape, fold.identity, rows.dtype) if start is None else start.copy()
    if operation is Operation.ASSIGN:
        result[reached] = rows[places[is_last]]
        return result

    def totals_of(rows: Number, start: Number = None) -> Number:
        totals = scan_by_id(xp, rows, ids, combining(xp, operation.among_rows))[is_last]
        if power:
            return totals / segment_sizes(xp, checked, segments)[reached][:, None] ** float(power)
        return totals if start is None else combining(xp, operation)(start, totals)

    operands = [rows[places]] if start is None else [rows[places], start[reached]]
    if rows.dtype.kind == "f" and operation in _ARITHMETIC:
        totals = evaluate(xp, totals_of, *[x.astype(xp.float64, copy=False) for x in operands])
    else:
        totals = totals_of(*operands)
    result[reached] = totals.astype(rows.dtype, copy=False)
    return result


def combining(xp: Namespace, operation: Operation) -> Combine:
    """The operation as a function of two operands. The arithmetic ones accept `Extended` too."""
    return _ARITHMETIC.get(operation) or getattr(xp, operation.ufunc)


def segment_sizes(xp: Namespace, ids: Array, segments: int) -> Array:
    """How many rows each segment has. The ids must be checked, and not empty."""
    return xp.bincount(xp.maximum(ids, -1) + 1, minlength=segments + 1)[1:]


def by_id(xp: Namespace, ids: Array) -> tuple[Array, Array]:
    """Sorts the rows whose ids are not negative. Gives their original indices, and their ids."""
    kept = xp.flatnonzero(ids >= 0)
    places = kept[xp.argsort(ids[kept], kind="stable")]
    return places, ids[places]


def scan_by_id(xp: Namespace, rows: Number, ids: Array, combine: Combine) -> Number:
    """Each row combined with those before it in its segment, given sorted ids."""
    totals, lag = copy_of(rows), 1
    ids = ids[(..., *[None] * (len(rows.shape) - 1))]
    while lag < len(ids) and (same := ids[lag:] == ids[:-lag]).any():
        totals[lag:] = chosen(xp, same, combine(totals[lag:], totals[:-lag]), totals[lag:])
        lag *= 2
    return totals


def _sorting_bytes(load: Load) -> int:
    return (48 + 128 * load.width) * load.rows + 24 * load.segments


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
