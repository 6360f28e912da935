"""The scalar program: what an elementwise kernel computes for one element."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]


class Instruction(NamedTuple):
    """One scalar operation. `portable/scalar_ops.py` has their names, and defines each."""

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
    """The last instruction gives the output."""

    @property
    def dtypes(self) -> tuple[DType, ...]:
        """Of every value, by its number."""
        return (*self.inputs, *self.constants, *[instruction.dtype for instruction in self.body])
