# mypy: ignore-errors
# ruff: noqa
"""Running sums and products, and their gradients."""

from dataclasses import KW_ONLY
from math import inf
from typing import Annotated

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64
from opwire.core.spec import Spec, spec_of
from opwire.legacy._fields import AlsoTensor, Axes, Flag, Floats, IArg, Numbers, ShapeOnly
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Grads, Op
from opwire.ir.rules import check_axes, match_shape
from opwire.ir.node import Value as Variable, constant


class Scan(Op):
    """With no axis a scan runs over the flattened tensor, and with several over all they span."""

    _: KW_ONLY
    exclusive: IArg[Flag] = False
    reverse: IArg[Flag] = False
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()


class Running(Scan):
    x: Numbers

    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        check_axes(self.axis, self.x.shape)
        return spec_of(self.x.shape, self.x.dtype)


class CumSum(Running, name="cumsum"):
    """Running sum along the axes, or along the flattened tensor if there are none."""

    tensorflow_names = ("Cumsum",)
    onnx_names = ("CumSum",)

    def vjp(self, g: Variable) -> Grads:
        return CumSumBp(self.x, g, **self.args).results


class CumSumBp(Scan, name="cumsum_bp"):
    """Gradient of CumSum with respect to its input."""

    orig_input: Annotated[Floats, ShapeOnly()]
    grad_at_output: Floats

    example = {"args": {"exclusive": True, "axis": [0]}, "tensors": [[0, 0, 0], [1, 2, 3]]}

    def infer(self) -> Spec:
        shape = match_shape(
            "grad_at_output", self.grad_at_output, self.orig_input.shape, "orig_input"
        )
        check_axes(self.axis, shape)
        return spec_of(shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        return [0, CumSum(g, **self.args).result]


class CumProd(Running, name="cumprod"):
    """Running product along the axes, or along the flattened tensor if there are none."""

    tensorflow_names = ("Cumprod",)

    def vjp(self, g: Variable) -> Grads:
        return CumProdBp(self.x, g, **self.args).results


class CumProdBp(Scan, Fused, name="cumprod_bp"):
    """Gradient of CumProd with respect to its input. It never divides."""

    orig_input: Floats
    grad_at_output: Floats

    differs = "ND4J sums the wrong terms, and divides by the input, which gives NaN at zeros."
    example = {"tensors": [[2, 0, 4], [1, 1, 1]]}

    def infer(self) -> Spec:
        shape = match_shape(
            "grad_at_output", self.grad_at_output, self.orig_input.shape, "orig_input"
        )
        check_axes(self.axis, shape)
        return spec_of(shape, self.operand_dtype)

    def expand(self, x: Variable, g: Variable) -> Variable:
        x, g = x.astype(FLOAT64), g.astype(FLOAT64)
        before = CumProd(x, exclusive=True, reverse=self.reverse, axis=self.axis).result
        after = _carried_back(self, x, g)
        # A zero outweighs factors that have only overflowed.
        after = ops.Select((before == 0) & (abs(after) == inf), 0, after).result
        return before * after


class LinearScan(Scan, name="linear_scan"):
    """The recurrence h[i] = factors[i] * h[i - 1] + terms[i], which starts from 0.

    Zero times infinity counts as zero here, so that a factor of 0 always starts afresh.
    """

    factors: Floats
    terms: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(2)] = ()

    example = {"tensors": [[0.5, 0.5, 0.5], [4, 2, 1]]}

    def infer(self) -> Spec:
        shape = match_shape("terms", self.terms, self.factors.shape, "factors")
        check_axes(self.axis, shape)
        return spec_of(shape, self.operand_dtype)

    def vjp(self, g: Variable) -> Grads:
        factors, terms = self.operands
        before = LinearScan(
            factors, terms, exclusive=True, reverse=self.reverse, axis=self.axis
        ).result
        after = _carried_back(self, factors, g)
        return [before * after, after]


def _carried_back(scan: Scan, factors: Variable, g: Variable) -> Variable:
    """The gradient of each running total, through every later one that it is a factor of."""
    terms = g if scan.exclusive else factors * g
    later = LinearScan(factors, terms, exclusive=True, reverse=not scan.reverse, axis=scan.axis)
    return later.result if scan.exclusive else later.result + g
