"""TensorFlow: every formula is tried eagerly, as a graph, and compiled by XLA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf
from tensorflow import Tensor

from benchmarks.contenders import Spellings, scatter_operation

native = tf.constant

_BY_SEGMENTS = {
    "add": ("sum", tf.add),
    "sub": ("sum", tf.subtract),
    "mul": ("prod", tf.multiply),
    "div": ("prod", tf.divide),
    "max": ("max", tf.maximum),
    "min": ("min", tf.minimum),
}


def betainc(a: Tensor, b: Tensor, x: Tensor) -> Spellings:
    return _modes("betainc", tf.math.betainc, a, b, x)


def pow_bp(x: Tensor, y: Tensor, g: Tensor) -> Spellings:
    def power(x: Tensor, y: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
        scaled = g * x**y
        return scaled * y / x, scaled * tf.math.log(x)

    def exp_log(x: Tensor, y: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
        log = tf.math.log(x)
        scaled = g * tf.exp(y * log)
        return scaled * y / x, scaled * log

    return _modes("one power", power, x, y, g) | _modes("exp and log", exp_log, x, y, g)


def cumsum_bp(g: Tensor, axis: int) -> Spellings:
    return _modes("reverse cumsum", lambda g: tf.cumsum(g, axis, reverse=True), g)


def segment_prod(data: Tensor, ids: Tensor, segments: int) -> Spellings:
    return segment(data, ids, "prod", segments, is_sorted=False)


def segment(data: Tensor, ids: Tensor, reduction: str, segments: int, is_sorted: bool) -> Spellings:
    name = f"segment_{reduction}"
    unsorted = partial(getattr(tf.math, f"unsorted_{name}"), num_segments=segments)
    spellings = _modes(f"unsorted_{name}", unsorted, data, ids)
    if is_sorted:  # XLA cannot compile a shape that depends on the ids.
        spellings |= _modes(name, getattr(tf.math, name), data, ids, xla=False)
    return spellings


def scatter(ref: Tensor, ids: Tensor, updates: Tensor, name: str) -> Spellings:
    operation = scatter_operation(name)
    if name == "scatter_nd":
        return _modes(name, partial(tf.scatter_nd, shape=ref.shape), ids, updates)

    def by_segments(ref: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
        reduction, combine = _BY_SEGMENTS[operation]
        reduce = getattr(tf.math, f"unsorted_segment_{reduction}")
        return combine(ref, reduce(updates, tf.reshape(ids, [-1]), ref.shape[0]))

    spellings = {}
    if operation in _BY_SEGMENTS:
        spellings |= _modes("by segments", by_segments, ref, ids, updates)
    if operation not in ("mul", "div"):
        direct = f"tensor_scatter_nd_{'update' if operation == 'upd' else operation}"
        spellings |= _modes(direct, getattr(tf, direct), ref, tf.reshape(ids, [-1, 1]), updates)
    return spellings


def scan(x: Tensor, name: str, axis: int) -> Spellings:
    return _modes(name, partial(getattr(tf.math, name), axis=axis), x)


def rsub_scalar(x: Tensor, num: float) -> Spellings:
    return _modes("num - x", lambda x: num - x, x)


def _modes(name: str, formula: Callable[..., Any], *tensors: Tensor, xla: bool = True) -> Spellings:
    # Tensors go in as arguments: captured ones could be folded into a constant result.
    traced = partial(tf.function, formula, autograph=False)
    modes = {"eager": formula, "tf.function": traced()}
    if xla:
        modes["XLA"] = traced(jit_compile=True)
    return {f"{name}, {mode}": partial(run, *tensors) for mode, run in modes.items()}
