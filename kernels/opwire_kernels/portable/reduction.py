"""Reductions and their gradients. `axis` lists every reduced axis, in ascending order."""

import math
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import totals
from opwire_kernels.extended import Number, rounded
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Axes = tuple[int, ...]


def _results_bytes(x: Array, *, axis: Axes, **_: Any) -> int:
    """The results, before they are narrowed."""
    return 16 * math.prod(reduced_shape(x.shape, axis))


def _copy_bytes(x: Array, *, axis: Axes, **_: Any) -> int:
    """A copy of x, and a few arrays of results."""
    return int(10 * x.size + 4 * _results_bytes(x, axis=axis))


def totals_bytes(x: Array, *, axis: Axes, **_: Any) -> int:
    return totals.scratch_bytes(x.size, math.prod(reduced_shape(x.shape, axis)))


def _sum_bytes(x: Array, **args: Any) -> int:
    """Sums are taken in float64, so only float64 input can overflow and need a second pass."""
    return totals_bytes(x, **args) if x.dtype == np.float64 else _results_bytes(x, **args)


@kernel("reduce_sum", scratch=_sum_bytes)
def reduce_sum(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.dtype.kind != "f":
        return xp.sum(x, axis=axis, keepdims=keep_dims)
    return as_result(totals.total(xp, x, axis), axis, keep_dims)


def _mean_bytes(x: Array, **args: Any) -> int:
    return _sum_bytes(x, **args) if x.dtype.kind == "f" else _copy_bytes(x, **args)


@kernel("reduce_mean", scratch=_mean_bytes)
def reduce_mean(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    total = (totals.total if x.dtype.kind == "f" else _total_of_integers)(xp, x, axis)
    return as_result(total / float(reduced_count(x.shape, axis)), axis, keep_dims)


def _total_of_integers(xp: Namespace, x: Array, axis: Axes) -> Array:
    """The sum as float64. If it could wrap, the high and the low 32 bits are summed apart."""
    add_up, count = partial(xp.sum, axis=axis, keepdims=True), reduced_count(x.shape, axis)
    if not x.size or max(-x.min().item(), x.max().item()) * count < 2**63:
        return add_up(x).astype(xp.float64)
    if count > 2**31:  # Even a half's total could wrap.
        return add_up(x, dtype=xp.float64)
    high, low = add_up(x >> 32), add_up(x & 0xFFFFFFFF)
    return (high + (low >> 32)).astype(xp.float64) * 2.0**32 + (low & 0xFFFFFFFF)


def _product_bytes(x: Array, **args: Any) -> int:
    return totals_bytes(x, **args) * (2 if x.dtype.kind == "c" else 1)


@kernel("reduce_prod", scratch=_product_bytes)
def reduce_prod(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.dtype.kind == "c":
        return xp.prod(x, axis=axis, dtype=xp.complex128, keepdims=keep_dims)
    if x.dtype.kind != "f":
        return xp.prod(x, axis=axis, keepdims=keep_dims)
    return as_result(totals.product(xp, x, axis), axis, keep_dims)


@kernel("reduce_logsumexp", scratch=_copy_bytes)
def reduce_logsumexp(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    top = extreme(xp, x, axis=axis, keep_dims=True, largest=True)
    shift = xp.where(xp.isfinite(top), top, 0)
    terms = xp.asarray(x - shift)
    xp.exp(terms, out=terms)
    # The largest terms, each 1, are counted apart so that they do not swallow the small ones.
    is_top = x == top
    terms -= is_top
    ties = xp.sum(is_top, axis=axis, keepdims=True) - 1
    total = xp.log1p(xp.sum(terms, axis=axis, dtype=xp.float64, keepdims=True) + ties) + shift
    return total.reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("count_nonzero")
def count_nonzero(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    # Given no axis, NumPy counts many times as fast.
    counts = xp.count_nonzero(x, axis=axis if len(axis) < x.ndim else None)
    return xp.asarray(counts).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("extreme")
def extreme(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, largest: bool) -> Array:
    """The largest or the smallest value. The maximum of no values is the dtype's lowest."""
    if x.dtype.kind == "b":
        return (xp.any if largest else xp.all)(x, axis=axis, keepdims=keep_dims)
    if x.size:
        return (xp.max if largest else xp.min)(x, axis=axis, keepdims=keep_dims)
    limits = None if x.dtype.kind == "f" else np.iinfo(x.dtype)
    low, high = (limits.min, limits.max) if limits else (-math.inf, math.inf)
    return xp.full(reduced_shape(x.shape, axis, keep_dims), low if largest else high, x.dtype)


@kernel("arg_extreme", scratch=_copy_bytes)
def arg_extreme(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool, largest: bool) -> Array:
    """The index of the first extreme. Given several NaNs, CuPy's argmax could pick any of them."""
    others = [k for k in range(x.ndim) if k not in axis]
    rows = xp.transpose(x, [*others, *axis]).reshape(-1, reduced_count(x.shape, axis))
    places = (xp.argmax if largest else xp.argmin)(rows, axis=1)
    if x.dtype.kind == "f" and (is_nan := xp.isnan(rows[xp.arange(len(rows)), places])).any():
        places = xp.where(is_nan, xp.argmax(xp.isnan(rows), axis=1), places)
    return places.reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("at_extreme", scratch=32)
def at_extreme(
    xp: Namespace,
    x: Array,
    values: Array = None,
    *,
    axis: Axes,
    largest: bool,
    find: Any = arg_extreme,
) -> Array:
    """A value, by default True, at each sub-tensor's first extreme, and 0 everywhere else."""
    if not x.size:
        return xp.zeros(x.shape, bool if values is None else values.dtype)
    first = find(xp, x, axis=axis, keep_dims=True, largest=largest)
    places = xp.arange(reduced_count(x.shape, axis))
    is_first = places.reshape([n if k in axis else 1 for k, n in enumerate(x.shape)]) == first
    return is_first if values is None else xp.where(is_first, values.reshape(first.shape), 0)


def reduced_count(shape: tuple[int, ...], axis: Axes) -> int:
    return math.prod(shape[k] for k in axis)


def reduced_shape(shape: tuple[int, ...], axis: Axes, keep_dims: bool = True) -> tuple[int, ...]:
    return tuple([1 if k in axis else n for k, n in enumerate(shape) if keep_dims or k not in axis])


def as_result(total: Number, axis: Axes, keep_dims: bool) -> Array:
    """Rounds a total that still has its reduced axes, and drops them unless `keep_dims`."""
    return rounded(total).reshape(reduced_shape(total.shape, axis, keep_dims))
