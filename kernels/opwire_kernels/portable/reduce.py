"""Reductions and their gradients. `axis` is in order, counted from the front, and complete."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

Axes = tuple[int, ...]


def _wide_result(x: Array, *, axis: Axes, **_: Any) -> int:
    return 16 * math.prod(_kept(x.shape, axis))


@kernel("reduce_sum", scratch=_wide_result)
def reduce_sum(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return xp.sum(
        x, axis=axis, dtype=xp.float64 if x.dtype.kind == "f" else None, keepdims=keep_dims
    )


@kernel("reduce_mean", scratch=_wide_result)
def reduce_mean(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return reduce_sum(xp, x, axis=axis, keep_dims=keep_dims) / float(_count(x.shape, axis))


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


@kernel("argmax", scratch=16)
def argmax(xp: Namespace, x: Array, *, axis: Axes, keep_dims: bool) -> Array:
    return _first(xp, xp.argmax, x, axis).reshape(_kept(x.shape, axis, keep_dims))


@kernel("reduce_sum_bp", views=True, moves=True)
def reduce_sum_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    return xp.broadcast_to(grad_at_output.reshape(_kept(orig_input.shape, axis)), orig_input.shape)


@kernel("reduce_mean_bp", views=True)
def reduce_mean_bp(xp: Namespace, orig_input: Array, grad_at_output: Array, *, axis: Axes) -> Array:
    share = grad_at_output / float(_count(orig_input.shape, axis))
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
    if not x.size:
        return xp.zeros(x.shape, x.dtype)
    places = xp.arange(_count(x.shape, axis))
    places = places.reshape([n if k in axis else 1 for k, n in enumerate(x.shape)])
    kept = _kept(x.shape, axis)
    return xp.where(places == _first(xp, find, x, axis).reshape(kept), gradient.reshape(kept), 0)


def _of_nothing(xp: Namespace, x: Array, axis: Axes, keep_dims: bool, identity: float) -> Array:
    return xp.full(_kept(x.shape, axis, keep_dims), identity, x.dtype)


def _first(xp: Namespace, find: Callable[..., Array], x: Array, axis: Axes) -> Array:
    """For each result, where its first extreme is. Of several NaNs, CuPy would name any."""
    others = [k for k in range(x.ndim) if k not in axis]
    rows = xp.transpose(x, [*others, *axis]).reshape(-1, _count(x.shape, axis))
    places = find(rows, axis=1)
    if x.dtype.kind == "f" and (is_nan := xp.isnan(rows)).any():
        return xp.where(is_nan.any(axis=1), xp.argmax(is_nan, axis=1), places)
    return places


def _count(shape: tuple[int, ...], axis: Axes) -> int:
    return math.prod(shape[k] for k in axis)


def _kept(shape: tuple[int, ...], axis: Axes, keep_dims: bool = True) -> tuple[int, ...]:
    return tuple([1 if k in axis else n for k, n in enumerate(shape) if keep_dims or k not in axis])
