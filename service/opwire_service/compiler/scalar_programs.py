"""The pass that joins the scalar primitives of one elementwise op into a scalar program."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from opwire.core.spec import spec_like
from opwire.ir.node import Function, Node, Ref, TypedOp, Value, constant, parameter
from opwire.ir.opdef import KernelCall, OpDef
from opwire_kernels.codegen.program import Instruction, ScalarProgram

FUSED = OpDef("fused", internal=True, elementwise=True)
"""Its kernel call has a scalar program, and the values of that program's constants."""


def is_scalar(node: Node) -> bool:
    return getattr(node.op, "is_scalar", False) and node.typed.is_static


def join_scalars(function: Function) -> Function:
    """A scalar node joins the group of the nodes that read it, if they are all in one group."""
    readers: dict[Node, set[Node | None]] = defaultdict(set)
    for output in function.outputs:
        readers[output.node].add(None)
    roots: dict[Node, Node] = {}
    for node in reversed(function.nodes):
        if is_scalar(node):
            groups = readers[node]
            roots[node] = (next(iter(groups)) if len(groups) == 1 else None) or node
        for value in node.inputs:
            readers[value.node].add(roots.get(node))

    members: dict[Node, list[tuple[Node, tuple[Value, ...]]]] = defaultdict(list)

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if node not in roots:
            return node.copy(inputs)
        members[roots[node]].append((node, inputs))
        return _fused(members[node]) if roots[node] is node else node.outputs

    return function.rewritten(rule)


def _fused(members: list[tuple[Node, tuple[Value, ...]]]) -> Sequence[Value]:
    """Each member comes with its inputs: other members as they were, and the rest rewritten."""
    inside = {node for node, _ in members}
    outside = {x.ref: x for _, inputs in members for x in inputs if x.node not in inside}
    arguments = [x for x in outside.values() if x.array is None or x.shape] or [*outside.values()]
    parameters = [*map(parameter, arguments)]
    built = {x.ref: own for x, own in zip(arguments, parameters, strict=True)}
    built = {ref: constant(x.array) for ref, x in outside.items() if ref not in built} | built
    for node, inputs in members:
        (built[node, 0],) = node.copy(tuple([built[x.ref] for x in inputs]))
    function = Function(parameters, [built[node, 0]])

    program, constants = _scalar_program(function)
    specs = {f"inputs[{k}]": spec_like(x) for k, x in enumerate(arguments)}
    call = KernelCall(node.typed.outputs, program=program, constants=constants)
    key = program, tuple([number.tobytes() for number in constants])
    typed = TypedOp(FUSED, call.outputs, specs, {}, key, call=call)
    return Node(typed, tuple(arguments), node.origin).outputs


def _scalar_program(function: Function) -> tuple[ScalarProgram, tuple[Any, ...]]:
    constants = [node.outputs[0] for node in function.nodes if not node.inputs]
    numbers: dict[Ref, int] = {x.ref: k for k, x in enumerate([*function.parameters, *constants])}
    body = []
    for node in function.nodes:
        if node.inputs:
            args = tuple([numbers[x.ref] for x in node.inputs])
            body.append(Instruction(node.op.kernel, args, node.typed.outputs[0].dtype))
            numbers[node, 0] = len(numbers)
    inputs, dtypes = (tuple([x.dtype for x in group]) for group in (function.parameters, constants))
    values = tuple([x.node.attrs["array"][()] for x in constants])
    return ScalarProgram(inputs, dtypes, tuple(body)), values
