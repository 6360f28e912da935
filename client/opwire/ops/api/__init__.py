"""What turns an op's definition into a class like ND4J's, a request and a catalogue entry."""

from opwire.ops.api.convention import B_ARGS, D_ARGS, I_ARGS, T_ARGS, Convention, Fields, Lists
from opwire.ops.api.declaration import declare
from opwire.ops.api.gradients import gradient_op
from opwire.ops.api.op_type import OpType

__all__ = ["B_ARGS", "D_ARGS", "I_ARGS", "T_ARGS", "Convention", "Fields", "Lists"]
__all__ += ["OpType", "declare", "gradient_op"]
