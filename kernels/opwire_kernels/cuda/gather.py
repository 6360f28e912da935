"""Launches gather.cu, which checks its indices as it reads them."""

import math

from opwire_kernels.cuda import checks
from opwire_kernels.cuda.launch import one_thread_each
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array, Namespace

_INDICES = ("int32", "int64")
_GENERAL = PORTABLE["gather"]

MODULE = Module("gather.cu", {"gather": [(f"u{n}", t) for n in (1, 2, 4, 8) for t in _INDICES]})


@kernel("gather", moves=True, scratch=_GENERAL.scratch)
def gather(
    xp: Namespace, x: Array, indices: Array, *, shape: tuple[int, ...], axis: int | None
) -> Array:
    flag = checks.current()
    if flag is None or axis is None or indices.dtype.name not in _INDICES:
        return _GENERAL.run(xp, x, indices, shape=shape, axis=axis)
    x, indices, out = (
        xp.ascontiguousarray(x),
        xp.ascontiguousarray(indices),
        xp.empty(shape, x.dtype),
    )
    slice_bytes = math.prod(x.shape[axis:][1:]) * x.itemsize
    unit = math.gcd(8, slice_bytes, x.data.ptr)  # Each thread moves so many bytes.
    source, target = (v.reshape(-1).view(f"u{unit}") for v in (x, out))
    sizes = x.shape[axis], indices.size, slice_bytes // unit, target.size
    run = MODULE.function(xp, "gather", target.dtype, indices.dtype)
    run(*one_thread_each(target.size), (source, indices, *sizes, target, flag.argument()))
    return out
