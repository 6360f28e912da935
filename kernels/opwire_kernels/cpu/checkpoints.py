"""Cancellation checkpoints inside compiled loops, for long work that cannot be split up."""

from typing import Any

from numba import types
from numba.core import cgutils

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu.compiler import inlined, intrinsic
from opwire_kernels.cpu.simd import rarely

# A checkpoint takes the GIL, so they are some hundredths of a second apart.
PERIOD = 1 << 22


@inlined
def checkpoint_at(done: int, step: int) -> None:
    """A checkpoint every PERIOD elements, for a loop that does `step` elements in each round."""
    if rarely(done & (PERIOD - 1) < step) and done >= PERIOD:
        _checkpoint()


@intrinsic
def _checkpoint(_: Any) -> Any:
    """Call Python's `checkpoint`. What it raises leaves the compiled function."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        function = python.unserialize(python.serialize_object(checkpoint))
        result = python.call_function_objargs(function, [])
        python.decref(function)
        python.decref(result)
        python.gil_release(gil)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), emit
