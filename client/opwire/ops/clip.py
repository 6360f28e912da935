"""Limits on a tensor's values, or on its norm."""

from typing import Annotated

from opwire.declare.families import Unary
from opwire.declare.fields import AlsoTensor, Scalar, TArg
from opwire.declare.op import Grads
from opwire.declare.rules import check_scalar
from opwire.errors import InvalidArgumentError
from opwire.graph.variable import Variable
from opwire.ops.compare import where
from opwire.tensors.spec import Spec, spec_like


def check_ascending(**bounds: Scalar) -> None:
    """A lower and an upper bound. Any that came as a tensor is checked once the run knows it."""
    (low_name, low), (high_name, high) = bounds.items()
    if isinstance(low, int | float) and isinstance(high, int | float) and not low <= high:
        raise InvalidArgumentError(f"{low_name}: expected at most {high_name}, {high}, got {low}")


class ClipByValue(Unary, name="clipbyvalue"):
    """x, held between two bounds."""

    clip_value_min: Annotated[TArg[Scalar], AlsoTensor(1)]
    clip_value_max: Annotated[TArg[Scalar], AlsoTensor(2)]

    aliases = tensorflow_names = ("ClipByValue",)
    onnx_names = ("Clip",)
    differs = "An element on a bound keeps its gradient, so that one which starts there can leave."
    example = {"args": {"clip_value_min": -1, "clip_value_max": 1}, "tensors": [[-2, 0.5, 3]]}

    def infer(self) -> Spec:
        check_ascending(**self.args)
        for name, bound in self.args.items():
            if isinstance(bound, int | float):
                check_scalar(name, bound, self.x.dtype)
        return spec_like(self.x)

    def vjp(self, g: Variable) -> Grads:
        return [where(self.result == self.x, g, 0)]
