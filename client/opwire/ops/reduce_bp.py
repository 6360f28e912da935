"""Gradients of the reductions."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from opwire import ops
from opwire.declare.fields import AlsoTensor, Axes, Floats, IArg, ShapeOnly
from opwire.declare.op import Grads
from opwire.declare.rules import match_shape
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.ops.reduce import Mean, OverAxes, Sum, reduced_axes, reduced_shape
from opwire.tensors.spec import Spec, spec_of


class ReductionBp(OverAxes):
    """The gradient may have the reduced axes or lack them, whatever `keep_dims` says."""

    orig_input: Floats
    grad_at_output: Floats
    _: KW_ONLY
    axis: Annotated[IArg[Axes], AlsoTensor(2)] = ()

    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [6, 5, 4]], [10, 20]]}

    def infer(self) -> Spec:
        shape = reduced_shape(self.orig_input.shape, self.axis, self._has_axes)
        match_shape("grad_at_output", self.grad_at_output, shape, "the reduction")
        return spec_of(self.orig_input.shape, self.operand_dtype)

    def kernel_args(self) -> dict[str, Any]:
        return {"axis": reduced_axes(self.axis, self.orig_input.shape)}

    @property
    def _has_axes(self) -> bool:
        return self.grad_at_output.ndim == self.orig_input.ndim


class SumBp(ReductionBp, name="reduce_sum_bp"):
    """Gradient of Sum."""

    orig_input: Annotated[Floats, ShapeOnly()]

    def vjp(self, g: Variable) -> Grads:
        return [0, Sum(g, axis=self.axis, keep_dims=self._has_axes).result]


class MeanBp(ReductionBp, name="reduce_mean_bp"):
    """Gradient of Mean."""

    orig_input: Annotated[Floats, ShapeOnly()]

    def vjp(self, g: Variable) -> Grads:
        return [0, Mean(g, axis=self.axis, keep_dims=self._has_axes).result]


class ExtremeBp(ReductionBp):
    def vjp(self, g: Variable) -> Grads:
        ones = ops.BroadcastAs(np.ones((), g.dtype), self.grad_at_output).result
        is_chosen = type(self)(self.orig_input, ones, axis=self.axis).result
        return [0, Sum(where(is_chosen, g, 0), axis=self.axis, keep_dims=self._has_axes).result]


class MaxBp(ExtremeBp, name="reduce_max_bp"):
    """Gradient of ReduceMax, which goes to the first of the largest values."""


class MinBp(ExtremeBp, name="reduce_min_bp"):
    """Gradient of ReduceMin, which goes to the first of the smallest values."""
