"""Reductions and their gradients. `axis` is in order, counted from the front, and complete."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels import totals
from opwire_kernels.extended import rounded
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Axes = tuple[int, ...]


def wide_result(x: Array, *, axis: Axes, **_: Any) -> int:
    return 16 * math.prod(reduced_shape(x.shape, axis))


def a_copy_and_results(x: Array, *, axis: Axes, **_: Any) -> int:
    return int(10 * x.size + 4 * wide_result(x, axis=axis))


def totals_bytes(x: Array, *, axis: Axes, **_: Any) -> int:
    return totals.scratch_bytes(x.size, math.prod(reduced_shape(x.shape, axis)))


def _sum_bytes(x: Array, **args: Any) -> int:
    """Only a sum of float64 can leave the range in which it is taken."""
    return totals_bytes(x, **args) if x.dtype == np.float64 else wide_result(x, **args)


@kernel("reduce_sum", scratch=_sum_bytes)
def reduce_sum(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.dtype.kind != "f":
        return xp.sum(x, axis=axis, keepdims=keep_dims)
    return rounded(totals.total(xp, x, axis)).reshape(reduced_shape(x.shape, axis, keep_dims))


def _mean_bytes(x: Array, **args: Any) -> int:
    is_float = x.dtype.kind == "f"
    return _sum_bytes(x, **args) if is_float else a_copy_and_results(x, **args)


@kernel("reduce_mean", scratch=_mean_bytes)
def reduce_mean(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    total = (totals.total if x.dtype.kind == "f" else _total_of_integers)(xp, x, axis)
    mean = total / float(reduced_count(x.shape, axis))
    return rounded(mean).reshape(reduced_shape(x.shape, axis, keep_dims))


def _total_of_integers(xp: Namespace, x: Array, axis: Axes) -> Array:
    """As float64. A total that could wrap is taken in two halves, and only then rounded."""
    add_up, count = partial(xp.sum, axis=axis, keepdims=True), reduced_count(x.shape, axis)
    if not x.size or max(-x.min().item(), x.max().item()) * count < 2**63:
        return add_up(x).astype(xp.float64)
    if count > 2**31:  # Even a half's total could wrap.
        return add_up(x, dtype=xp.float64)
    high, low = add_up(x >> 32), add_up(x & 0xFFFFFFFF)
    return (high + (low >> 32)).astype(xp.float64) * 2.0**32 + (low & 0xFFFFFFFF)


@kernel("reduce_prod", scratch=totals_bytes)
def reduce_prod(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.dtype.kind != "f":
        return xp.prod(x, axis=axis, keepdims=keep_dims)
    return rounded(totals.product(xp, x, axis)).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("reduce_logsumexp", scratch=a_copy_and_results)
def reduce_logsumexp(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    top = reduce_max(xp, x, axis=axis, keep_dims=True)
    shift = xp.where(xp.isfinite(top), top, 0)
    terms = xp.asarray(x - shift)
    xp.exp(terms, out=terms)
    # The largest terms, each 1, are counted apart so that they do not swallow the small ones.
    is_top = x == top
    terms -= is_top
    ties = xp.sum(is_top, axis=axis, keepdims=True) - 1
    total = xp.log1p(xp.sum(terms, axis=axis, dtype=xp.float64, keepdims=True) + ties) + shift
    return total.reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("reduce_max")
def reduce_max(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.size:
        return xp.max(x, axis=axis, keepdims=keep_dims)
    return _of_nothing(
        xp, x, axis, keep_dims, -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    )


@kernel("reduce_min")
def reduce_min(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    if x.size:
        return xp.min(x, axis=axis, keepdims=keep_dims)
    return _of_nothing(
        xp, x, axis, keep_dims, math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max
    )


@kernel("argmax", scratch=a_copy_and_results)
def argmax(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return _first(xp, xp.argmax, x, axis).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("argmin", scratch=a_copy_and_results)
def argmin(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return _first(xp, xp.argmin, x, axis).reshape(reduced_shape(x.shape, axis, keep_dims))


@kernel("ismax", scratch=32)
def ismax(xp: Namespace, x: Array, *, axis: Axes) -> Array:
    return _is_first(xp, xp.argmax, x, axis)


@kernel("reduce_sum_bp", views=True, moves=True)
def reduce_sum_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    shape = () if grad_at_output.size == 1 else reduced_shape(orig_input.shape, axis)
    return xp.broadcast_to(grad_at_output.reshape(shape), orig_input.shape)


@kernel("reduce_mean_bp", views=True)
def reduce_mean_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    share = grad_at_output / float(reduced_count(orig_input.shape, axis))
    return reduce_sum_bp(xp, orig_input, share, axis=axis)


@kernel("reduce_max_bp", scratch=32)
def reduce_max_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    return _credited(xp, xp.argmax, orig_input, grad_at_output, axis)


@kernel("reduce_min_bp", scratch=32)
def reduce_min_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    return _credited(xp, xp.argmin, orig_input, grad_at_output, axis)


def _credited(
    xp: Namespace, find: Callable[..., Array], x: Array, gradient: Array, axis: Axes
) -> Array:
    kept = gradient.reshape(reduced_shape(x.shape, axis))
    return xp.where(_is_first(xp, find, x, axis), kept, 0)


def _is_first(xp: Namespace, find: Callable[..., Array], x: Array, axis: Axes) -> Array:
    if not x.size:
        return xp.zeros(x.shape, bool)
    places = xp.arange(reduced_count(x.shape, axis))
    places = places.reshape([n if k in axis else 1 for k, n in enumerate(x.shape)])
    return places == _first(xp, find, x, axis).reshape(reduced_shape(x.shape, axis))


def _of_nothing(xp: Namespace, x: Array, axis: Axes, keep_dims: bool, identity: float) -> Array:
    return xp.full(reduced_shape(x.shape, axis, keep_dims), identity, x.dtype)


def _first(xp: Namespace, find: Callable[..., Array], x: Array, axis: Axes) -> Array:
    """For each result, where its first extreme is. Of several NaNs, CuPy would name any."""
    rows = as_rows(xp, x, axis)
    places = find(rows, axis=1)
    if x.dtype.kind == "f" and (is_nan := xp.isnan(rows[xp.arange(len(rows)), places])).any():
        return xp.where(is_nan, xp.argmax(xp.isnan(rows), axis=1), places)
    return places


def as_rows(xp: Namespace, x: Array, axis: Axes) -> Array:
    """A row for each result. The axes must not be empty."""
    others = [k for k in range(x.ndim) if k not in axis]
    return xp.transpose(x, [*others, *axis]).reshape(-1, reduced_count(x.shape, axis))


def reduced_count(shape: tuple[int, ...], axis: Axes) -> int:
    return math.prod(shape[k] for k in axis)


def reduced_shape(shape: tuple[int, ...], axis: Axes, keep_dims: bool = True) -> tuple[int, ...]:
    return tuple([1 if k in axis else n for k, n in enumerate(shape) if keep_dims or k not in axis])
