"""JAX, jitted. It has a stream of its own, so its times include waking the host once."""

import os
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from benchmarks.contenders import Spellings
from benchmarks.contenders import jax as on_any_device
from benchmarks.timing import Call

# JAX reads both when it first opens a device. It would otherwise take most of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_platforms", None)
if jax.default_backend() != "gpu":
    raise RuntimeError("this build of JAX cannot use the GPU")

native = jnp.from_dlpack
betainc = on_any_device.betainc
cumsum_bp = on_any_device.cumsum_bp
segment_prod = on_any_device.segment_prod
rsub_scalar = on_any_device.rsub_scalar


def pow_bp(x: Array, y: Array, g: Array) -> Spellings:
    def spelt(power: Callable[[Array, Array], Array]) -> Call:
        gradients = jax.jit(lambda x, y, g: jax.vjp(power, x, y)[1](g))
        return lambda: jax.block_until_ready(gradients(x, y, g))

    return {"vjp": spelt(jnp.power), "vjp of exp": spelt(lambda x, y: jnp.exp(y * jnp.log(x)))}
