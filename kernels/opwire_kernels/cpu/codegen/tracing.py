"""Runs a formula that is written for NumPy's arrays as one generated loop."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opwire_kernels.codegen.program import Domain, Instruction, ScalarProgram
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.launch import Loops
from opwire_kernels.cpu.flags import INVALID, OUT_OF_RANGE
from opwire_kernels.extended import if_in_range
from opwire_kernels.table import Array

# The CPU cannot prefetch many more arrays at once, and a long loop is slow to compile.
MAX_INPUTS, _MAX_STEPS = 32, 64
_SMALL = 1 << 15


class _Tracer(NDArrayOperatorsMixin):
    """The result of one step. Arithmetic on it records another step, and computes nothing."""

    number: int

    def __init__(self, steps: list[Any], inputs: list[Array], op: str, *operands: Any) -> None:
        args = []
        for x in operands:  # Inputs are numbered from -1 down, until their count is known.
            if not isinstance(x, _Tracer):
                inputs.append(x)
            args.append(x.number if isinstance(x, _Tracer) else -len(inputs))
        self.steps, self.inputs, self.number = steps, inputs, len(steps)
        steps.append((op, args))

    def __array_ufunc__(self, ufunc: Any, method: Any, *operands: Any, **_: Any) -> Any:
        return _Tracer(self.steps, self.inputs, ufunc.__name__, *operands)


def try_formula(formula: Callable[..., Array], out: Array, arrays: Sequence[Array]) -> bool:
    """Fill `out`. False if no loop suits, or if a step overflows, underflows or is invalid.

    NumPy computes the steps that involve only small arrays, so that the loop need not repeat them.
    """
    if not target.IS_SUPPORTED or len(arrays) > MAX_INPUTS:
        return False
    # Small arrays of different shapes can broadcast to a large one.
    shapes = {x.shape for x in arrays if x.size <= _SMALL}
    small = _SMALL if math.prod(map(math.prod, shapes)) <= min(_SMALL, out.size - 1) else 0
    steps: list[Any] = []
    inputs: list[Array] = []
    traced = [x if x.size <= small else _Tracer(steps, inputs, "cast", x) for x in arrays]
    if if_in_range(lambda _: formula(*traced), out) is None or len(steps) > _MAX_STEPS:
        return False
    count, dtype = len(inputs), out.dtype
    body = [Instruction(op, tuple([count + k for k in args]), dtype) for op, args in steps]
    program = ScalarProgram((dtype,) * count, (), tuple(body))
    operands = [np.asarray(x, dtype) for x in reversed(inputs)]
    domain = Domain.of_broadcast([x.shape for x in operands], out.shape)
    return not Loops(program, (), domain, may_stream=True)(operands, [out]) & (
        OUT_OF_RANGE | INVALID
    )
