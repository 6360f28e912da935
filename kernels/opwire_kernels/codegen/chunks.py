"""Splits a program with long rows in two, so that many threads can share one row.

The first program reduces each chunk of a row, and the second combines the partial results. Where
the rows are cut depends only on the shapes, and so does the rounding.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from opwire_kernels.codegen.program import Domain, ScalarProgram, Shape
from opwire_kernels.codegen.tracer import Tracer
from opwire_kernels.table import Array

Launch: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], Any]
"""Given a program's inputs and then its outputs, fills the outputs. Any of them may be a view.

It gives the floating-point flags that were raised, or None on a device that has none.
"""
Launcher: TypeAlias = Callable[[ScalarProgram, Sequence[Any], Domain], Launch]


def is_one_pass(program: ScalarProgram, domain: Domain) -> bool:
    """Whether it has reductions, and only the results for whole rows depend on them."""
    stages, outputs = program.stages, zip(program.outputs, domain.outputs, strict=True)
    late = [number for number, own in outputs if stages[number] and domain.varies_in_rows(own)]
    return max([stages[number] for number in program.reductions], default=0) == 1 and not late


class Chunked:
    """A `Launch` for a program that `is_one_pass`, in chunks of at most `length` terms."""

    def __init__(
        self,
        program: ScalarProgram,
        constants: Sequence[Any],
        domain: Domain,
        length: int,
        launcher: Launcher,
        empty: Callable[[Shape, Any], Array],
    ) -> None:
        self._domain, self._empty = domain, empty
        # A chunk spans the innermost reduced axes, and part of one more.
        whole = [*domain.reduced]
        while math.prod([domain.shape[axis] for axis in whole[1:]]) > length:
            del whole[0]
        self._axis = axis = whole[0]
        self._step = length // math.prod([domain.shape[axis] for axis in whole[1:]])
        count, rest = divmod(domain.shape[axis], self._step)
        self._partial_shape = tuple(
            [
                count + (rest > 0) if k == axis else 1 if k in whole else n
                for k, n in enumerate(domain.shape)
            ]
        )
        self._partial_dtypes = [program.dtypes[number] for number in program.reductions]
        self.scratch_bytes = math.prod(self._partial_shape) * sum(
            [d.itemsize for d in self._partial_dtypes]
        )

        self._row_inputs = [k for k, x in enumerate(domain.inputs) if not domain.varies_in_rows(x)]
        self._full_outputs = [k for k, y in enumerate(domain.outputs) if domain.varies_in_rows(y)]
        self._row_outputs = [k for k in range(len(domain.outputs)) if k not in self._full_outputs]
        partials = (self._partial_shape,) * len(self._partial_dtypes)

        first = self._first_program(program, constants)
        reduced = tuple([k + 1 for k in whole])
        self._parts = []
        for start, chunks, terms in [(0, count, self._step), (count, 1, rest)]:
            if chunks and terms:
                shapes = [self._split(own, chunks, terms) for own in (domain.shape, *domain.inputs)]
                outputs = [shapes[0]] * len(self._full_outputs)
                outputs += [(*own[:axis], chunks, 1, *own[axis + 1 :]) for own in partials]
                part = Domain(shapes[0], reduced, tuple(shapes[1:]), tuple(outputs))
                self._parts.append((start, chunks, terms, launcher(*first, part)))

        inputs = (*[domain.inputs[k] for k in self._row_inputs], *partials)
        outputs = [domain.outputs[k] for k in self._row_outputs]
        last = Domain(self._partial_shape, domain.reduced, inputs, tuple(outputs))
        self._finish = launcher(*self._second_program(program, constants), last)

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        domain, flags = self._domain, 0
        inputs = [x.reshape(own) for x, own in zip(inputs, domain.inputs, strict=True)]
        full = [outputs[k].reshape(domain.shape) for k in self._full_outputs]
        partials = [self._empty(self._partial_shape, dtype) for dtype in self._partial_dtypes]
        for start, chunks, terms, launch in self._parts:
            raised = launch(
                [self._part(x, start * self._step, chunks, terms) for x in inputs],
                [self._part(y, start * self._step, chunks, terms) for y in full]
                + [self._part(y, start, chunks, 1) for y in partials],
            )
            flags |= raised or 0
        raised = self._finish(
            [inputs[k] for k in self._row_inputs] + partials,
            [outputs[k] for k in self._row_outputs],
        )
        return flags | (raised or 0)

    def _split(self, shape: Shape, chunks: int, terms: int) -> Shape:
        axis = self._axis
        return (
            *shape[:axis],
            *((chunks, terms) if shape[axis] > 1 else (1, 1)),
            *shape[axis + 1 :],
        )

    def _part(self, x: Array, start: int, chunks: int, terms: int) -> Array:
        """A view of some chunks. Splitting one axis in two never copies."""
        shape = self._split(x.shape, chunks, terms)
        if x.shape[self._axis] > 1:
            x = x[(*[slice(None)] * self._axis, slice(start, start + chunks * terms))]
        return x.reshape(shape)

    def _first_program(
        self, program: ScalarProgram, constants: Sequence[Any]
    ) -> tuple[ScalarProgram, tuple[Any, ...]]:
        tracer = Tracer()
        values = tracer.inline(program, [*map(tracer.input, program.inputs)], constants)
        numbers = [program.outputs[k] for k in self._full_outputs] + program.reductions
        return tracer.finish([values[number] for number in numbers])

    def _second_program(
        self, program: ScalarProgram, constants: Sequence[Any]
    ) -> tuple[ScalarProgram, tuple[Any, ...]]:
        tracer, outputs = Tracer(), [program.outputs[k] for k in self._row_outputs]
        values = {k: tracer.input(program.inputs[k]) for k in self._row_inputs}
        for number in program.reductions:
            op, _, dtype = program.instructions[number]
            values[number] = tracer.input(dtype).apply(op)
        values |= enumerate(map(tracer.constant, constants, program.constants), len(program.inputs))
        needed = program.needed_for(outputs, known=values)
        for number, (op, args, dtype) in program.instructions.items():
            if number in needed and number not in values:
                values[number] = tracer.emit(op, tuple([values[arg] for arg in args]), dtype)
        return tracer.finish([values[number] for number in outputs])
