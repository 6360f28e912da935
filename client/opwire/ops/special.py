"""Special functions."""

from opwire.declare.fields import Floats
from opwire.declare.op import Op
from opwire.declare.rules import broadcast
from opwire.tensors.spec import Spec, spec_of


class BetaInc(Op, name="betainc"):
    """The regularized incomplete beta function, I_x(a, b)."""

    a: Floats
    b: Floats
    x: Floats

    aliases = ("BetaInc", "betaInc")
    tensorflow_names = ("Betainc",)
    example = {"tensors": [2, 3, [0.25, 0.5, 0.75]]}

    def infer(self) -> Spec:
        return spec_of(broadcast(a=self.a, b=self.b, x=self.x), self.operand_dtype)
