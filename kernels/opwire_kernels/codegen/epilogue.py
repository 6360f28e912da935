"""The elementwise work that a kernel does on its result, before that leaves the cache."""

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
        tracer = Tracer()
        inputs = [*map(tracer.input, self.program.inputs)]
        result = tracer.inline(self.program, inputs, self.constants)[self.program.outputs[0]]
        inputs = [result, *map(tracer.input, other.program.inputs[1:])]
        values = tracer.inline(other.program, inputs, other.constants)
        program, constants = tracer.finish([values[number] for number in other.program.outputs])
        return Epilogue(program, self.operands + other.operands, constants)
