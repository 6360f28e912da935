"""Running sums, and their gradients."""

from dataclasses import KW_ONLY
from typing import Annotated

from opwire.declare.fields import AlsoTensor, Axes, Flag, Floats, IArg, Numbers, ShapeOnly
from opwire.declare.op import Grads, Op
from opwire.declare.rules import check_axes, match_shape
from opwire.graph.variable import Variable
from opwire.tensors.spec import Spec, spec_of


class Scan(Op):
    """With no axis a scan runs over the flattened tensor, and with several over all they span."""

    _: KW_ONLY
    exclusive: IArg[Flag] = False
    reverse: IArg[Flag] = False
    axis: Annotated[IArg[Axes], AlsoTensor(1)] = ()


class CumSum(Scan, name="cumsum"):
    """Running sum along the axes, or along the flattened tensor if there are none."""

    x: Numbers

    tensorflow_names = ("Cumsum",)
    onnx_names = ("CumSum",)
    example = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}

    def infer(self) -> Spec:
        check_axes(self.axis, self.x.shape)
        return spec_of(self.x.shape, self.x.dtype)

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
