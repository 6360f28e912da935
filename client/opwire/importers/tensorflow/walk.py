"""Goes through the nodes that the outputs need, and into the functions that they call.

Control inputs are not followed. With nothing to change, the order of nodes makes no difference.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from opwire.errors import InvalidArgumentError, OpwireError, TooLargeError, excerpt, suggest
from opwire.graph.variable import Variable
from opwire.importers.assembly import MAX_VALUES, Assembly, UnsupportedError, Value
from opwire.importers.tensorflow import protos
from opwire.importers.tensorflow.node import Node
from opwire.importers.tensorflow.rules import RULES

_MAX_DEPTH = 32
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")

Outputs: TypeAlias = Sequence[Value] | None
"""None for a node that could not be imported."""


class _Body:
    """The nodes of the graph or of one call, and the outputs of those that are done."""

    def __init__(
        self, nodes: Iterable[Any], given: Mapping[str, Value], wanted: Sequence[str], depth: int
    ) -> None:
        """A placeholder that is given a value stands for it."""
        self.depth = depth
        self.done: dict[str, Outputs] = {name: [value] for name, value in given.items()}
        self.nodes: dict[str, Any] = {}
        for node in nodes:
            if self.nodes.setdefault(node.name, node) is not node:
                raise InvalidArgumentError(f"the model has two nodes named {excerpt(node.name)}")
        self.order = list(self._needed(wanted))
        self.readers: dict[str, list[str]] = defaultdict(list)
        """By node, the op of each that reads it, or "" for whoever wants it."""
        for op_type, names in [("", wanted), *[(node.op, _data(node)) for node in self.order]]:
            for name in names:
                self.readers[_source(name)].append(op_type)

    def _needed(self, wanted: Sequence[str]) -> Iterator[Any]:
        """Each node after its inputs, which a file need not have it."""
        seen = set(self.done)
        waiting = [(_source(name), False) for name in reversed(wanted)]
        while waiting:
            name, is_ready = waiting.pop()
            if is_ready:
                yield self.nodes[name]
            elif name not in seen:
                if name not in self.nodes:
                    raise InvalidArgumentError(
                        f"the model has no node named {excerpt(name)}{suggest(name, self.nodes)}"
                    )
                seen.add(name)
                waiting.append((name, True))
                waiting += [(_source(read), False) for read in reversed(_data(self.nodes[name]))]


class Walk:
    def __init__(
        self, assembly: Assembly, functions: Iterable[Any], fed: Collection[str], is_frozen: bool
    ) -> None:
        """In a frozen graph, constants stand where the variables were."""
        self._assembly, self._fed, self._is_frozen, self._visited = assembly, fed, is_frozen, 0
        self._functions = {function.signature.name: function for function in functions}

    def main(
        self,
        nodes: Iterable[Any],
        given: Mapping[str, Value],
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> dict[str, Value]:
        nodes = [_unwired(node) if node.name in self._fed else node for node in nodes]
        values = self._body(_Body(nodes, given, [*inputs, *outputs], 0), outputs)
        return dict(zip(outputs, values, strict=True))

    def _body(self, body: _Body, wanted: Sequence[str]) -> list[Value]:
        self._visited += len(body.nodes)
        if body.depth > _MAX_DEPTH or self._visited > MAX_VALUES:
            raise TooLargeError(
                f"the model's functions nest past the limit of {_MAX_DEPTH}, "
                f"or expand past that of {MAX_VALUES} nodes"
            )
        for node in body.order:
            inputs = [self._find(body, name) for name in _data(node)]
            body.done[node.name] = self._node(node, inputs, body)
        return [self._find(body, name) for name in wanted]

    def _find(self, body: _Body, name: str) -> Value:
        """The graph writes "node:2", and a function "node:output:2", for a place in that output."""
        source, *rest = name.split(":")
        if source not in body.done:
            self._assembly.refuse("a loop")
        if (outputs := body.done.get(source)) is None:
            return None
        place = rest.pop() if rest else "0"
        if rest and (node := body.nodes.get(source)):
            function = self._functions.get(node.op)
            definition = function.signature if function else protos.definition(node.op)
            spans = {a.name: span for a, span in protos.spans(node, definition.output_arg)}
            outputs = outputs[spans.get(rest[0], slice(0))]
        if not place.isdecimal() or len(place) > 9:
            raise InvalidArgumentError(f"the model has no tensor named {excerpt(name)}")
        if int(place) < len(outputs):
            return outputs[int(place)]
        owner = _title(body.nodes[source].op if source in body.nodes else source)
        self._assembly.refuse(owner, f"its output {':'.join([*rest, place])[:100]}")
        return None

    def _node(self, proto: Any, inputs: Sequence[Any], body: _Body) -> Outputs:
        """What follows a refusal is still looked at, so that one error can list everything."""
        title, is_named = _title(proto.op), not body.depth
        is_input = is_named and proto.op in ("Placeholder", "PlaceholderV2")
        if proto.op in _CALLS or proto.op in self._functions:
            outputs: Outputs = self._call(proto, inputs, body.depth + 1)
        else:
            try:
                if is_input:
                    title = f"input {excerpt(proto.name)}"
                    return [self._input(proto)]
                if proto.op not in RULES:
                    raise UnsupportedError("")
                if any(value is None for value in inputs):
                    return None
                node = Node(proto, inputs, self._assembly.graph)
                if is_named and proto.op == "Const":
                    return [self._weight(proto.name, node.attributes["value"])]
                if node.overwrites and len(body.readers[_source(proto.input[0])]) > 1:
                    raise UnsupportedError("it changes a variable that others read")
                if set(body.readers[proto.name]) == {"Reshape"} and node.keep_unknown_axes():
                    is_named = False
            except OpwireError as error:
                self._assembly.refuse(title, error.detail)
                return None
            outputs = self._assembly.node(title, inputs, node.build, node.evaluate)
        for place, value in enumerate(outputs or ()):
            if is_named and value is not None:
                self._assembly.name(value, f"{proto.name}:{place}" if place else proto.name)
        return outputs

    def _input(self, proto: Any) -> Value:
        attributes = protos.attributes_of(proto)
        return self._assembly.input(proto.name, attributes["shape"], attributes["dtype"])

    def _weight(self, name: str, array: Any) -> Variable:
        """A scalar is seldom a weight, and often an exponent or an epsilon."""
        return self._assembly.weight(name, array, self._is_frozen and array.ndim > 0)

    def _call(self, node: Any, inputs: Sequence[Value], depth: int) -> list[Value]:
        name = node.attr["f"].func.name if node.op in _CALLS and "f" in node.attr else node.op
        function = self._functions.get(name)
        if function is None or len(inputs) != len(function.signature.input_arg):
            raise InvalidArgumentError(
                f"the model has no function {excerpt(name)} of {len(inputs)} inputs"
            )
        given = {a.name: v for a, v in zip(function.signature.input_arg, inputs, strict=True)}
        wanted = [function.ret.get(output.name, "") for output in function.signature.output_arg]
        with self._assembly.graph.naming(f"{node.name[:100]}/"):
            return self._body(_Body(function.node_def, given, wanted, depth), wanted)


def _unwired(node: Any) -> Any:
    """An input with a default, as one that has to be fed."""
    if node.op != "PlaceholderWithDefault":
        return node
    return type(node)(name=node.name, op="Placeholder", attr=node.attr)


def _data(node: Any) -> list[str]:
    return [name for name in node.input if not name.startswith("^")]


def _source(name: str) -> str:
    return name.partition(":")[0]


def _title(op_type: str) -> str:
    return (op_type if op_type.isidentifier() else repr(op_type))[:100]
