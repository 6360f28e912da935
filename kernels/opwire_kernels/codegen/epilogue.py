"""The elementwise work that a kernel does on its result, before that leaves the cache."""

from functools import lru_cache
from typing import Any, NamedTuple

from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.codegen.tracer import Tracer


class Varies(NamedTuple):
    """How an operand is broadcast. The result's last axis is its columns, and the rest its rows."""

    by_row: bool
    by_column: bool


class Epilogue(NamedTuple):
    """Its program's first input is the kernel's own result. Each output has as many elements."""

    program: ScalarProgram
    operands: tuple[Varies, ...] = ()
    """The program's other inputs, which the kernel takes after its own."""
    constants: tuple[Any, ...] = ()

    def then(self, other: "Epilogue") -> "Epilogue":
        """This one, which has one output, and then the other on that output."""
        program, places = _joined(self.program, other.program)
        constants = tuple([(*self.constants, *other.constants)[k] for k in places])
        return Epilogue(program, self.operands + other.operands, constants)


@lru_cache(1024)
def _joined(first: ScalarProgram, second: ScalarProgram) -> tuple[ScalarProgram, tuple[int, ...]]:
    """The program, and the places of its constants among those of the two."""
    tracer, count = Tracer(), len(first.constants)
    inputs = [*map(tracer.input, first.inputs)]
    result = tracer.inline(first, inputs, range(count))[first.outputs[0]]
    inputs = [result, *map(tracer.input, second.inputs[1:])]
    values = tracer.inline(second, inputs, range(count, count + len(second.constants)))
    return tracer.finish([values[number] for number in second.outputs])
