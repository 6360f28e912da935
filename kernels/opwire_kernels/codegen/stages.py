"""Splits a program with several passes over its rows into programs with one pass each."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from opwire_kernels.codegen.chunks import Launcher
from opwire_kernels.codegen.program import Domain, ScalarProgram, Shape
from opwire_kernels.codegen.tracer import Tracer
from opwire_kernels.table import Array


class Staged:
    """A `Launch` with a program for each stage of reductions, and one for each shape of output.

    Only the reductions' results are kept between them. Anything else is computed again.
    """

    def __init__(
        self,
        program: ScalarProgram,
        constants: Sequence[Any],
        domain: Domain,
        launcher: Launcher,
        empty: Callable[[Shape, Any], Array],
    ) -> None:
        self._row = row = tuple(
            [1 if k in domain.reduced else n for k, n in enumerate(domain.shape)]
        )
        self._dtypes = {number: program.dtypes[number] for number in program.reductions}
        self._empty, shapes, stages = empty, dict(enumerate(domain.inputs)), program.stages
        rows = domain.size // domain.row_length
        self.scratch_bytes = rows * sum([dtype.itemsize for dtype in self._dtypes.values()])

        def part(
            wanted: list[int], shape: Shape, reduced: tuple[int, ...]
        ) -> tuple[Any, list[int]]:
            read = sorted(program.needed_for(wanted, known=shapes) & shapes.keys())
            outputs = (row if reduced else shape,) * len(wanted)
            own = Domain(shape, reduced, tuple([shapes[number] for number in read]), outputs)
            return launcher(*_between(program, constants, read, wanted), own), read

        self._reductions, self._outputs = [], []
        for stage in sorted({stages[number] for number in self._dtypes}):
            numbers = [number for number in self._dtypes if stages[number] == stage]
            self._reductions.append((*part(numbers, domain.shape, domain.reduced), numbers))
            shapes |= dict.fromkeys(numbers, row)
        for shape in dict.fromkeys(domain.outputs):
            places = [k for k, own in enumerate(domain.outputs) if own == shape]
            self._outputs.append((*part([program.outputs[k] for k in places], shape, ()), places))

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        values = dict(enumerate(inputs))
        values |= {number: self._empty(self._row, dtype) for number, dtype in self._dtypes.items()}
        for launch, read, numbers in self._reductions:
            launch([values[number] for number in read], [values[number] for number in numbers])
        for launch, read, places in self._outputs:
            launch([values[number] for number in read], [outputs[k] for k in places])


def _between(
    program: ScalarProgram, constants: Sequence[Any], given: Collection[int], wanted: list[int]
) -> tuple[ScalarProgram, tuple[Any, ...]]:
    """The part of a program that leads from some of its values to others."""
    tracer, dtypes = Tracer(), program.dtypes
    values = {number: tracer.input(dtypes[number]) for number in given}
    values |= enumerate(map(tracer.constant, constants, program.constants), len(program.inputs))
    needed = program.needed_for(wanted, known=values)
    for number, (op, args, dtype) in program.instructions.items():
        if number in needed and number not in values:
            values[number] = tracer.emit(op, tuple([values[arg] for arg in args]), dtype)
    return tracer.finish([values[number] for number in wanted])
