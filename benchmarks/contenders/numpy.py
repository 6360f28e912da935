"""NumPy and SciPy. An op's first spelling is the plain one, by which all others are checked."""

import numpy as np
from scipy import special

from benchmarks.contenders import Spellings
from benchmarks.workloads import Array

native = np.asarray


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
    def ones() -> Array:
        return np.ones((segments, *data.shape[1:]), data.dtype)

    def at() -> Array:
        out = ones()
        np.multiply.at(out, ids, data)
        return out

    def flat_at() -> Array:  # ufunc.at has a fast path for one dimension.
        out, width = ones(), data[0].size
        cells = ids[:, None] * width + np.arange(width)
        np.multiply.at(out.ravel(), cells.ravel(), data.ravel())
        return out

    def runs() -> tuple[Array, Array, Array]:
        """The rows in order of id, the ids that occur, and where each one's rows begin."""
        counts = np.bincount(ids)
        present = np.flatnonzero(counts)
        narrow = ids.astype(np.min_scalar_type(segments))  # 16 bits or fewer get a radix sort.
        rows = data.take(narrow.argsort(kind="stable"), axis=0)
        return rows, present, (counts.cumsum() - counts)[present]

    def reduceat() -> Array:
        out, (rows, present, starts) = ones(), runs()
        out[present] = np.multiply.reduceat(rows, starts)
        return out

    def reduce_each() -> Array:
        out, (rows, present, starts) = ones(), runs()
        for segment, run in zip(present, np.split(rows, starts[1:]), strict=True):
            out[segment] = np.multiply.reduce(run)
        return out

    return {
        "multiply.at": at,
        "flat multiply.at": flat_at,
        "sort, reduceat": reduceat,
        "sort, reduce each": reduce_each,
    }


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"num - x": lambda: num - x}


def _sum_to(like: Array, terms: Array) -> Array:
    if like.shape == terms.shape:
        return terms
    padded = (1,) * (terms.ndim - like.ndim) + like.shape
    return terms.sum(tuple(i for i, size in enumerate(padded) if size == 1)).reshape(like.shape)
