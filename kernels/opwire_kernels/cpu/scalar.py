"""rsub_scalar, computed in 64 bits and rounded once. It starts sooner than a generated loop."""

from typing import Any

import numpy as np

from opwire_kernels.cpu.compiler import compiled
from opwire_kernels.cpu.simd import AHEAD, fence, load, prefetch, stream, vectors
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.threads import spread
from opwire_kernels.cpu.views import readable, wrapping
from opwire_kernels.pool import empty
from opwire_kernels.rounding import is_plain_rsub
from opwire_kernels.table import Array, Namespace

_WORTH_FROM = 100  # Below this NumPy is faster, and gives the same bits.


def _takes(x: Array, *, num: int | float) -> bool:
    return bool(x.size >= _WORTH_FROM and is_plain_rsub(x, num=num))


@kernel("rsub_scalar", elementwise=True, takes=_takes)
def rsub_scalar(xp: Namespace, x: Array, *, num: int | float) -> Array:
    out = empty(x.shape, x.dtype)
    minuend = float(num) if x.dtype.kind == "f" else np.uint64(int(num) % 2**64)
    spread(_subtract_from, x.size, 1, minuend, wrapping(readable(x)), wrapping(out.ravel()))
    return out


@compiled
def _subtract_from(start: int, stop: int, minuend: Any, x: Array, out: Array) -> None:
    for at in vectors(start, stop):
        prefetch(x, at + AHEAD)
        stream(out, at, len(x) - at, minuend - load(x, at, len(x) - at))
    fence()
