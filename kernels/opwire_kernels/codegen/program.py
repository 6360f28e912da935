"""The scalar program, which says what a generated kernel computes, and the domain it covers."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

REDUCTIONS = frozenset({"sum", "compensated_sum", "max", "min"})
"""Each combines its operand over the domain's reduced axes, in the operand's dtype.

`compensated_sum` is Kahan's, and may give NaN for an infinite sum. `max` and `min` propagate NaN.
"""


class Instruction(NamedTuple):
    """A reduction, or one of the scalar operations that `portable/scalar_ops.py` defines."""

    op: str
    args: tuple[int, ...]
    """The numbers of the values that it reads."""
    dtype: DType


class ScalarProgram(NamedTuple):
    """Values are numbered in order: the inputs, the constants, then each instruction's result.

    It holds neither sizes nor the constants' values, so one compiled kernel serves them all.
    """

    inputs: tuple[DType, ...]
    constants: tuple[DType, ...]
    body: tuple[Instruction, ...]
    results: tuple[int, ...] = ()
    """The numbers of the outputs. If there are none, the last instruction gives the only output."""

    @property
    def dtypes(self) -> tuple[DType, ...]:
        """Of every value, by its number."""
        return (*self.inputs, *self.constants, *[instruction.dtype for instruction in self.body])

    @property
    def instructions(self) -> dict[int, Instruction]:
        """By the numbers of their results."""
        return dict(enumerate(self.body, len(self.inputs) + len(self.constants)))

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.results or (len(self.inputs) + len(self.constants) + len(self.body) - 1,)

    @property
    def reductions(self) -> list[int]:
        return [number for number, (op, _, _) in self.instructions.items() if op in REDUCTIONS]

    @property
    def stages(self) -> list[int]:
        """For every value, how many reductions must run one after another before it is known."""
        stages = [0] * (len(self.inputs) + len(self.constants))
        for op, args, _ in self.body:
            stages.append(max([stages[arg] for arg in args]) + (op in REDUCTIONS))
        return stages

    def needed_for(self, wanted: Iterable[int], known: Iterable[int] = ()) -> set[int]:
        """The values that the wanted ones come from, without looking behind the known ones."""
        needed, known = set(wanted), set(known)
        for number, instruction in reversed(self.instructions.items()):
            if number in needed and number not in known:
                needed.update(instruction.args)
        return needed


class Domain(NamedTuple):
    """The positions at which a program is evaluated. A row is those that one reduction combines.

    Each operand's shape is given in the domain's rank, by adding or dropping axes of size 1. An
    output has either the whole shape, or one element for each row.
    """

    shape: Shape
    reduced: tuple[int, ...]
    inputs: tuple[Shape, ...]
    outputs: tuple[Shape, ...]

    @classmethod
    def of_broadcast(cls, inputs: Sequence[Shape], shape: Shape) -> Self:
        """For an elementwise program with one output."""
        aligned = [(1,) * (len(shape) - len(own)) + own for own in inputs]
        return cls(shape, (), tuple(aligned), (shape,))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_length(self) -> int:
        return math.prod([self.shape[axis] for axis in self.reduced])

    def varies_in_rows(self, operand: Shape) -> bool:
        return any(operand[axis] > 1 for axis in self.reduced)
