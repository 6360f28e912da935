"""JAX, jitted, with float64 enabled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from benchmarks.contenders import POWERS, Spellings, scatter_operation
from benchmarks.formulas import Library, Results
from benchmarks.timing import Call

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
native = jnp.array

_MODES = "drop", "promise_in_bounds"
_METHODS = {"sub": "subtract", "mul": "multiply", "div": "divide", "upd": "set"}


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
    return segment(data, ids, "prod", segments, is_sorted=False)


def segment(data: Array, ids: Array, reduction: str, segments: int, is_sorted: bool) -> Spellings:
    name = f"segment_{'sum' if reduction in POWERS else reduction}"

    def reduce(mode: str, data: Array, ids: Array) -> Array:
        def total(rows: Array) -> Array:
            return getattr(jax.ops, name)(rows, ids, segments, is_sorted, mode=mode)

        if reduction not in POWERS:
            return total(data)
        sizes = jnp.maximum(total(jnp.ones(len(ids), data.dtype)), 1)
        return total(data) / (sizes ** POWERS[reduction])[:, None]

    return {f"{name}, {mode}": _jitted(partial(reduce, mode), data, ids) for mode in _MODES}


def scatter(ref: Array, ids: Array, updates: Array, name: str) -> Spellings:
    operation = scatter_operation(name)
    method = _METHODS.get(operation, operation)

    def apply(mode: str, ref: Array, ids: Array, updates: Array) -> Array:
        start = jnp.zeros_like(ref) if name == "scatter_nd" else ref
        return getattr(start.at[ids.ravel()], method)(updates, mode=mode)

    return {
        f"at[].{method}, {mode}": _jitted(partial(apply, mode), ref, ids, updates)
        for mode in _MODES
    }


def scan(x: Array, name: str, axis: int) -> Spellings:
    combine = jnp.add if name == "cumsum" else jnp.multiply
    return {
        f"lax.{name}": _jitted(partial(getattr(lax, name), axis=axis), x),
        "associative_scan": _jitted(partial(lax.associative_scan, combine, axis=axis), x),
    }


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"num - x": _jitted(lambda x: num - x, x)}


def _jitted(formula: Callable[..., Any], *tensors: Array) -> Call:
    # Tensors go in as arguments: captured ones could be folded into a constant result.
    compiled = jax.jit(formula)
    return lambda: jax.block_until_ready(compiled(*tensors))


def formula(*tensors: Array, function: Callable[..., Results]) -> Spellings:
    reductions = [
        partial(reduce, axis=-1, keepdims=True) for reduce in (jnp.sum, jnp.mean, jnp.max)
    ]
    library = Library(jnp.exp, jnp.log, jnp.tanh, lax.erf, jnp.sqrt, *reductions)
    return {"jax.jit": _jitted(partial(function, library), *tensors)}
