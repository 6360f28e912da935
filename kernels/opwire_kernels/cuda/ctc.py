"""Launches ctc.cu, so that the CTC loss takes no launch for each frame."""

from typing import Any

from opwire_kernels.cuda.launch import THREADS
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.segment import run_fold
from opwire_kernels.cuda.table import kernel
from opwire_kernels.folding import WithFolder
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.ctc import loss_by
from opwire_kernels.table import Array, Namespace

MODULE = Module("ctc.cu", {"forward_pass": [("float64",)]})


def _forward_pass(xp: Namespace, emitted: Array, classes: Array, first: Array) -> Array:
    (frames, batch, states), arrivals = emitted.shape, xp.empty(emitted.shape, emitted.dtype)
    args = *map(xp.ascontiguousarray, (emitted, classes, first)), frames, states, arrivals
    MODULE.function(xp, "forward_pass", emitted.dtype)((batch,), (min(states, THREADS),), args)
    return arrivals


@kernel("ctc", scratch=PORTABLE["ctc"].scratch, cost=64)
def ctc(xp: Namespace, *inputs: Array, **args: Any) -> tuple[Array, ...]:
    return loss_by(_forward_pass, WithFolder(xp, run_fold), *inputs, **args)
