"""Builds scalar programs from Python's operators."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.codegen.program import DType, Instruction, ScalarProgram

BOOL = np.dtype(bool)
Operand: TypeAlias = "Scalar | float"

_COMPARISONS = ("equal", "not_equal", "less", "less_equal")


class Scalar:
    """A value of the program that is being built. A number beside it takes its dtype."""

    __slots__ = ("args", "dtype", "op", "tracer", "value")
    __hash__ = object.__hash__

    def __init__(
        self, tracer: "Tracer", op: str, args: tuple["Scalar", ...], dtype: DType, value: Any = None
    ) -> None:
        self.tracer, self.op, self.args, self.dtype = tracer, op, args, dtype
        self.value = value
        """Its number, if it is a constant."""

    def like(self, x: Operand) -> "Scalar":
        return x if isinstance(x, Scalar) else self.tracer.constant(self.dtype.type(x), self.dtype)

    def apply(self, op: str, *others: Operand) -> "Scalar":
        """A scalar operation or a reduction, by its name."""
        dtype = BOOL if op in _COMPARISONS else self.dtype
        return self.tracer.emit(op, (self, *map(self.like, others)), dtype)

    def astype(self, dtype: Any) -> "Scalar":
        return self if self.dtype == dtype else self.tracer.emit("cast", (self,), np.dtype(dtype))

    def __add__(self, other: Operand) -> "Scalar":
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> "Scalar":
        return self.apply("subtract", other)

    def __mul__(self, other: Operand) -> "Scalar":
        return self.apply("multiply", other)

    def __truediv__(self, other: Operand) -> "Scalar":
        return self.apply("divide", other)

    def __rtruediv__(self, other: float) -> "Scalar":
        return self.like(other) / self

    def __abs__(self) -> "Scalar":
        return self.apply("abs")

    def __and__(self, other: "Scalar") -> "Scalar":
        return self.apply("and", other)

    def __or__(self, other: "Scalar") -> "Scalar":
        return self.apply("or", other)

    def __eq__(self, other: Operand) -> "Scalar":  # type: ignore[override]
        return self.apply("equal", other)

    def __ne__(self, other: Operand) -> "Scalar":  # type: ignore[override]
        return self.apply("not_equal", other)

    def __lt__(self, other: Operand) -> "Scalar":
        return self.apply("less", other)

    def __gt__(self, other: Operand) -> "Scalar":
        return self.like(other) < self


def where(condition: Scalar, x: Operand, y: Operand) -> Scalar:
    typed = x if isinstance(x, Scalar) else y
    assert isinstance(typed, Scalar)
    return typed.tracer.emit("select", (condition, typed.like(x), typed.like(y)), typed.dtype)


class Tracer:
    """Records instructions, each only once.

    Equal constants stay apart, so that the program does not depend on their values.
    """

    def __init__(self) -> None:
        self._inputs: list[Scalar] = []
        self._constants: list[Scalar] = []
        self._body: dict[tuple[Any, ...], Scalar] = {}

    def input(self, dtype: DType) -> Scalar:
        self._inputs.append(Scalar(self, "input", (), dtype))
        return self._inputs[-1]

    def constant(self, value: Any, dtype: DType) -> Scalar:
        """`value` is a NumPy scalar of the dtype, or a size, which the launch converts."""
        self._constants.append(Scalar(self, "constant", (), dtype, value))
        return self._constants[-1]

    def emit(self, op: str, args: tuple[Scalar, ...], dtype: DType) -> Scalar:
        key = op, dtype, *map(id, args)
        if key not in self._body:
            self._body[key] = Scalar(self, op, args, dtype)
        return self._body[key]

    def inline(
        self, program: ScalarProgram, inputs: Iterable[Scalar], constants: Iterable[Any]
    ) -> list[Scalar]:
        """Every value of another program, by its number, when it is given these operands."""
        values = [*inputs, *map(self.constant, constants, program.constants)]
        for op, args, dtype in program.body:
            values.append(self.emit(op, tuple([values[arg] for arg in args]), dtype))
        return values

    def finish(self, outputs: Sequence[Scalar]) -> tuple[ScalarProgram, tuple[Any, ...]]:
        """The program and its constants' values. Of what is not needed, only inputs are kept."""
        needed = set(map(id, outputs))
        for value in reversed(self._body.values()):
            if id(value) in needed:
                needed.update(map(id, value.args))
        constants = [value for value in self._constants if id(value) in needed]
        body = [value for value in self._body.values() if id(value) in needed]
        numbers = {id(value): k for k, value in enumerate([*self._inputs, *constants, *body])}
        program = ScalarProgram(
            tuple([value.dtype for value in self._inputs]),
            tuple([value.dtype for value in constants]),
            tuple(
                [Instruction(v.op, tuple([numbers[id(x)] for x in v.args]), v.dtype) for v in body]
            ),
            tuple([numbers[id(output)] for output in outputs]),
        )
        # Values refer to their tracer, and the cycle would be left to the garbage collector.
        self._inputs, self._constants, self._body = [], [], {}
        return program, tuple([value.value for value in constants])
