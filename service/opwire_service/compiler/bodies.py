"""The programs of loops and branches, and the pass that merges a loop with its gradient's copy."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from opwire.core.cache import LruCache
from opwire.core.spec import Array
from opwire.ir.body import Body, is_impure
from opwire.ir.node import CONSTANT, Function, Node, TypedOp, Value, parameter
from opwire_service.compiler.program import Program


class Subprogram(NamedTuple):
    """A body, cut down to the outputs that are wanted.

    A loop's gives the new `carried` values, then those to be `stacked`, and for a while loop
    whether to go on. These, and `rows`, are places among the op's operands and outputs.
    """

    program: Program
    constants: list[Array]
    """The program's sources after the body's own parameters."""
    lasting: int
    """How many of its first outputs are used for longer than it takes to copy them."""
    carries: int = 0
    carried: Sequence[int] = ()
    stacked: Sequence[int] = ()
    rows: range = range(0)


_subprograms: LruCache[Subprogram] = LruCache(capacity=1 << 16)


def subprogram(typed: TypedOp, name: str, wanted: tuple[int, ...]) -> Subprogram:
    """For the op's attribute of that name."""
    key = tuple(typed.attrs.items()), name, wanted
    if (found := _subprograms.get(key)) is None:
        body = typed.attrs[name]
        if name == "body":
            found = _of_loop(body, typed, wanted)
        else:
            outputs = [body.outputs[k] for k in wanted]
            found = Subprogram(*_program(body, outputs, body.names), len(wanted) * (name != "cond"))
        found = _subprograms.put(key, found, min(found.program.size, 1 << 16))
    return found


def _of_loop(body: Body, typed: TypedOp, wanted: tuple[int, ...]) -> Subprogram:
    """A while loop's step also tests its own results, so that the two share kernels."""
    cond, carries = typed.attrs.get("cond"), typed.attrs["num_carries"]
    carries = len(body.outputs) if carries is None else carries
    needed = {*wanted, *[k for k in cond.sources([0], 0) if k < carries]} if cond else {*wanted}
    carried = sorted(k for k in needed | body.sources(needed, carries) if k < carries)
    carried = [k for k in carried if body.outputs[k].ref != body.parameters[k].ref]
    stacked = [k for k in wanted if k >= carries]
    outputs, names = [body.outputs[k] for k in (*carried, *stacked)], body.names.copy()
    if cond:

        def copy(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            results = node.copy(inputs)
            names[results[0].node] = cond.names[node]
            return results

        outputs += cond.inline([*body.outputs[:carries], *body.parameters[carries:]], copy)
    rows = range(carries, carries + typed.attrs.get("num_xs", 0))
    return Subprogram(
        *_program(body, outputs, names), len(carried), carries, carried, stacked, rows
    )


def _program(
    body: Body, outputs: Sequence[Value], names: dict[Node, str]
) -> tuple[Program, list[Array]]:
    """Its constants become sources, as a graph's are, so that no step has to upload them."""
    sources, known, copies = [*body.parameters], dict[int, Array](), {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if node.op is CONSTANT:
            known[len(sources)] = node.attrs["array"]
            sources.append(parameter(node.attrs["array"]))
            return sources[-1:]
        copies[copy := Node(node.typed, inputs)] = names[node]
        return copy.outputs

    results = Function(body.parameters, outputs).inline(body.parameters, rule)
    function = Function(sources, results)
    program = Program(function, [""] * len(sources), [copies[n] for n in function.nodes], known)
    return program, [*known.values()]


def merge_loops(function: Function) -> Function:
    """A gradient needs a copy of its loop that gives more outputs. Only that copy has to run."""
    loops = {
        node: _key(node) for node in function.nodes if node.op.has_bodies and "body" in node.attrs
    }
    longest = {loops[node]: node for node in sorted(loops, key=lambda n: len(n.typed.outputs))}
    if len(longest) == len(loops):
        return function
    built: dict[Node, Sequence[Value]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if node not in loops:
            return node.copy(inputs)
        other, own = longest[loops[node]], node.attrs["body"].output_numbers
        if other.attrs["body"].output_numbers[: len(own)] != own:
            return node.copy(inputs)
        if other not in built:
            built[other] = Node(other.typed, inputs, node.origin).outputs
        return built[other][: len(own)]

    return function.rewritten(rule)


def _key(node: Node) -> Hashable:
    if is_impure(node.typed):
        return node
    body, carries = node.attrs["body"], node.attrs["num_carries"]
    carries = len(body.outputs) if carries is None else carries
    attrs = {**node.attrs, "body": body.structure, "num_carries": carries}
    return tuple(attrs.items()), *[x.ref for x in node.inputs]
