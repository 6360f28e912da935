"""Launches reduce.cu: the reductions that no generated kernel has, and the sums of Pow_bp."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels.cuda.launch import FLOATS, NUMBERS, ceil_div, one_thread_each, struct
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.extended import shifted
from opwire_kernels.layout import as_lines, broadcast_steps
from opwire_kernels.portable import PORTABLE, reduction
from opwire_kernels.portable.reduction import Axes, reduced_shape
from opwire_kernels.table import Array, Namespace

_TERMS_PER_THREAD = 32

MODULE = Module(
    "reduce.cu",
    {
        "fold": [("float64",)],
        "fold_extremes": [(t,) for t in (*NUMBERS, "int8", "int16", "int32", "int64")],
        "fold_products": [(t,) for t in FLOATS],
    },
)


def _rounds(outer: int, length: int, inner: int) -> Iterator[tuple[int, np.ndarray[Any, Any]]]:
    """At least one round. Each has its number of results, and its `Round`."""
    while True:
        kept = ceil_div(length, _TERMS_PER_THREAD)
        yield outer * kept * inner, struct((outer, length, inner, kept))
        if (length := kept) == 1:
            return


def sum_to_shape(xp: Namespace, terms: Array, shape: tuple[int, ...]) -> Array:
    """Sums contiguous terms over the axes along which `shape` was broadcast."""
    sizes, (steps,) = broadcast_steps(terms.shape, [shape])
    for axis in [axis for axis, step in enumerate(steps) if not step]:
        outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
        for size, each in _rounds(outer, sizes[axis], inner):
            sums = xp.empty(size, terms.dtype)
            MODULE.function(xp, "fold", terms.dtype)(*one_thread_each(size), (each, terms, sums))
            terms = sums
        sizes[axis] = 1
    return terms.reshape(shape)


def _scratch(x: Array, *, axis: Axes, **_: Any) -> int:
    """Axes that are not adjacent cost a copy."""
    return int((x.dtype.itemsize + 1) * x.size + 64 * math.prod(reduced_shape(x.shape, axis)))


@kernel("arg_extreme", scratch=_scratch)
def arg_extreme(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, largest: bool) -> Array:
    terms, places = xp.ascontiguousarray(as_lines(xp, x, axis)), None
    terms = terms.view(xp.uint8) if x.dtype.kind == "b" else terms
    for size, each in _rounds(*terms.shape):
        results = xp.empty(size, terms.dtype), xp.empty(size, xp.int64)
        fold = MODULE.function(xp, "fold_extremes", terms.dtype)
        fold(*one_thread_each(size), (each, bool(largest), terms, places, *results))
        terms, places = results
    return results[1].reshape(reduced_shape(x.shape, axis, keep_dims))


def _at_extreme_bytes(x: Array, *_: Array, **args: Any) -> int:
    return int(_scratch(x, **args) + 17 * x.size)


kernel("at_extreme", scratch=_at_extreme_bytes)(partial(reduction.at_extreme, find=arg_extreme))


@kernel("reduce_prod", scratch=_scratch)
def reduce_prod(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.dtype.kind != "f":
        return PORTABLE["reduce_prod"].run(xp, x, axis=axis, keep_dims=keep_dims)
    terms, exponents = xp.ascontiguousarray(as_lines(xp, x, axis)), None
    for size, each in _rounds(*terms.shape):
        results = xp.empty(size, xp.float64), xp.empty(size, xp.int64)
        fold = MODULE.function(xp, "fold_products", terms.dtype)
        fold(*one_thread_each(size), (each, terms, exponents, *results))
        terms, exponents = results
    return shifted(xp, terms, exponents).reshape(reduced_shape(x.shape, axis, keep_dims))
