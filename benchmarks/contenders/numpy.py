"""NumPy and SciPy. An op's first spelling is the plain one, by which all others are checked."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse, special

from benchmarks.contenders import POWERS, Spellings, scatter_operation
from benchmarks.formulas import Library, Results
from benchmarks.timing import Call
from benchmarks.workloads import Array

native = np.asarray

_REDUCTIONS = {"prod": (np.multiply, 1), "max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}
_SCATTERS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def betainc(a: Array, b: Array, x: Array) -> Spellings:
    return {"special.betainc": lambda: special.betainc(a, b, x)}


def pow_bp(x: Array, y: Array, g: Array) -> Spellings:
    def plain() -> tuple[Array, Array]:
        return g * y * x ** (y - 1), _sum_to(y, g * x**y * np.log(x))

    def power() -> tuple[Array, Array]:
        return finish(x**y, np.log(x))

    def exp_log() -> tuple[Array, Array]:
        log = np.log(x)
        exponent = y * log
        return finish(np.exp(exponent, out=exponent), log)

    def finish(dx: Array, dy: Array) -> tuple[Array, Array]:
        dx *= g
        dy *= dx
        dx *= y
        dx /= x
        return dx, _sum_to(y, dy)

    return {"two powers": plain, "one power, in place": power, "exp and log, in place": exp_log}


def cumsum_bp(g: Array, axis: int) -> Spellings:
    def into_flipped() -> Array:
        out = np.empty_like(g)
        np.cumsum(np.flip(g, axis), axis, out=np.flip(out, axis))
        return out

    def row_by_row() -> Array:
        out = np.empty_like(g)
        out[-1] = g[-1]
        for row in reversed(range(len(g) - 1)):
            np.add(out[row + 1], g[row], out=out[row])
        return out

    return {
        "flip, cumsum, flip": lambda: np.flip(np.flip(g, axis).cumsum(axis), axis),
        "cumsum into a flipped view": into_flipped,
    } | ({"add row by row": row_by_row} if axis == 0 and g.ndim > 1 else {})


def segment_prod(data: Array, ids: Array, segments: int) -> Spellings:
    return segment(data, ids, "prod", segments, is_sorted=False)


def segment(data: Array, ids: Array, reduction: str, segments: int, is_sorted: bool) -> Spellings:
    ufunc, identity = _REDUCTIONS.get(reduction, (np.add, 0))

    def start() -> Array:
        return np.full((segments, *data.shape[1:]), identity, data.dtype)

    def divided(total: Call) -> Array:
        out = total()
        out /= (np.maximum(np.bincount(ids, minlength=segments), 1) ** POWERS[reduction])[:, None]
        return out

    spellings = _folds(ufunc, start, ids, data, is_sorted)
    if reduction in POWERS:
        return {name: partial(divided, total) for name, total in spellings.items()}
    return spellings


def scatter(ref: Array, ids: Array, updates: Array, name: str) -> Spellings:
    def assign() -> Array:
        out = ref.copy()
        out[ids.ravel()] = updates
        return out

    def assign_the_last() -> Array:
        out, last = ref.copy(), np.full(len(ref), -1)
        last[ids.ravel()] = np.arange(len(ids))
        out[last >= 0] = updates[last[last >= 0]]
        return out

    if (operation := scatter_operation(name)) == "upd":
        return {"assign": assign, "assign the last of each": assign_the_last}
    start = partial(np.zeros_like, ref) if name == "scatter_nd" else ref.copy
    return _folds(_SCATTERS[operation], start, ids.ravel(), updates, is_sorted=False)


def scan(x: Array, name: str, axis: int) -> Spellings:
    return {name: partial(getattr(np, name), x, axis)}


def _folds(ufunc: np.ufunc, start: Call, ids: Array, data: Array, is_sorted: bool) -> Spellings:
    among_rows = {np.subtract: np.add, np.divide: np.multiply}.get(ufunc, ufunc)

    def at() -> Array:
        ufunc.at(out := start(), ids, data)
        return out

    def flat_at() -> Array:  # ufunc.at has a fast path for one dimension.
        out, width = start(), data[0].size
        cells = ids[:, None] * width + np.arange(width)
        ufunc.at(out.ravel(), cells.ravel(), data.ravel())
        return out

    def by_runs(reduce: Callable[[Array, Array], Array]) -> Array:
        """`reduce` takes the rows in order of id, and where each id's rows begin."""
        out, counts = start(), np.bincount(ids)
        present = np.flatnonzero(counts)
        narrow = ids.astype(np.min_scalar_type(len(out)))  # 16 bits or fewer get a radix sort.
        rows = data if is_sorted else data.take(narrow.argsort(kind="stable"), axis=0)
        out[present] = ufunc(out[present], reduce(rows, (counts.cumsum() - counts)[present]))
        return out

    def reduce_each(rows: Array, starts: Array) -> Array:
        return np.array([among_rows.reduce(run) for run in np.split(rows, starts[1:])])

    def product() -> Array:
        out, ones = start(), np.ones(len(ids), data.dtype)
        matrix = sparse.csc_array((ones, ids, np.arange(len(ids) + 1)), (len(out), len(ids)))
        return ufunc(out, matrix @ data, out=out)

    sort = "" if is_sorted else "sort, "
    return {
        f"{ufunc.__name__}.at": at,
        f"flat {ufunc.__name__}.at": flat_at,
        f"{sort}reduceat": partial(by_runs, among_rows.reduceat),
        f"{sort}reduce each": partial(by_runs, reduce_each),
    } | ({"sparse matrix product": product} if among_rows is np.add else {})


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"num - x": lambda: num - x}


def _sum_to(like: Array, terms: Array) -> Array:
    if like.shape == terms.shape:
        return terms
    padded = (1,) * (terms.ndim - like.ndim) + like.shape
    return terms.sum(tuple(i for i, size in enumerate(padded) if size == 1)).reshape(like.shape)


def formula(*tensors: Array, function: Callable[..., Results]) -> Spellings:
    reductions = [partial(f, axis=-1, keepdims=True) for f in (np.sum, np.mean, np.max)]
    library = Library(np.exp, np.log, np.tanh, special.erf, np.sqrt, *reductions)
    return {"eager": partial(function, library, *tensors)}
