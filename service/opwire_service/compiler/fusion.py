"""The pass that replaces each group of neighboring nodes by one that runs as a generated kernel."""

import math
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

from opwire.core.spec import Array, Tensor, spec_like
from opwire.ir.node import Function, Node, Ref, TypedOp, Value
from opwire.ir.opdef import KernelCall
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.formulas import FLOAT64, FORMULAS, small_power
from opwire_kernels.codegen.program import Domain, DType
from opwire_kernels.codegen.tracer import Scalar, Tracer
from opwire_service.compiler.fusible import Axes, Fusible, Kind, input_axes
from opwire_service.compiler.grouping import Group, find_groups
from opwire_service.compiler.scalar_programs import FUSED


def fuse(function: Function, backend: Backend, known: Mapping[Node, Array]) -> Function:
    """`known` has the parameters whose values never change."""
    size = backend.fuses_from
    if size is None or all(x.size < size for x in _values(function)):
        return function
    groups, members = find_groups(function, size)
    homes = {node: group for group in groups for node in group.members}
    built: dict[Ref, Value] = {x.ref: x for x in function.parameters}
    for last in function.nodes:
        checkpoint()
        if (group := homes.get(last)) and group.position != last.index:
            continue
        if group and _gains(group, members, backend):
            built |= _Fuser(group, members, known).outputs(built.__getitem__)
            continue
        for node in sorted(group.members, key=attrgetter("index")) if group else [last]:
            outputs = node.copy(tuple([built[x.ref] for x in node.inputs]))
            built |= {(node, position): output for position, output in enumerate(outputs)}
    return Function(function.parameters, [built[output.ref] for output in function.outputs])


def _values(function: Function) -> Iterator[Tensor]:
    yield from function.parameters
    for node in function.nodes:
        yield from node.typed.outputs


def _gains(group: Group, members: Mapping[Node, Fusible], backend: Backend) -> bool:
    """One elementwise op is best left to its own kernel, unless it has a power to rewrite."""
    nodes = [node for node in group.members if members[node].kind is not Kind.VIEW]
    if group.reduced or len({node.origin for node in nodes}) > 1:
        return True
    if len(nodes) == 1 and nodes[0].op is FUSED:
        return any(op == "power" for op, _, _ in _attrs(nodes[0])["program"].body)
    return backend.tuned_names.isdisjoint([node.op.kernel for node in nodes])


def _attrs(node: Node) -> dict[str, Any]:
    assert node.typed.call is not None
    return node.typed.call.attrs


class _Fuser(Tracer):
    """Traces a group's members into one program."""

    def __init__(
        self, group: Group, members: Mapping[Node, Fusible], known: Mapping[Node, Array]
    ) -> None:
        super().__init__()
        self._group, self._members, self._known = group, members, known
        self._values: dict[Node, Scalar] = {}
        self._arguments: dict[tuple[Ref, Axes], Scalar] = {}

    def emit(self, op: str, args: tuple[Scalar, ...], dtype: DType) -> Scalar:
        product = small_power(*args) if op == "power" else None
        return super().emit(op, args, dtype) if product is None else product

    def outputs(self, rebuilt: Callable[[Ref], Value]) -> dict[Ref, Value]:
        """The group's outputs, as those of one new node on the rebuilt inputs."""
        group, nodes = self._group, sorted(self._group.members, key=attrgetter("index"))
        for node in nodes:
            self._values[node] = self._trace(node).astype(node.typed.outputs[0].dtype)
        # The first output may overwrite an input, if it has an element for each position.
        results = [node for node in nodes if node in group.outputs]
        results.sort(key=lambda node: group.members[node] != group.every_axis)
        program, constants = self.finish([self._values[node] for node in results])

        shapes = [self._shape(axes) for _, axes in self._arguments]
        outputs = [self._shape(group.members[node]) for node in results]
        domain = Domain(group.sizes, group.reduced, tuple(shapes), tuple(outputs))
        specs = [node.typed.outputs[0] for node in results]
        args = {"constants": constants, "domain": domain, "shapes": [spec.shape for spec in specs]}
        call = KernelCall(specs, extent=domain.size, program=program, **args)
        arguments = tuple([rebuilt(ref) for ref, _ in self._arguments])
        inputs = {f"inputs[{k}]": spec_like(x) for k, x in enumerate(arguments)}
        attrs = {"origins": tuple(dict.fromkeys([node.origin for node in nodes]))}
        fused = Node(
            TypedOp(FUSED, call.outputs, inputs, attrs, object(), call=call),
            arguments,
            nodes[-1].origin,
        )
        return {(node, 0): output for node, output in zip(results, fused.outputs, strict=True)}

    def _trace(self, node: Node) -> Scalar:
        member, attrs = self._members[node], _attrs(node)
        operands = [self._operand(node, x) for x in node.inputs]
        if member.kind is Kind.VIEW:
            return operands[0]
        if node.op is FUSED:
            return self.inline(attrs["program"], operands, attrs["constants"])[-1]
        if member.reduced:
            count = math.prod([member.sizes[axis] for axis in member.reduced])
            attrs = {name: x for name, x in attrs.items() if name not in ("axis", "keep_dims")}
            attrs["count"] = self.constant(count, FLOAT64)
        return FORMULAS[node.op.kernel].trace(*operands, **attrs)

    def _operand(self, node: Node, x: Value) -> Scalar:
        if x.node in self._values:
            return self._values[x.node]
        array = self._known.get(x.node, x.array)
        if array is not None and array.size == 1:
            return self.constant(array.reshape(())[()], x.dtype)
        key = x.ref, input_axes(node, self._members[node], self._group.members[node], x)
        if key not in self._arguments:
            self._arguments[key] = self.input(x.dtype)
        return self._arguments[key]

    def _shape(self, axes: Axes) -> tuple[int, ...]:
        return tuple([n if axis in axes else 1 for axis, n in enumerate(self._group.sizes)])
