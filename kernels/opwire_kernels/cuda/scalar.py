"""Launches scalar.cu: a number minus a tensor."""

import numpy as np

from opwire_kernels.cuda.launch import NUMBERS, ceil_div, one_thread_each, operand
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.rounding import is_plain_rsub
from opwire_kernels.table import Array, Namespace

_PACK_BYTES = 16

MODULE = Module("scalar.cu", {"rsub": [(t,) for t in NUMBERS]}, PACK_BYTES=_PACK_BYTES)


@kernel("rsub_scalar", takes=is_plain_rsub)
def rsub_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    values = operand(xp, x)
    if values.data.ptr % _PACK_BYTES:
        values = values.copy()
    out = xp.empty(x.shape, values.dtype)
    minuend = float(num) if x.dtype.kind == "f" else np.uint64(int(num) % 2**64)
    rsub = MODULE.function(xp, "rsub", values.dtype)
    rsub(*one_thread_each(ceil_div(x.nbytes, _PACK_BYTES)), (values, minuend, x.size, out))
    return out.view(x.dtype)
