"""Finds the work on weights alone, such as a cast or a scale, which every run would repeat."""

from opwire.ir.node import Function, Node
from opwire_service.compiler.program import Program


def invariant_nodes(program: Program, function: Function) -> set[Node]:
    """The nodes that no placeholder goes into, and that prepare an operand for one that it does.

    `function` is the program, compiled.
    """
    if not program.weights:
        return set()
    invariant = {function.parameters[place].node for place in program.weights}
    for node in function.nodes:
        is_pure = node.typed.is_static and not node.op.impure
        if is_pure and all(x.node in invariant for x in node.inputs):
            invariant.add(node)
    operands: set[Node] = set()
    for node in reversed(function.nodes):
        if node in operands or node not in invariant:
            operands.update([x.node for x in node.inputs])
    return (operands & invariant) - {y.node for y in function.outputs}
