"""JAX, jitted, with float64 enabled."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from benchmarks.contenders import Spellings
from benchmarks.timing import Call

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
native = jnp.array


def betainc(a: Array, b: Array, x: Array) -> Spellings:
    return {"lax.betainc": _jitted(lax.betainc, a, b, x)}


def pow_bp(x: Array, y: Array, g: Array) -> Spellings:
    def power(x: Array, y: Array, g: Array) -> tuple[Array, Array]:
        scaled = g * x**y
        return scaled * y / x, scaled * jnp.log(x)

    def exp_log(x: Array, y: Array, g: Array) -> tuple[Array, Array]:
        log = jnp.log(x)
        scaled = g * jnp.exp(y * log)
        return scaled * y / x, scaled * log

    return {
        "vjp": _jitted(lambda x, y, g: jax.vjp(lax.pow, x, y)[1](g), x, y, g),
        "one power": _jitted(power, x, y, g),
        "exp and log": _jitted(exp_log, x, y, g),
    }


def cumsum_bp(g: Array, axis: int) -> Spellings:
    def associative(g: Array) -> Array:
        return lax.associative_scan(jnp.add, g, reverse=True, axis=axis)

    return {
        "reverse lax.cumsum": _jitted(lambda g: lax.cumsum(g, axis, reverse=True), g),
        "flip, cumsum, flip": _jitted(lambda g: jnp.flip(jnp.flip(g, axis).cumsum(axis), axis), g),
        "associative_scan": _jitted(associative, g),
    }


def segment_prod(data: Array, ids: Array, segments: int) -> Spellings:
    def product(mode: str) -> Call:
        return _jitted(lambda *both: jax.ops.segment_prod(*both, segments, mode=mode), data, ids)

    return {f"segment_prod, {mode}": product(mode) for mode in ("drop", "promise_in_bounds")}


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"num - x": _jitted(lambda x: num - x, x)}


def _jitted(formula: Callable[..., Any], *tensors: Array) -> Call:
    # Tensors go in as arguments: captured ones could be folded into a constant result.
    compiled = jax.jit(formula)
    return lambda: jax.block_until_ready(compiled(*tensors))
