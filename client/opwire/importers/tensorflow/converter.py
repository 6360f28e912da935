"""Converts the nodes that the outputs and their checks need, and inlines the functions called."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeGuard

from opwire.core.dtypes import BOOL, is_float
from opwire.core.errors import InvalidArgumentError, OpwireError, TooLargeError, excerpt
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import Imported, UnsupportedError
from opwire.importers.builder import MAX_VALUES, GraphBuilder, variables_of
from opwire.importers.control import IncompleteError
from opwire.importers.tensorflow import assertions, control, gradients, lists, protos
from opwire.importers.tensorflow.body import CHECKS, Body, data_inputs, node_name
from opwire.importers.tensorflow.node import Node
from opwire.importers.tensorflow.rules import RULES

_MAX_DEPTH = 32
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_CONTROL = (*control.IFS, *control.CASES, *control.WHILES)

Outputs: TypeAlias = Sequence[Imported] | None
"""A node's outputs, or None if it could not be imported."""


@dataclass
class _Frame:
    """The state of importing the main graph, or one call of a function."""

    body: Body
    outputs_of: dict[str, Outputs]
    depth: int = 0
    is_taken: Imported = None
    """In a branch of an `If`, whether that branch is the one that runs."""
    passed: dict[str, Variable] = field(default_factory=dict)
    """For each node, a value that depends on every check that must pass before the node runs."""
    guarded: set[str] = field(default_factory=set)
    """The nodes whose outputs already depend on their checks."""
    unnamed: set[str] = field(default_factory=set)
    """Nodes whose shapes differ from TensorFlow's, so their outputs must not take their names."""

    def checks_before(self, names: Iterable[str]) -> list[Variable]:
        return [self.passed[name] for name in map(node_name, names) if name in self.passed]

    def depend_on_checks(self, node: Any, passed: Variable) -> None:
        """Make a node's outputs depend on its checks, unless one of its inputs already does.

        Constants and integers are left as they are, since rules read shapes and axes from them.
        """
        self.passed[node.name], outputs = passed, self.outputs_of.get(node.name)
        if not outputs or not all(_is_computed(v) and is_float(v.dtype) for v in outputs):
            return
        inputs = map(node_name, data_inputs(node.input))
        if not any(name in self.guarded and self.passed[name] is passed for name in inputs):
            self.outputs_of[node.name] = [assertions.after(value, passed) for value in outputs]
        self.guarded.add(node.name)


