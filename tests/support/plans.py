"""What the compiler makes of one op."""

from opwire_kernels.backend import Backend
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.program import Program

PORTABLE_BACKEND = Backend()


def plan_of(op, backend=PORTABLE_BACKEND):
    return Plan(Program.of_op(op.typed), [*op.tensors.values()], backend)


def steps_of(op, backend=PORTABLE_BACKEND):
    """Those that call kernels, and that no data has to be seen for."""
    steps = [step for stage in plan_of(op, backend).stages for step in stage.steps]
    return [step for step in steps if step.node.typed.call]


def calls_of(op, backend=PORTABLE_BACKEND):
    return [call_for(step.node.typed, backend) for step in steps_of(op, backend)]


def ops_within(typed):
    """The op, and all that its formula is made of."""
    yield typed
    for node in typed.body.nodes if typed.body else ():
        yield from ops_within(node.typed)
