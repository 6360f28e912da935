"""Ops between two tensors that broadcast, and their gradients."""

from opwire.declare.fields import Floats, Numbers
from opwire.declare.op import Op
from opwire.declare.rules import broadcast
from opwire.tensors.spec import Spec, spec_of


class Pow(Op, name="Pow"):
    """x raised to y."""

    x: Numbers
    y: Numbers

    tensorflow_names = ("Pow",)
    onnx_names = ("Pow",)
    example = {"tensors": [[1, 2, 3], 2]}

    def infer(self) -> Spec:
        return spec_of(broadcast(x=self.x, y=self.y), self.operand_dtype)


class PowBp(Op, name="Pow_bp"):
    """Gradients of Pow with respect to x and y, each summed back to its input's shape."""

    x: Floats
    y: Floats
    dldz: Floats

    example = {"tensors": [[1, 2, 3], 2, [1, 1, 1]]}

    def infer(self) -> list[Spec]:
        self._terms()
        return [spec_of(tensor.shape, self.operand_dtype) for tensor in (self.x, self.y)]

    def extent(self) -> int:
        return max(self._terms().size, super().extent())

    def _terms(self) -> Spec:
        """The gradients before they are summed, which can far outnumber every input."""
        return spec_of(broadcast(x=self.x, y=self.y, dldz=self.dldz), self.operand_dtype)
