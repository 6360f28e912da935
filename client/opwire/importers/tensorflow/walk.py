"""Goes through the nodes that the outputs and their checks need, and into their functions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeGuard

from opwire.core.dtypes import BOOL, is_float
from opwire.core.errors import InvalidArgumentError, OpwireError, TooLargeError, excerpt
from opwire.graph.variable import Variable
from opwire.importers.assembly import MAX_VALUES, Assembly, UnsupportedError, Value
from opwire.importers.tensorflow import guards, protos
from opwire.importers.tensorflow.body import CHECKS, Body, source, values_among
from opwire.importers.tensorflow.node import Node
from opwire.importers.tensorflow.rules import RULES

_MAX_DEPTH = 32
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_BRANCHINGS = ("If", "StatelessIf")

Outputs: TypeAlias = Sequence[Value] | None
"""None for a node that could not be imported."""


@dataclass
class _Frame:
    """The graph or one call, while it is being imported."""

    body: Body
    done: dict[str, Outputs]
    depth: int = 0
    is_taken: Value = None
    """In a branch of an `If`, whether that branch is the one that runs."""
    passed: dict[str, Variable] = field(default_factory=dict)
    """By node, a value whose computation runs every check that the node waits for."""
    waiting: set[str] = field(default_factory=set)
    """The nodes whose outputs already need those checks."""
    unnamed: set[str] = field(default_factory=set)

    def passed_by(self, names: Iterable[str]) -> list[Variable]:
        return [self.passed[name] for name in map(source, names) if name in self.passed]

    def wait(self, node: Any, passed: Variable) -> None:
        """Tie a node's outputs to its checks, unless an input is tied to them already.

        Constants and integers are left as they are, since rules read shapes and axes from them.
        """
        self.passed[node.name], outputs = passed, self.done.get(node.name)
        if not outputs or not all(_is_computed(v) and is_float(v.dtype) for v in outputs):
            return
        inputs = map(source, values_among(node.input))
        if not any(name in self.waiting and self.passed[name] is passed for name in inputs):
            self.done[node.name] = [guards.after(value, passed) for value in outputs]
        self.waiting.add(node.name)


class Walk:
    def __init__(
        self, assembly: Assembly, model: Any, fed: Collection[str], is_frozen: bool
    ) -> None:
        """In a frozen graph, constants stand where the variables were."""
        self._assembly, self._fed, self._is_frozen, self._visited = assembly, fed, is_frozen, 0
        library, self._producer = model.library, model.versions.producer
        self._functions = {function.signature.name: function for function in library.function}
        self._with_own_gradients = {entry.function_name for entry in library.gradient}
        self._places: dict[str, list[int] | None] = {}

    def main(
        self,
        nodes: Iterable[Any],
        given: Mapping[str, Value],
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> dict[str, Value]:
        """A placeholder that is given a value stands for it."""
        nodes = [_unwired(node) if node.name in self._fed else node for node in nodes]
        frame = self._run(nodes, given, [*inputs, *outputs])
        return {
            name: guards.after(self._find(frame, name), frame.passed.get(source(name)))
            for name in outputs
        }

    def _run(
        self,
        nodes: Iterable[Any],
        given: Mapping[str, Value],
        wanted: Sequence[str],
        depth: int = 0,
        is_taken: Value = None,
    ) -> _Frame:
        body = self._body(nodes, given, wanted, depth)
        frame = _Frame(body, {name: [value] for name, value in given.items()}, depth, is_taken)
        for node in body.order:
            checks = frame.passed_by(node.input)
            if node.name in body.built:
                frame.done[node.name] = self._outputs(node, frame, checks)
            if checks:
                frame.wait(node, guards.joined(checks))
            for place, value in enumerate(frame.done.get(node.name) or ()):
                if node.op in CHECKS and _is_computed(value):
                    frame.passed[node.name] = guards.joined([*checks, value])
                    frame.waiting.add(node.name)
                if value is not None and not depth and node.name not in frame.unnamed:
                    self._assembly.name(value, f"{node.name}:{place}" if place else node.name)
        return frame

    def _body(
        self, nodes: Iterable[Any], given: Collection[str], wanted: Sequence[str], depth: int
    ) -> Body:
        self._visited += len(nodes := list(nodes))
        if depth > _MAX_DEPTH or self._visited > MAX_VALUES:
            raise TooLargeError(
                f"the model's functions nest past the limit of {_MAX_DEPTH}, "
                f"or expand past that of {MAX_VALUES} nodes"
            )
        return Body(nodes, given, wanted, partial(self._checked_inputs, depth + 1))

    def _checked_inputs(self, depth: int, node: Any) -> list[str] | None:
        """The inputs that the checks in a node's functions need, or None if there are no checks."""
        found = [self._checked_places(name, depth) for name in self._called_by(node)]
        if all(places is None for places in found):
            return None
        places, inputs = {k for places in found for k in places or ()}, values_among(node.input)
        if node.op in _BRANCHINGS:
            places = {0, *[k + 1 for k in places]}
        return [name for k, name in enumerate(inputs) if k in places]

    def _checked_places(self, name: str, depth: int) -> list[int] | None:
        if name not in self._places:
            function = self._functions[name]
            arguments = [argument.name for argument in function.signature.input_arg]
            body = self._body(function.node_def, arguments, _effects(function), depth)
            places = [k for k, argument in enumerate(arguments) if argument in body.readers]
            self._places[name] = places if body.built else None
        return self._places[name]

    def _called_by(self, node: Any) -> list[str]:
        named = [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
        return [name for name in (node.op, *named) if name in self._functions]

    def _find(self, frame: _Frame, name: str) -> Value:
        """The graph writes "node:2", and a function "node:output:2", for a place in that output."""
        owner, *rest = name.split(":")
        if owner not in frame.done:
            self._assembly.refuse("a loop")
        if (outputs := frame.done.get(owner)) is None:
            return None
        place, node = rest.pop() if rest else "0", frame.body.nodes.get(owner)
        if rest and node:
            function = self._functions.get(node.op)
            definition = function.signature if function else protos.definition(node.op)
            spans = {a.name: span for a, span in protos.spans(node, definition.output_arg)}
            outputs = outputs[spans.get(rest[0], slice(0))]
        if not place.isdecimal() or len(place) > 9:
            raise InvalidArgumentError(f"the model has no tensor named {excerpt(name)}")
        if int(place) < len(outputs):
            return outputs[int(place)]
        title = _title(node.op if node else owner)
        self._assembly.refuse(title, f"its output {':'.join([*rest, place])[:100]}")
        return None

    def _outputs(self, node: Any, frame: _Frame, checks: list[Variable]) -> Outputs:
        """The checks that it makes, other than by giving its outputs, are added to the list."""
        body, names = frame.body, values_among(node.input)
        is_read, is_check = node.name in body.readers, node.op in CHECKS
        if node.op == "Assert":
            name = body.condition(node)
            if node.name in body.in_branches and name in names:
                self._assembly.refuse("Switch")
            elif (condition := self._find(frame, name)) is not None:
                with self._assembly.graph.naming(f"{node.name[:100]}/"):
                    message = guards.message_of(node, body)
                    checks += guards.asserted(condition, frame.is_taken, message)
            return []
        if is_check and frame.is_taken is not None:
            self._assembly.refuse(node.op, "inside an If")
        if not is_read and node.name in body.in_branches:
            self._assembly.refuse("Switch")
        needed = names if is_read or is_check else self._checked_inputs(frame.depth + 1, node)
        found = {name: self._find(frame, name) for name in needed or ()}
        inputs = list(map(found.get, names))
        if node.op in _BRANCHINGS and not is_read:
            self._branches(node, inputs, frame, checks)
            return []
        has_own_gradient = guards.has_own_gradient(node, body, self._producer)
        if node.op in _CALLS or node.op in self._functions:
            name = node.attr["f"].func.name if node.op in _CALLS and "f" in node.attr else node.op
            has_own_gradient |= name in self._with_own_gradients
            outputs: Outputs = self._call(name, node, inputs, frame, checks, frame.is_taken)
        else:
            outputs = self._by_rule(node, inputs, frame)
        return guards.without_gradient(outputs, inputs) if outputs and has_own_gradient else outputs

    def _by_rule(self, proto: Any, inputs: Sequence[Any], frame: _Frame) -> Outputs:
        """What follows a refusal is still looked at, so that one error can list everything."""
        title, readers = _title(proto.op), frame.body.readers
        try:
            if not frame.depth and proto.op in ("Placeholder", "PlaceholderV2"):
                title = f"input {excerpt(proto.name)}"
                attributes = protos.attributes_of(proto)
                return [self._assembly.input(proto.name, attributes["shape"], attributes["dtype"])]
            if proto.op not in RULES:
                raise UnsupportedError("")
            if any(value is None for value in inputs):
                return None
            node = Node(proto, inputs, self._assembly.graph)
            if not frame.depth and proto.op == "Const":
                value = node.attributes["value"]
                return [
                    self._assembly.weight(proto.name, value, None if self._is_frozen else False)
                ]
            if node.overwrites and len(readers[source(proto.input[0])]) > 1:
                raise UnsupportedError("it changes a variable that others read")
            if set(readers.get(proto.name, ())) == {"Reshape"} and node.keep_unknown_axes():
                frame.unnamed.add(proto.name)
        except OpwireError as error:
            self._assembly.refuse(title, error.detail)
            return None
        return self._assembly.node(title, inputs, node.build, node.evaluate)

    def _branches(
        self, node: Any, inputs: Sequence[Value], frame: _Frame, checks: list[Variable]
    ) -> None:
        """An `If` that is there only for its checks, each of which holds where its branch runs."""
        if not inputs or (choice := inputs[0]) is None:
            return
        if choice.dtype != BOOL or choice.ndim:
            self._assembly.refuse(node.op)
            return
        for branch, is_chosen in ("then_branch", choice), ("else_branch", ~choice):
            is_taken = is_chosen if frame.is_taken is None else is_chosen & frame.is_taken
            self._call(node.attr[branch].func.name, node, inputs[1:], frame, checks, is_taken)

    def _call(
        self,
        name: str,
        node: Any,
        inputs: Sequence[Value],
        frame: _Frame,
        checks: list[Variable],
        is_taken: Value,
    ) -> list[Value]:
        function = self._functions.get(name)
        if function is None or len(inputs) != len(function.signature.input_arg):
            raise InvalidArgumentError(
                f"the model has no function {excerpt(name)} of {len(inputs)} inputs"
            )
        given = {a.name: v for a, v in zip(function.signature.input_arg, inputs, strict=True)}
        outputs = function.signature.output_arg if node.name in frame.body.readers else ()
        results = [function.ret.get(output.name, "") for output in outputs]
        wanted = [*results, *_effects(function)]
        with self._assembly.graph.naming(f"{node.name[:100]}/"):
            inner = self._run(function.node_def, given, wanted, frame.depth + 1, is_taken)
        checks += inner.passed_by(wanted)
        return [self._find(inner, result) for result in results]


def _is_computed(value: Value) -> TypeGuard[Variable]:
    return value is not None and value.op is not None


def _effects(function: Any) -> list[str]:
    """The nodes that run with each call, as control inputs."""
    return sorted(f"^{name}" for name in function.control_ret.values())


def _unwired(node: Any) -> Any:
    """An input with a default, as one that has to be fed."""
    if node.op != "PlaceholderWithDefault":
        return node
    return type(node)(name=node.name, op="Placeholder", attr=node.attr)


def _title(op_type: str) -> str:
    return (op_type if op_type.isidentifier() else repr(op_type))[:100]
