"""The working memory that CuPy takes for a portable kernel, beyond what that kernel declares."""

import math
from collections.abc import Callable

from opwire_kernels.backend import Call
from opwire_kernels.cuda import TUNED
from opwire_kernels.cuda.grid import partial_results
from opwire_kernels.portable import PORTABLE


def _matmul(call: Call) -> int:
    """CuPy sums the elementwise product of two vectors. A batch may need a table of addresses."""
    (x, y, *_), (result,) = call.inputs, call.outputs
    if not (x.size and y.size):
        return 0
    batch_rank = max(len(x.shape), len(y.shape), 2) - 2
    pointers = 24 * math.prod(result.shape[:batch_rank]) * (batch_rank > 0)
    return int(max(x.dtype.itemsize, 8) * x.size * (result.size == 1) + pointers)


def _repeat(call: Call) -> int:
    """Unequal counts make two index vectors as long as the result's axis."""
    return int(16 * call.args["shape"][call.args["axis"]] * (len(call.args["repeats"]) > 1))


def _ctc_gradient(call: Call) -> int:
    """Its sum by class has a term for each state in each frame."""
    labels, logits = call.inputs[:2]
    batch, frames, _ = logits.shape
    return int(64 * frames * (2 * labels.size + batch) * call.args["with_gradient"])


def _per_element(size: int) -> Callable[[Call], int]:
    return lambda call: size * call.extent


_BY_OP: dict[str, Callable[[Call], int]] = {
    "matmul": _matmul,
    "repeat": _repeat,
    # A partition is a sort, with a key for each element's row and a second copy of both.
    **dict.fromkeys(["top_k", "nth_element"], _per_element(16)),
    # A GPU has no overflow flag, so it always takes the extended path, 2^14 elements at a time.
    "reduce_prod": lambda call: 8 * min(call.extent, 1 << 14),
    "ctc": _ctc_gradient,
    # Batched cuBLAS routines take pointers, pivots and a status for each matrix.
    "cofactors": _per_element(8),
}
_BY_KERNEL = {
    table[op_name].run: extra
    for op_name, extra in _BY_OP.items()
    for table in (PORTABLE, TUNED)
    if op_name in table
}


def extra_bytes(call: Call) -> int:
    extra = _BY_KERNEL.get(call.kernel.run)
    # Any kernel may reduce large rows in chunks, through library.py.
    partials = 32 * partial_results(call.extent) * (not call.kernel.moves)
    return partials + (extra(call) if extra else 0)
