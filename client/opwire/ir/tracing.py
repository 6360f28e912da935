"""Makes bodies of Python functions, by calling them on symbolic tensors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opwire.core.dtypes import INT64
from opwire.core.spec import Array, Tensor, spec_of
from opwire.ir.body import MAX_CONSTANT, Body, is_impure
from opwire.ir.definition import Definition, by_name
from opwire.ir.node import (
    CONSTANT,
    PARAMETER,
    Node,
    Ref,
    Value,
    constant,
    needed_for,
    next_index,
    parameter,
)

_get_seed, _philox = by_name("get_seed"), by_name("philox")


@dataclass
class Trace:
    """A body, with the outer tensors that it uses."""

    parameters: list[Value]
    outputs: list[Value] = field(default_factory=list)
    names: dict[Node, str] = field(default_factory=dict)
    captured: dict[Ref, tuple[Any, Value]] = field(default_factory=dict)
    """For each outer value: the caller's tensor, and the parameter that stands for it."""


class Tracer:
    """Traces functions of `Value`s. A subclass does so for another kind of symbolic tensor."""

    def __init__(self) -> None:
        self.names: dict[Node, str] = {}
        """What errors are to call the nodes that a function builds."""

    def lift(self, tensor: Tensor) -> Any:
        return tensor if isinstance(tensor, Value) else constant(tensor)

    def trace(self, function: Callable[..., Iterable[Any]], likes: Sequence[Tensor]) -> Trace:
        """Call the function on parameters that are like these tensors.

        Every node that it builds is part of the body, even one that uses no parameter.
        """
        since, parameters = next_index(), [*map(parameter, likes)]
        outputs = [*map(self.lift, function(*parameters))]
        return self._closed(parameters, outputs, since)

    def apply(
        self, op: Definition, operands: Sequence[Any], traces: Mapping[str, Trace], **attrs: Any
    ) -> tuple[Any, ...]:
        """An op on bodies. What any of them captured goes after the operands, and to them all."""
        captured = {ref: x for t in traces.values() for ref, (x, _) in t.captured.items()}
        for name, trace in traces.items():
            own = trace.captured
            rest = [own[ref][1] if ref in own else parameter(x) for ref, x in captured.items()]
            attrs[name] = Body([*trace.parameters, *rest], trace.outputs, trace.names)
        tensors = [*map(self.lift, operands), *captured.values()]
        if not any(attrs[name].is_impure for name in traces):
            return op.outputs(tensors, **attrs)
        # Fresh seeds become functions of one from outside, so that a gradient can draw them again.
        is_loop = "body" in traces
        for stream, name in enumerate(traces):
            attrs[name] = _seeded(attrs[name], stream, is_carried=name == "body")
        if attrs.get("num_carries") is not None:
            attrs["num_carries"] += 1
        tensors.insert(not is_loop, self.lift(_get_seed()))
        return op.outputs(tensors, **attrs)[is_loop:]

    def _outer(self, value: Value) -> Any:
        """The caller's tensor for a value from outside a body."""
        return value

    def _constant(self, value: Value) -> Array | None:
        """The value's elements, if a body may have a copy of them."""
        return value.array

    def _closed(self, parameters: list[Value], outputs: Sequence[Value], since: int) -> Trace:
        trace, built = Trace(parameters), {x.ref: x for x in parameters}

        def inside(value: Value) -> Value:
            if value.ref not in built:
                if value.size <= MAX_CONSTANT and (array := self._constant(value)) is not None:
                    built[value.ref] = constant(array)
                else:
                    built[value.ref] = own = parameter(value)
                    trace.captured[value.ref] = self._outer(value), own
            return built[value.ref]

        for node in needed_for(outputs, since):
            if node.index > since and node.op not in (PARAMETER, CONSTANT):
                copy = Node(node.typed, tuple(map(inside, node.inputs)))
                built |= {(node, y.position): y for y in copy.outputs}
                trace.names[copy] = self.names.get(node, "")
        trace.outputs += map(inside, outputs)
        return trace


def _seeded(body: Body, stream: int, is_carried: bool) -> Body:
    """The body with a new first parameter, from which each of its fresh seeds follows."""
    seed, names = parameter(spec_of((), INT64)), dict[Node, str]()

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if not inputs and is_impure(node.typed):
            return [_philox(seed, body.numbers[node, 0], stream, False).astype(INT64)]
        outputs = node.copy(inputs)
        names[outputs[0].node] = body.names[node]
        return outputs

    outputs = body.inline(body.parameters, rule)
    return Body([seed, *body.parameters], [*[seed + 1] * is_carried, *outputs], names)
