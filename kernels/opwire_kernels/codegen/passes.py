"""Divides a program among passes over a row. What needs a reduction waits for a later one."""

from collections.abc import Sequence
from typing import NamedTuple

from opwire_kernels.codegen.program import REDUCTIONS, ScalarProgram


class Pass(NamedTuple):
    """Values, by their numbers. Those that change within a row are inner, and the others outer."""

    before: list[int]
    """The outer instructions to run first."""
    loaded: list[int]
    """The inner inputs, and the saved values, that it reads."""
    computed: list[int]
    reductions: list[int]
    stored: list[int]
    """Positions among the outputs. Only the last pass has any, so they may overwrite an input."""


class Schedule(NamedTuple):
    passes: list[Pass]
    after: list[int]
    """The outer instructions that are left."""
    saved: list[int]
    """The inner values that one pass keeps in a buffer for later ones."""


def schedule(program: ScalarProgram, is_inner: Sequence[bool], saves: bool = True) -> Schedule:
    """`is_inner` has an entry for each input, and then for each output.

    Unless it `saves` values, each pass computes all that it needs from the inputs.
    """
    instructions, stages, inputs = program.instructions, program.stages, len(program.inputs)
    inner = {number for number in range(inputs) if is_inner[number]}
    for number, (op, args, _) in instructions.items():
        if op not in REDUCTIONS and not inner.isdisjoint(args):
            inner.add(number)
    outer = set(range(len(stages))) - inner
    waiting = [n for n, (op, _, _) in instructions.items() if n in outer and op not in REDUCTIONS]

    stored = [k for k in range(len(program.outputs)) if is_inner[inputs + k]]
    ends = [stages[n] for n in program.reductions] + [
        stages[program.outputs[k]] + 1 for k in stored
    ]
    passes, known, saved = [], set(range(inputs)), set()
    for stage in range(count := max(ends, default=0)):
        reductions = [number for number in program.reductions if stages[number] == stage + 1]
        stores = stored if stage == count - 1 else []
        wanted = [instructions[n].args[0] for n in reductions] + [
            program.outputs[k] for k in stores
        ]
        needed = sorted(program.needed_for(wanted, known | outer) & inner)
        loaded, computed = [n for n in needed if n in known], [n for n in needed if n not in known]
        before = [number for number in waiting if stages[number] == stage]
        passes.append(Pass(before, loaded, computed, reductions, stores))
        saved.update([number for number in loaded if number >= inputs])
        # Widening a value again is quicker than saving twice the bytes.
        known.update([number for number in computed if saves and not _widens(program, number)])
    return Schedule(
        passes, [number for number in waiting if stages[number] >= count], sorted(saved)
    )


def _widens(program: ScalarProgram, number: int) -> bool:
    op, args, dtype = program.instructions[number]
    return op == "cast" and dtype.itemsize > program.dtypes[args[0]].itemsize
