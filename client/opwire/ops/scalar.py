"""Ops between a tensor and one number."""

from opwire.declare.fields import Number, Numbers, TArg
from opwire.declare.op import Grads, Op
from opwire.declare.op_type import OpType
from opwire.declare.rules import check_scalar
from opwire.graph.variable import Variable
from opwire.tensors.spec import Spec, spec_of


class ScalarReverseSubtraction(Op, name="rsub_scalar"):
    """num - x."""

    x: Numbers
    num: TArg[Number]

    op_type = OpType.SCALAR
    op_num = 5
    example = {"args": {"num": 10}, "tensors": [[1, 2, 3]]}

    def infer(self) -> Spec:
        check_scalar("num", self.num, self.x.dtype)
        return spec_of(self.x.shape, self.x.dtype)

    def vjp(self, g: Variable) -> Grads:
        return [-g]
