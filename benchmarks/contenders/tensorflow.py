"""TensorFlow: every formula is tried eagerly, as a graph, and compiled by XLA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf
from tensorflow import Tensor

from benchmarks.contenders import Spellings

native = tf.constant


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
    def product(data: Tensor, ids: Tensor) -> Tensor:
        return tf.math.unsorted_segment_prod(data, ids, segments)

    return _modes("unsorted_segment_prod", product, data, ids)


def rsub_scalar(x: Tensor, num: float) -> Spellings:
    return _modes("num - x", lambda x: num - x, x)


def _modes(name: str, formula: Callable[..., Any], *tensors: Tensor) -> Spellings:
    # Tensors go in as arguments: captured ones could be folded into a constant result.
    traced = partial(tf.function, formula, autograph=False)
    modes = {"eager": formula, "tf.function": traced(), "XLA": traced(jit_compile=True)}
    return {f"{name}, {mode}": partial(run, *tensors) for mode, run in modes.items()}
