"""Folds by sorting and doubling. CuPy has no `multiply.at`, and its `add.at` varies by run."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeAlias, TypeVar

import numpy as np

from opwire_kernels.extended import Number, chosen, copy_of, evaluate
from opwire_kernels.folding import Fold, Folder, Load, Operation, WithFolder
from opwire_kernels.indices import checked_segment_ids
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, KernelTable, Namespace, Scratch

F = TypeVar("F", bound=Callable[..., Any])
Combine: TypeAlias = Callable[[Number, Number], Number]

_ARITHMETIC: dict[Operation, Combine] = {
    Operation.ADD: operator.add,
    Operation.SUBTRACT: operator.sub,
    Operation.MULTIPLY: operator.mul,
    Operation.DIVIDE: operator.truediv,
}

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
    """Each segment's rows meet each other, and then the start."""
    operation, rows, _, segments, start, power = fold
    checked = checked_segment_ids(xp, fold.ids, segments)
    places, ids = by_id(xp, checked)
    is_last = _ends_a_run(xp, ids)
    shape, reached = (segments, rows.shape[1]), ids[is_last]
    result = xp.full(shape, fold.identity, rows.dtype) if start is None else start.copy()
    if operation is Operation.ASSIGN:
        result[reached] = rows[places[is_last]]
        return result

    def totals_of(rows: Number, start: Number = None) -> Number:
        totals = running(xp, rows, ids, combining(xp, operation.among_rows))[is_last]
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
    """Arithmetic takes extended numbers too."""
    return _ARITHMETIC.get(operation) or getattr(xp, operation.ufunc)


def segment_sizes(xp: Namespace, ids: Array, segments: int) -> Array:
    """Of checked ids, which must not be empty."""
    return xp.bincount(xp.maximum(ids, -1) + 1, minlength=segments + 1)[1:]


def by_id(xp: Namespace, ids: Array) -> tuple[Array, Array]:
    """The rows that are kept, sorted by id: where each came from, and its id."""
    kept = xp.flatnonzero(ids >= 0)
    places = kept[xp.argsort(ids[kept], kind="stable")]
    return places, ids[places]


def running(xp: Namespace, rows: Number, ids: Array, combine: Combine) -> Number:
    """Each row combined with those before it in its segment, given sorted ids."""
    totals, reach = copy_of(rows), 1
    ids = ids[(..., *[None] * (len(rows.shape) - 1))]
    while reach < len(ids) and (same := ids[reach:] == ids[:-reach]).any():
        totals[reach:] = chosen(xp, same, combine(totals[reach:], totals[:-reach]), totals[reach:])
        reach *= 2
    return totals


def _ends_a_run(xp: Namespace, ids: Array) -> Array:
    is_last = xp.ones(len(ids), bool)
    is_last[:-1] = ids[1:] != ids[:-1]
    return is_last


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
