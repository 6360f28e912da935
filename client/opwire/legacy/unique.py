# mypy: ignore-errors
# ruff: noqa
"""Ops on tensors as sets of values. NaN equals nothing, not even itself."""

from opwire.legacy._adapter import ops
from opwire.core.dtypes import INT64
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import Values
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_ndim
from opwire.ir.node import Value as Variable, constant


class UniqueWithCounts(Op, name="unique_with_counts"):
    """The outputs of Unique, and how often each value occurs.

    Equal elements share their value's gradient evenly.
    """

    x: Values

    tensorflow_names = ("UniqueWithCounts",)
    example = {"tensors": [[5, 3, 5, 1]]}

    def infer(self) -> list[Spec]:
        return self._outputs(None)

    def largest(self) -> list[Spec]:
        return self._outputs(self.x.size)

    def _outputs(self, distinct: int | None) -> list[Spec]:
        size = None if None in self.x.shape else self.x.size
        values, counts = (spec_of((distinct,), dtype) for dtype in (self.x.dtype, INT64))
        return [values, spec_of((size,), INT64), counts]

    def vjp(self, g: Variable, *_: None) -> Grads:
        indices, counts = self.results[1:]
        return ops.Reshapeas(ops.Gather(g / counts, indices).result, self.x).results


class Unique(Expansion, name="unique"):
    """The distinct values in order of first appearance, and each element's index among them."""

    x: Values

    widens = False
    tensorflow_names = ("Unique",)
    example = UniqueWithCounts.example

    def expand(self, x: Variable) -> Results:
        return UniqueWithCounts(x).results[:2]


class ListDiff(Op, name="listdiff"):
    """The elements of x that are not in y, and their indices in x."""

    x: Values
    y: Values

    tensorflow_names = ("ListDiff",)
    differs = "The result may be empty, which ND4J refuses."
    example = {"tensors": [[1, 2, 3, 4], [3, 1]]}

    def infer(self) -> list[Spec]:
        check_ndim("x", self.x, 1, 1)
        check_ndim("y", self.y, 1, 1)
        return [spec_of((None,), dtype) for dtype in (self.operand_dtype, INT64)]

    def largest(self) -> list[Spec]:
        return [spec_of(self.x.shape, spec.dtype) for spec in self.specs]

    def vjp(self, g: Variable, _: None) -> Grads:
        return [ops.GatherBp(self.x, self.results[1], g).result, 0]
