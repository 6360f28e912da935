# mypy: ignore-errors
# ruff: noqa
"""Where a mask is true, and choosing elements or rows by one."""

from typing import Annotated

import numpy as np

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Shape, Spec, Tensor, spec_of
from opwire.legacy._fields import ABSENT, Condition, Maybe, Role
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import agree, broadcast, check_ndim, check_broadcasts
from opwire.autodiff.masked import MaskedGradient
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.stretch import ones_like


class Masking(Op):
    condition: Condition
    x: Annotated[Maybe, Role.VALUES] = ABSENT
    y: Annotated[Maybe, Role.VALUES] = ABSENT

    example = {"tensors": [[[True, False], [False, True]]]}

    def infer(self) -> list[Spec]:
        if self.x is not None and self.y is not None:
            return [spec_of(self.chosen(self.x, self.y), self.operand_dtype)]
        if len(self.inputs) > 1:
            raise InvalidArgumentError("x and y: expected both or neither, got one")
        return self.places(None)

    def largest(self) -> list[Spec] | None:
        return self.places(self.condition.size) if self.x is None else None

    def places(self, count: int | None) -> list[Spec]:
        """The outputs without x and y, if so many elements are true."""
        raise NotImplementedError

    def chosen(self, x: Tensor, y: Tensor) -> Shape:
        raise NotImplementedError

    def check_picks_rows(self, shape: Shape) -> None:
        mask = self.condition
        if mask.ndim and not agree((None if None in mask.shape else mask.size,), shape[:1]):
            raise InvalidArgumentError(
                f"condition: expected the shape {list(shape)} or an element for each of its rows, "
                f"got {list(mask.shape)}"
            )


class Where(Masking, name="Where"):
    """A row of coordinates for each true element. With x and y: x where true, and y elsewhere.

    The condition does not broadcast, as that of select does. It is a scalar, or has the result's
    shape, or has one element for each of the result's rows.
    """

    is_pointwise = True
    tensorflow_names = ("Where", "Select")
    differs = "With nothing true the shape is [0, rank], where ND4J's empty result has no axes."

    def places(self, count: int | None) -> list[Spec]:
        return [spec_of((count, self.condition.ndim), INT64)]

    def chosen(self, x: Tensor, y: Tensor) -> Shape:
        shape = broadcast(x=x, y=y)
        if not agree(self.condition.shape, shape):
            self.check_picks_rows(shape)
        return shape

    def vjp(self, g: Variable) -> Grads:
        takes_x = Where(self.condition, ones_like(g, BOOL), np.False_).result
        return [
            0,
            MaskedGradient(Where(self.condition, g, 0).result, takes_x),
            MaskedGradient(Where(self.condition, 0, g).result, ~takes_x),
        ]


class WhereNumpy(Masking, name="where_np"):
    """For each axis, the true elements' coordinates. With x and y: x, with y placed in it.

    As in ND4J, a condition in the shape of x marks the places that take y's values, in turn, or its
    one value. A condition with an element for each row takes x's row where true, and y's elsewhere.
    """

    differs = "With nothing true there is still an output for each axis, where ND4J gives one."

    def places(self, count: int | None) -> list[Spec]:
        check_ndim("condition", self.condition, 1)
        return [spec_of((count,), INT64)] * self.condition.ndim

    def chosen(self, x: Tensor, y: Tensor) -> Shape:
        if not agree(self.condition.shape, x.shape):
            self.check_picks_rows(x.shape)
            check_broadcasts("y", y.shape, x.shape)
        return x.shape

    def vjp(self, g: Variable) -> Grads:
        x, y = self.operands
        # The same op on y's positions tells from where in y each element came, if it did.
        positions = ops.CumSum(ops.BroadcastAs(np.int64(1), y).result, exclusive=True).result
        nowhere = ops.BroadcastAs(np.int64(-1), x).result
        sources = WhereNumpy(self.condition, nowhere, positions).result

        def of_y(terms: Variable) -> Variable:
            totals = ops.UnsortedSegmentSum(terms, sources, ops.Size(y).result).result
            return ops.Reshapeas(totals, y).result

        dx = MaskedGradient(WhereNumpy(self.condition, g, 0).result, sources < 0)
        return [0, dx, MaskedGradient(of_y(g), of_y(ones_like(g)) != 0)]
