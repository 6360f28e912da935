"""Runs a scalar program on whole arrays, an instruction at a time, with nothing to compile."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.portable.scalar_ops import SCALAR_OPS
from opwire_kernels.table import Array, Kernel, Namespace


def interpreted(program: ScalarProgram) -> Kernel:
    """A portable kernel, which takes the inputs and then the keyword `constants`."""
    first, dtypes = len(program.inputs) + len(program.constants), program.dtypes
    last_reads = {arg: at for at, (_, args, _) in enumerate(program.body) for arg in args}
    steps: list[tuple[Callable[..., Array], tuple[int, ...], set[int]]] = []
    live = peak = 0
    for at, (name, args, dtype) in enumerate(program.body):
        op = SCALAR_OPS[name]
        dead = {arg for arg in args if arg >= first and last_reads[arg] == at}
        steps.append((partial(op.run, dtype=dtype) if name == "cast" else op.run, args, dead))
        peak = max(peak, live + dtype.itemsize + op.scratch)
        live += dtype.itemsize - sum(dtypes[arg].itemsize for arg in dead)

    def run(xp: Namespace, *inputs: Array, constants: tuple[Any, ...] = ()) -> Array:
        values = [*inputs, *map(xp.asarray, constants)]
        for function, args, dead in steps:
            values.append(xp.asarray(function(xp, *[values[arg] for arg in args])))
            for arg in dead:
                values[arg] = None
        return values[-1]

    is_one_call = len(steps) == 1 and not program.constants and args == tuple(range(first))
    return Kernel(
        run,
        scratch=peak - dtypes[-1].itemsize,
        cost=sum(SCALAR_OPS[instruction.op].cost for instruction in program.body),
        elementwise=True,
        ufunc=op.ufunc if is_one_call else None,
        moves=True,
        program=program,
    )