class Converter:
    def __init__(
        self, builder: GraphBuilder, model: Any, fed: Collection[str], is_frozen: bool
    ) -> None:
        """`fed` names the inputs that `shapes=` gives. A frozen graph's weights are constants."""
        self._builder, self._fed, self._is_frozen, self._visited = builder, fed, is_frozen, 0
        library, self._version = model.library, model.versions.producer
        self._functions = {function.signature.name: function for function in library.function}
        self._with_custom_gradients = {entry.function_name for entry in library.gradient}
        self._checked_by_function: dict[str, list[int] | None] = {}

    def convert(
        self,
        nodes: Iterable[Any],
        given: Mapping[str, Imported],
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> dict[str, Imported]:
        """The outputs by name. `given` replaces placeholders, such as those of captured weights."""
        nodes = [_without_default(node) if node.name in self._fed else node for node in nodes]
        frame = self._run(nodes, given, [*inputs, *outputs])
        results = {name: self._find(frame, name) for name in outputs}
        for name, value in results.items():
            if isinstance(value, lists.TensorList):
                self._builder.refuse(f"output {excerpt(name)}", "it is a list")
                value = None
            results[name] = assertions.after(value, frame.passed.get(node_name(name)))
        return results

    def _run(
        self,
        nodes: Iterable[Any],
        given: Mapping[str, Imported],
        wanted: Sequence[str],
        depth: int = 0,
        is_taken: Imported = None,
    ) -> _Frame:
        body = self._body(nodes, given, wanted, depth)
        frame = _Frame(body, {name: [value] for name, value in given.items()}, depth, is_taken)
        for node in body.order:
            checks = frame.checks_before(node.input)
            if node.name in body.built:
                frame.outputs_of[node.name] = self._outputs(node, frame, checks)
            if checks:
                frame.depend_on_checks(node, assertions.join_checks(checks))
            for position, value in enumerate(frame.outputs_of.get(node.name) or ()):
                if node.op in CHECKS and _is_computed(value):
                    frame.passed[node.name] = assertions.join_checks([*checks, value])
                    frame.guarded.add(node.name)
                if isinstance(value, Variable) and not depth and node.name not in frame.unnamed:
                    self._builder.name(value, f"{node.name}:{position}" if position else node.name)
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
        found = [self._checked_arguments(name, depth) for name in self._called_by(node)]
        if all(positions is None for positions in found):
            return None
        positions = {k for positions in found for k in positions or ()}
        if node.op in control.WHILES:
            return data_inputs(node.input)
        if node.op in _CONTROL:
            positions = {0, *[k + 1 for k in positions]}
        return [name for k, name in enumerate(data_inputs(node.input)) if k in positions]

    def _checked_arguments(self, name: str, depth: int) -> list[int] | None:
        """The positions of the arguments that a function's checks need, or None if it has none."""
        if name not in self._checked_by_function:
            function = self._functions[name]
            arguments = [argument.name for argument in function.signature.input_arg]
            body = self._body(function.node_def, arguments, _control_outputs(function), depth)
            positions = [k for k, argument in enumerate(arguments) if argument in body.readers]
            self._checked_by_function[name] = positions if body.built else None
        return self._checked_by_function[name]

    def _called_by(self, node: Any) -> list[str]:
        named = [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
        return [name for name in (node.op, *named) if name in self._functions]

    def _find(self, frame: _Frame, name: str) -> Imported:
        """Look up a tensor, which a graph names `node:2` and a function `node:output:2`."""
        owner, *rest = name.split(":")
        if owner not in frame.outputs_of:
            self._builder.refuse("a loop")
        if (outputs := frame.outputs_of.get(owner)) is None:
            return None
        position, node = rest.pop() if rest else "0", frame.body.nodes.get(owner)
        if rest and node:
            function = self._functions.get(node.op)
            definition = function.signature if function else protos.definition(node.op)
            spans = {a.name: span for a, span in protos.spans(node, definition.output_arg)}
            outputs = outputs[spans.get(rest[0], slice(0))]
        if not position.isdecimal() or len(position) > 9:
            raise InvalidArgumentError(f"the model has no tensor named {excerpt(name)}")
        if int(position) < len(outputs):
            return outputs[int(position)]
        title = _display_name(node.op if node else owner)
        self._builder.refuse(title, f"its output {':'.join([*rest, position])[:100]}")
        return None

    def _outputs(self, node: Any, frame: _Frame, checks: list[Variable]) -> Outputs:
        """Build a node. Any checks that its outputs do not depend on are appended to `checks`."""
        body, names = frame.body, data_inputs(node.input)
        is_read, is_check = node.name in body.readers, node.op in CHECKS
        if node.op == "Assert":
            name = body.condition(node)
            if node.name in body.in_branches and name in names:
                self._builder.refuse("Switch")
            elif isinstance(condition := self._find(frame, name), Variable):
                with self._builder.graph.naming(f"{node.name[:100]}/"):
                    message = assertions.message_of(node, body)
                    checks += assertions.assertion_check(condition, frame.is_taken, message)
            return []
        if is_check and frame.is_taken is not None:
            self._builder.refuse(node.op, "inside an If")
        if not is_read and node.name in body.in_branches:
            self._builder.refuse("Switch")
        needed = names if is_read or is_check else self._checked_inputs(frame.depth + 1, node)
        found = {name: self._find(frame, name) for name in needed or ()}
        inputs = list(map(found.get, names))
        if node.op in control.IFS and not is_read:
            self._branches(node, inputs, frame, checks)
            return []
        if node.op in _CONTROL:
            return self._control(node, inputs, frame, checks)
        has_custom_gradient = gradients.has_custom_gradient(node, body, self._version)
        if node.op in _CALLS or node.op in self._functions:
            name = node.attr["f"].func.name if node.op in _CALLS and "f" in node.attr else node.op
            has_custom_gradient |= name in self._with_custom_gradients
            outputs: Outputs = self._call(name, node, inputs, frame, checks, frame.is_taken)
        elif node.op in lists.RULES or any(isinstance(x, lists.TensorList) for x in inputs):
            outputs = self._on_lists(node, inputs)
        else:
            outputs = self._by_rule(node, inputs, frame)
        return (
            gradients.prevent_gradient(outputs, inputs)
            if outputs and has_custom_gradient
            else outputs
        )

    def _by_rule(self, proto: Any, inputs: Sequence[Any], frame: _Frame) -> Outputs:
        """A node's outputs, or None. A missing rule is reported even if an input is missing too."""
        title, readers = _display_name(proto.op), frame.body.readers
        try:
            if not frame.depth and proto.op in ("Placeholder", "PlaceholderV2"):
                title = f"input {excerpt(proto.name)}"
                attributes = protos.attributes_of(proto)
                return [self._builder.input(proto.name, attributes["shape"], attributes["dtype"])]
            if proto.op not in RULES:
                raise UnsupportedError("")
            if any(value is None for value in inputs):
                return None
            node = Node(proto, inputs, self._builder.graph)
            if not frame.depth and proto.op == "Const":
                value = node.attributes["value"]
                return [self._builder.weight(proto.name, value, None if self._is_frozen else False)]
            if self._builder.ignores_seeds and "seed2" in node.attributes:
                node.attributes |= {"seed": 0, "seed2": 0}
            if node.overwrites and len(readers[node_name(proto.input[0])]) > 1:
                raise UnsupportedError("it changes a variable that others read")
            if set(readers.get(proto.name, ())) == {"Reshape"} and node.keep_unknown_axes():
                frame.unnamed.add(proto.name)
        except OpwireError as error:
            self._builder.refuse(title, error.detail)
            return None
        return self._builder.node(title, inputs, node.build, node.evaluate)

    def _on_lists(self, node: Any, inputs: Sequence[Any]) -> Outputs:
        if any(value is None for value in inputs):
            return None
        if node.op == "Identity":
            return inputs
        try:
            definition = protos.definition(node.op)
            lists.check_inputs(node.op, inputs, len(definition.input_arg) if definition else 0)
            built = lists.RULES[node.op](*inputs, **protos.attributes_of(node))
            if isinstance(built, lists.TensorList):
                return [built]  # type: ignore[list-item]
            return variables_of(built, self._builder.graph)
        except OpwireError as error:
            self._builder.refuse(_display_name(node.op), error.detail)
            return None

    def _control(
        self, node: Any, inputs: Sequence[Imported], frame: _Frame, checks: list[Variable]
    ) -> Outputs:
        def find(name: str) -> control.Function:
            def call(given: Sequence[Any], own: list[Variable]) -> list[Imported]:
                is_loop = node.op in control.WHILES
                return self._call(name, node, given, frame, own, frame.is_taken, is_read=is_loop)

            return control.Function(self._function(name), call)

        try:
            if node.op in control.WHILES and frame.is_taken is not None:
                raise UnsupportedError("inside an If that only makes checks")
            with self._builder.inside(is_loop=node.op in control.WHILES):
                outputs, passed = control.convert(self._builder.graph, node, inputs, find)
        except IncompleteError:
            return None
        except (InvalidArgumentError, UnsupportedError) as error:
            self._builder.refuse(node.op, error.detail)
            return None
        checks += [] if passed is None else [passed]
        return outputs

    def _function(self, name: str) -> Any:
        if name not in self._functions:
            raise InvalidArgumentError(f"the model has no function {excerpt(name)}")
        return self._functions[name]

    def _branches(
        self, node: Any, inputs: Sequence[Imported], frame: _Frame, checks: list[Variable]
    ) -> None:
        """Import an `If` that only makes checks. Each applies only when its branch is taken."""
        if not inputs or not isinstance(choice := inputs[0], Variable):
            return
        if choice.dtype != BOOL or choice.ndim:
            self._builder.refuse(node.op)
            return
        for branch, is_chosen in ("then_branch", choice), ("else_branch", ~choice):
            is_taken = is_chosen if frame.is_taken is None else is_chosen & frame.is_taken
            self._call(node.attr[branch].func.name, node, inputs[1:], frame, checks, is_taken)

    def _call(
        self,
        name: str,
        node: Any,
        inputs: Sequence[Imported],
        frame: _Frame,
        checks: list[Variable],
        is_taken: Imported,
        is_read: bool = False,
    ) -> list[Imported]:
        function = self._function(name)
        if len(inputs) != len(function.signature.input_arg):
            raise InvalidArgumentError(
                f"the model has no function {excerpt(name)} of {len(inputs)} inputs"
            )
        given = {a.name: v for a, v in zip(function.signature.input_arg, inputs, strict=True)}
        outputs = (
            function.signature.output_arg if is_read or node.name in frame.body.readers else ()
        )
        results = [function.ret.get(output.name, "") for output in outputs]
        wanted = [*results, *_control_outputs(function)]
        with self._builder.graph.naming(f"{node.name[:100]}/"):
            inner = self._run(function.node_def, given, wanted, frame.depth + 1, is_taken)
        checks += inner.checks_before(wanted)
        return [self._find(inner, result) for result in results]


def _is_computed(value: Imported) -> TypeGuard[Variable]:
    return isinstance(value, Variable) and value.kind is Kind.RESULT


def _control_outputs(function: Any) -> list[str]:
    """The nodes that run with each call, as control inputs."""
    return sorted(f"^{name}" for name in function.control_ret.values())


def _without_default(node: Any) -> Any:
    """Turn a placeholder with a default into one that must be fed."""
    if node.op != "PlaceholderWithDefault":
        return node
    return type(node)(name=node.name, op="Placeholder", attr=node.attr)


def _display_name(op_type: str) -> str:
    return (op_type if op_type.isidentifier() else repr(op_type))[:100]
