"""Gathers the nodes whose shapes depend on data into regions, each of which is a program.

A *break* is a node whose result has a shape that only the run can tell. The nodes that follow from
it cannot be compiled ahead. The run compiles a whole region of them once it knows their inputs'
shapes, so they are still fused, and new sizes are still cheap.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from opwire.core.spec import spec_like
from opwire.ir.liveness import live_values, must_run, read_inputs
from opwire.ir.node import CONSTANT, Function, Node, Ref, TypedOp, Value, parameter
from opwire.ir.opdef import OpDef
from opwire.ir.params import Anything, ShapeOnly
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler.program import Program

MIN_DYNAMIC_NODES = 16
"""With fewer, the run just compiles them one by one."""


def _operands(read: Sequence[Anything], unread: Sequence[ShapeOnly[Anything]]) -> None: ...


class Region(OpDef):
    """An op that runs a program. Its inputs are that program's sources, in their order."""

    def __init__(self, program: Program) -> None:
        traits = dict.fromkeys(["internal", "sized_by_values", "has_bodies"], True)
        super().__init__("region", _operands, **traits)  # type: ignore[arg-type]
        self.program = program

    def check(self, fields: Mapping[str, Any]) -> tuple[TypedOp, dict[str, Any]]:
        tensors = {f"{name}[{k}]": x for name in fields for k, x in enumerate(fields[name])}
        inputs = {key: spec_like(x) for key, x in tensors.items()}
        outputs = tuple([y.spec for y in self.program.function.outputs])
        return TypedOp(self, outputs, inputs, key=self), tensors


def with_regions(program: Program) -> Function | None:
    """The program's function with a node for each region, or None if it is best left as it is."""
    if program.may_outline:
        outlined = _Outliner(program).outlined()
        nodes = outlined.nodes if outlined else []
        program.regions = [node.op.program for node in nodes if isinstance(node.op, Region)]
        program.outlined, program.may_outline = outlined if program.regions else None, False
    return program.outlined


class _Outliner:
    def __init__(self, program: Program) -> None:
        self._program, function = program, program.function
        self._known = {function.parameters[k].node: array for k, array in program.known.items()}
        self._live = live_values(function, function.outputs)
        self._foldable = self._from_shapes_alone()
        self._repeated = self._for_attributes() & self._foldable
        self._repeated |= {node for node in function.nodes if not must_run(node, self._live)}
        """These cost a run nothing, and a region's compiler needs to see them."""

    def outlined(self) -> Function | None:
        function, order = self._program.function, self._in_order()
        wanted = {y.ref: y for y in function.outputs}
        contents: list[tuple[list[Node], list[Value], list[Value]]] = []
        room = 4 * len(function.nodes)
        for members in reversed(order):
            checkpoint()
            if isinstance(members, Node):
                wanted |= {x.ref: x for x in members.inputs}
                continue
            outputs = [y for node in members for y in node.outputs if y.ref in wanted]
            nodes, inputs = self._needed(outputs, set(members))
            room -= len(nodes)
            if room < 0 or any(y.ref not in self._live for y in outputs):
                return None
            wanted |= {x.ref: x for x in inputs}
            contents.append((nodes, inputs, outputs))

        built: dict[Ref, Value] = {x.ref: x for x in function.parameters}
        for members in order:
            checkpoint()
            if isinstance(members, Node):
                node = Node(members.typed, tuple([built[x.ref] for x in members.inputs]), members)
                built |= {(members, y.position): y for y in node.outputs}
            elif (parts := contents.pop())[0]:
                built |= self._call(*parts, built)
        return Function(function.parameters, [built[y.ref] for y in function.outputs])

    def _in_order(self) -> list[Node | list[Node]]:
        """Single nodes, and the members of regions. A region ends where a break reads from it."""
        order: list[Node | list[Node]] = []
        members: dict[Node, None] = {}
        deferred: set[Node] = set()
        for node in self._program.function.nodes:
            checkpoint()
            follows = any(x.node in deferred for x in node.inputs)
            is_break = self._is_break(node)
            if is_break and any(x.node in members for x in node.inputs):
                order.append([*members])
                members = {}
            if follows and not is_break:
                members[node] = None
            else:
                order.append(node)
            if follows or is_break:
                deferred.add(node)
        return [*order, [*members]]

    def _is_break(self, node: Node) -> bool:
        if not any(None in y.shape for y in node.typed.outputs):
            return False
        is_known = self._foldable.issuperset(_attribute_sources(node))
        return not is_known or _is_sized_by_values(node.typed)

    def _from_shapes_alone(self) -> set[Node]:
        found = set(self._known)
        for node in self._program.function.nodes:
            is_plain = not (node.op.impure or node.op.has_bodies or node.op.sized_by_values)
            if is_plain and all(x.node in found for _, x in read_inputs(node)):
                found.add(node)
        return found

    def _for_attributes(self) -> set[Node]:
        found: set[Node] = set()
        for node in reversed(self._program.function.nodes):
            found.update(_attribute_sources(node))
            if node in found or node.op is CONSTANT:
                found.update([node, *[x.node for _, x in read_inputs(node)]])
        return found - self._known.keys()

    def _needed(self, outputs: list[Value], members: set[Node]) -> tuple[list[Node], list[Value]]:
        """The nodes of the region with these outputs, and its inputs."""
        nodes: set[Node] = set()
        inputs: dict[Ref, Value] = {}
        waiting = outputs.copy()
        while waiting:
            if (x := waiting.pop()).node not in members and x.node not in self._repeated:
                inputs[x.ref] = x
            elif x.node not in nodes:
                nodes.add(x.node)
                waiting += x.node.inputs
        return sorted(nodes, key=lambda node: node.index), [*inputs.values()]

    def _call(
        self, nodes: list[Node], inputs: list[Value], outputs: list[Value], built: dict[Ref, Value]
    ) -> dict[Ref, Value]:
        own = {x.ref: parameter(x) for x in inputs}
        for node in nodes:
            copy = Node(node.typed, tuple([own[x.ref] for x in node.inputs]))
            own |= {(node, y.position): y for y in copy.outputs}
        results = [own[y.ref] for y in outputs]
        live = live_values(Function(None, results), results)
        read = [x for x in inputs if own[x.ref].ref in live]
        unread = [x for x in inputs if own[x.ref].ref not in live]

        function = Function([own[x.ref] for x in read + unread], results)
        names = [self._program.names[node] for node in nodes]
        known = {k: self._known[x.node] for k, x in enumerate(read) if x.node in self._known}
        program = Program(function, [""] * len(read) + [None] * len(unread), names, known)
        program.may_outline = False
        typed, given = Region(program).check({"read": read, "unread": unread})
        node = Node(typed, tuple([built[x.ref] for x in given.values()]), nodes[-1])
        return {y.ref: result for y, result in zip(outputs, node.outputs, strict=True)}


def _is_sized_by_values(typed: TypedOp) -> bool:
    inner = typed.body.nodes if typed.body and not typed.op.elementwise else ()
    return typed.op.sized_by_values or any(_is_sized_by_values(node.typed) for node in inner)


def _attribute_sources(node: Node) -> list[Node]:
    """The nodes that give it attributes which it cannot be compiled without."""
    dynamic = node.op.signature.dynamic
    return [x.node for key, x in zip(node.typed.inputs, node.inputs, strict=True) if key in dynamic]
