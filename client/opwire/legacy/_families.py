# mypy: ignore-errors
# ruff: noqa
"""Bases for ops that work element by element."""

from opwire.core.spec import Spec, spec_of
from opwire.legacy._fields import Floats, Numbers
from opwire.legacy._adapter import Op
from opwire.ir.rules import broadcast


class Elementwise(Op):
    """Its inputs broadcast, and its result has their common dtype."""

    is_pointwise = True

    def infer(self) -> Spec:
        return spec_of(broadcast(**self.keyed_inputs), self.operand_dtype)


class Unary(Elementwise):
    x: Numbers

    example = {"tensors": [[-2, 0, 3]]}


class FloatUnary(Elementwise):
    x: Floats

    example = {"tensors": [[0.5, 1, 2]]}


class Pairwise(Elementwise):
    x: Numbers
    y: Numbers

    example = {"tensors": [[1, 2, 3], 2]}
