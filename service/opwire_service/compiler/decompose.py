"""The pass that checks a program against real shapes, and opens its composites."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from opwire import OpwireError
from opwire.core.dtypes import is_half
from opwire.core.spec import Spec
from opwire.core.symint import ShapeCache
from opwire.ir.definition import Composite
from opwire.ir.node import CONSTANT, SIZES, Function, Node, TypedOp, Value, parameter
from opwire.ir.opdef import KernelCall
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler import regions
from opwire_service.compiler.duplicates import merge_duplicates
from opwire_service.compiler.folding import Folder
from opwire_service.compiler.program import Program
from opwire_service.compiler.scalar_programs import join_scalars

_fused_ops: ShapeCache[Function] = ShapeCache(capacity=1 << 16)


def decompose(program: Program, specs: Sequence[Spec], backend: Backend) -> Function:
    """Every node of the result is a constant, has a kernel, or is not static.

    A node is not static if a shape or an attribute of it depends on data. The run compiles such a
    node once it knows them: by itself or, if there are many, as part of a region.
    """
    parameters = [*map(parameter, specs)]
    known = {parameters[place].node: array for place, array in program.known.items()}
    decomposer = Decomposer(backend, Folder(known, pins=True), fuses=True)

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        place, typed, node = program.place, node.typed, node.origin or node
        try:
            typed, inputs = decomposer.specialized(typed, inputs)
            place = lambda node: f"{program.label(node)}: "  # noqa: E731
            return decomposer.opened(typed, inputs, node)
        except OpwireError as error:
            checkpoint()  # A cancellation is no fault of the node's.
            raise error.with_message(place(node) + error.detail) from None

    def opened(function: Function) -> Function:
        return Function(parameters, function.inline(parameters, rule))

    function = opened(program.function)
    if sum([not node.typed.is_static for node in function.nodes]) < regions.MIN_DYNAMIC_NODES:
        return function
    return opened(outlined) if (outlined := regions.with_regions(program)) else function


class Decomposer:
    def __init__(self, backend: Backend, fold: Folder, fuses: bool) -> None:
        self._backend, self._fold, self._fuses = backend, fold, fuses
        # A long graph has few distinct ops, so these spare most of its nodes the global caches.
        self._retyped: dict[Hashable, tuple[TypedOp, Sequence[Spec]]] = {}
        self._kernels: dict[TypedOp, Function] = {}

    def specialized(
        self, typed: TypedOp, inputs: tuple[Value, ...]
    ) -> tuple[TypedOp, tuple[Value, ...]]:
        """The op checked against these inputs, with each dynamic attribute that folds."""
        specs = [x.spec for x in inputs]
        if seen := self._retyped.get(alike := (typed, *map(id, specs))):
            return seen[0], inputs
        keyed, attrs = dict(zip(typed.inputs, inputs, strict=True)), typed.op.signature.dynamic
        folded = {key: self._fold(value) for key, value in keyed.items() if key in attrs}
        known = {key: array for key, array in folded.items() if array is not None}
        if known or any(keyed[key].shape != spec.shape for key, spec in typed.inputs.items()):
            typed = typed.retyped(inputs, known)
            inputs = tuple([keyed[key] for key in typed.inputs])
        if not folded:  # The entry keeps the specs, so that no other takes their ids.
            self._retyped[alike] = typed, specs
        return typed, inputs

    def opened(
        self, typed: TypedOp, inputs: tuple[Value, ...], origin: Node | None
    ) -> Sequence[Value]:
        checkpoint()
        op, is_static = typed.op, typed.is_static

        def part(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            if node.op is CONSTANT or node.op is SIZES:
                return node.outputs
            return self.opened(*self.specialized(node.typed, inputs), origin)

        def placed(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            return (node if node.op is CONSTANT else Node(node.typed, inputs, origin)).outputs

        if kernel := self._kernels.get(typed):
            return kernel.inline(inputs, placed)
        if is_static and self._is_tuned_whole(typed):
            typed = replace(typed, body=None, call=KernelCall(typed.outputs, **typed.attrs))
        elif is_static and op.elementwise and self._fuses:
            self._kernels[typed] = self._as_one_kernel(typed)
            return self._kernels[typed].inline(inputs, placed)
        elif is_static and typed.body and (inner := self._widened_kernel(typed)):
            # The backend narrows the kernel's results. A cast would round a float64 one twice.
            inputs = tuple(Function(typed.body.parameters, inner.inputs).inline(inputs, part))
            call = inner.typed.call or KernelCall(typed.outputs, **typed.attrs)
            typed = replace(inner.typed, outputs=typed.outputs, key=typed.key, body=None, call=call)
        elif typed.body and (is_static or not op.elementwise):
            return typed.body.inline(inputs, part)
        assert typed.call or not is_static, f"{op.name} gave no formula, though all is known"
        return Node(typed, inputs, origin).outputs

    def _is_tuned_whole(self, typed: TypedOp) -> bool:
        """Whether the backend has a kernel for this composite, in these dtypes."""
        op, specs = typed.op, [*typed.inputs.values()]
        kernel = self._backend.tuned_kernel(op.kernel, specs)
        if not isinstance(op, Composite) or kernel is None:
            return False
        is_cast = op.working_dtypes(typed.inputs, typed.dtype) != [spec.dtype for spec in specs]
        return not is_cast and (kernel.takes is None or kernel.takes(*specs, **typed.attrs))

    def _widened_kernel(self, typed: TypedOp) -> Node | None:
        """For an op on half types: the same op in float32, if that is a single kernel."""
        op = typed.op
        if typed.body and is_half(typed.dtype) and not (op.elementwise or op.sized_by_values):
            for node in typed.body.nodes:
                if node.op is op and (node.typed.call or self._is_tuned_whole(node.typed)):
                    return node
        return None

    def _as_one_kernel(self, typed: TypedOp) -> Function:
        key = typed.key, self._backend.tuned_names, *[x.shape for x in typed.inputs.values()]
        if (function := _fused_ops.get(key)) is None:
            parameters = tuple(map(parameter, typed.inputs.values()))
            unfused = Decomposer(self._backend, Folder({}, pins=True), fuses=False)
            function = Function(parameters, unfused.opened(typed, parameters, None))
            size = len(function.nodes)
            function = _fused_ops.put(key, join_scalars(merge_duplicates(function)), size)
        return function
