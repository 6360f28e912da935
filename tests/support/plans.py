"""What the compiler makes of an op or a graph."""

from opwire.graph.variable import needed_for
from opwire_kernels.backend import Backend
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.program import Program

PORTABLE_BACKEND = Backend()


def plan_of(op, backend=PORTABLE_BACKEND):
    return Plan(Program.of_op(op.typed), [*op.tensors.values()], backend)


def plan_for(targets, feeds, backend=PORTABLE_BACKEND):
    """For one value of a graph, or a list of them."""
    targets = targets if isinstance(targets, list) else [targets]
    constants = {v: v.value for v in needed_for(targets) if v.value is not None}
    program, sources = Program.of_graph(targets, constants)
    return Plan(program, [(constants | feeds)[source] for source in sources], backend)


def kernels_of(plan):
    return [
        step.node.op.kernel or step.node.op.name for stage in plan.stages for step in stage.steps
    ]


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
