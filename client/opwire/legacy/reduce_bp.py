# mypy: ignore-errors
# ruff: noqa
"""Gradients of the reductions."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64
from opwire.core.spec import Spec, Tensor, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import AlsoTensor, Axes, Floats, IArg, ShapeOnly
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Grads
from opwire.ir.rules import match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import where
from opwire.legacy.loose_gradient import check_loosely, is_one_value, shaped_as
from opwire.legacy.reduce import OverAxes, reduced_axes, reduced_shape
from opwire.legacy.stretch import ones_like


def check_gradient(gradient: Tensor, x: Tensor, axes: Axes) -> None:
    """A reduction's gradient may keep the axes or not, whatever `keep_dims` says."""
    shape = reduced_shape(x.shape, axes, keep_dims=gradient.ndim == x.ndim)
    check_loosely("grad_at_output", gradient, shape, "the reduction")


class ReductionBp(OverAxes):
    orig_input: Floats
    grad_at_output: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(2)] = ()

    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [6, 5, 4]], [10, 20]]}

    def infer(self) -> Spec:
        check_gradient(self.grad_at_output, self.orig_input, self.axis)
        return spec_of(self.orig_input.shape, self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": reduced_axes(self.axis, self.orig_input.shape)}


class FormulaBp(Expansion, ReductionBp):
    """One that is written in terms of other ops."""

    orig_input: Floats

    def expand(self, x: Variable, g: Variable) -> Variable:
        check_gradient(g, x, self.axis)
        return self.gradient(x, g)

    def gradient(self, x: Variable, g: Variable) -> Variable:
        raise NotImplementedError

    def spread(self, g: Variable) -> Variable:
        """Each result's gradient, at every element that went into that result."""
        return SumBp(self.orig_input, g, axis=self.axis).result

    def kept(self, g: Variable) -> Variable:
        """The gradients with the reduced axes kept, so that they broadcast against the input."""
        totals = ops.Sum(self.orig_input, axis=self.axis, keep_dims=True).result  # Never run.
        return ops.Reshapeas(g, totals).result


class SumBp(ReductionBp, name="reduce_sum_bp"):
    """Gradient of Sum. One value may stand for the gradients of all the sums."""

    orig_input: Annotated[Floats, ShapeOnly()]

    is_linear = True

    def infer(self) -> Spec:
        if not is_one_value(self.grad_at_output):
            return super().infer()
        reduced_shape(self.orig_input.shape, self.axis, self.keep_dims)
        return spec_of(self.orig_input.shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [0, shaped_as(g.sum(self.axis), self.grad_at_output)]


class MeanBp(ReductionBp, name="reduce_mean_bp"):
    """Gradient of Mean."""

    orig_input: Annotated[Floats, ShapeOnly()]

    differs = (
        "Like every reduction's gradient here but the sum's and the dot product's, it refuses one "
        "value for several results, where ND4J quietly ignores the axes."
    )

    is_linear = True

    def vjp(self, g: Variable) -> Grads:
        return [0, shaped_as(g.mean(self.axis), self.grad_at_output)]


class ExtremeBp(ReductionBp):
    def vjp(self, g: Variable) -> Grads:
        ones = ones_like(self.grad_at_output, g.dtype)
        is_chosen = type(self)(self.orig_input, ones, axis=self.axis).result
        return [0, shaped_as(where(is_chosen, g, 0).sum(self.axis), self.grad_at_output)]


class MaxBp(ExtremeBp, name="reduce_max_bp"):
    """Gradient of ReduceMax, which goes to the first of the largest values."""


class MinBp(ExtremeBp, name="reduce_min_bp"):
    """Gradient of ReduceMin, which goes to the first of the smallest values."""


class ProdBp(ReductionBp, Fused, name="reduce_prod_bp"):
    """Gradient of Prod: for each element, the product of the others."""

    differs = "It never divides by the input, which in ND4J gives NaN at a zero."

    def expand(self, x: Variable, g: Variable) -> Variable:
        wide = x.astype(FLOAT64)  # Part of a product may overflow where the whole does not.
        before, after = (
            ops.CumProd(wide, exclusive=True, reverse=reverse, axis=self.axis).result
            for reverse in (False, True)
        )
        return before * after * SumBp(x, g, axis=self.axis).result


class DotBp(Expansion, OverAxes, name="reduce_dot_bp"):
    """Gradients of Dot, for two inputs of one shape."""

    orig_input1: Floats
    orig_input2: Floats
    grad_at_output: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(3)] = ()

    example = {"tensors": [[1, 2], [3, 4], 10]}

    def expand(self, x: Variable, y: Variable, g: Variable) -> Results:
        match_shape("orig_input2", y, x.shape, "orig_input1")
        spread = SumBp(x, g, axis=self.axis).result
        return y * spread, x * spread
