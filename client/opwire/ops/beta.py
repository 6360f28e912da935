"""The derivatives of BetaInc."""

from dataclasses import KW_ONLY

from opwire.declare.fields import Count, Floats, IArg
from opwire.declare.op import Op
from opwire.declare.rules import broadcast
from opwire.errors import InvalidArgumentError, excerpt
from opwire.tensors.spec import Spec, spec_of

_ORDERS = ([1, 0], [0, 1], [2, 0], [1, 1], [0, 2])


class BetaIncDerivative(Op, name="betainc_derivative"):
    """A first or second partial derivative of I_x(a, b): a_order times in a, and b_order in b."""

    a: Floats
    b: Floats
    x: Floats
    _: KW_ONLY
    a_order: IArg[Count] = 0
    b_order: IArg[Count] = 0

    example = {"args": {"a_order": 1}, "tensors": [2, 3, [0.25, 0.5, 0.75]]}

    def infer(self) -> Spec:
        orders = [self.a_order, self.b_order]
        if orders not in _ORDERS:
            raise InvalidArgumentError(
                f"expected a_order and b_order that sum to 1 or 2, got {excerpt(orders)}"
            )
        return spec_of(broadcast(a=self.a, b=self.b, x=self.x), self.operand_dtype)


class BetaDensity(Op, name="beta_density"):
    """x^(a-1) (1-x)^(b-1) / B(a, b), which is the derivative of I_x(a, b) in x."""

    a: Floats
    b: Floats
    x: Floats

    example = {"tensors": [2, 3, [0.25, 0.5, 0.75]]}

    def infer(self) -> Spec:
        return spec_of(broadcast(a=self.a, b=self.b, x=self.x), self.operand_dtype)
