"""The pass that hands a product the elementwise work that follows it, as an epilogue."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opwire.core.spec import spec_like
from opwire.ir.node import Function, Node, Value
from opwire.ir.opdef import KernelCall
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.epilogue import Epilogue, Varies
from opwire_kernels.codegen.program import Domain, Shape
from opwire_kernels.codegen.tracer import Tracer
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.scalar_programs import FUSED

# A kernel goes through its result in small tiles, which is a slow way to stream many arrays.
_MAX_OPERANDS = 8
_CHEAP = {"add", "cast", "divide", "multiply", "negative", "subtract"}


def fuse_epilogues(function: Function, backend: Backend) -> Function:
    """A kernel whose only reader is a scalar program takes that program's place."""
    producers = {node for node in function.nodes if _takes_epilogue(node, backend)}
    if not producers:
        return function
    reads = Counter([x.node for node in function.nodes for x in node.inputs])
    reads.update([output.node for output in function.outputs])

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        checkpoint()
        for place, x in enumerate(node.inputs) if node.op is FUSED else ():
            is_own = x.node in producers and reads[x.node] == 1
            if is_own and (epilogue := _as_epilogue(node, place)):
                operands = inputs[:place] + inputs[place + 1 :]
                return _joined(inputs[place].node, epilogue, operands, node)
        return node.copy(inputs)

    return function.rewritten(rule)


def _takes_epilogue(node: Node, backend: Backend) -> bool:
    typed = node.typed
    if node.op.kernel not in backend.epilogue_names or typed.call is None or not typed.is_static:
        return False
    return backend.takes_epilogue(call_for(typed, backend))


def _as_epilogue(node: Node, place: int) -> Epilogue | None:
    """The node's program, as an epilogue of one of its inputs."""
    assert node.typed.call is not None
    attrs, outputs = node.typed.call.attrs, node.typed.outputs
    shapes: list[Any] = [x.shape for x in (*node.inputs, outputs[0])]
    program, domain = attrs["program"], attrs.get("domain")
    domain = domain or Domain.of_broadcast(shapes[:-1], shapes[-1])
    if domain.reduced or len(node.inputs) + len(outputs) > _MAX_OPERANDS:
        return None
    if any(shape != domain.shape for shape in (domain.inputs[place], *domain.outputs)):
        return None
    others = domain.inputs[:place] + domain.inputs[place + 1 :]
    operands = [_varies(shape, domain.shape, shapes[place][-1]) for shape in others]
    if None in operands:
        return None

    tracer = Tracer()
    first = tracer.input(program.inputs[place])
    inputs = [first if k == place else tracer.input(x) for k, x in enumerate(program.inputs)]
    values = tracer.inline(program, inputs, attrs["constants"])
    program, constants = tracer.finish([values[number] for number in program.outputs])
    epilogue = Epilogue(program, tuple([x for x in operands if x is not None]), constants)
    return None if _repeats_work(epilogue) else epilogue


def _repeats_work(epilogue: Epilogue) -> bool:
    """Whether it does slow work on scalars alone, such as Adam's powers, anew for each vector."""
    program = epilogue.program
    varies = [True, *map(any, epilogue.operands), *[False] * len(program.constants)]
    for instruction in program.body:
        varies.append(any(varies[number] for number in instruction.args))
        if not (varies[-1] or instruction.op in _CHEAP):
            return True
    return False


def _varies(shape: Shape, whole: Shape, width: int) -> Varies | None:
    """None if the operand is broadcast along some axes of the rows, but not along all."""
    is_long = [own != 1 for own, size in zip(shape, whole, strict=True) if size != 1]
    by_column = is_long.pop() if width != 1 else False
    return Varies(any(is_long), by_column) if len(set(is_long)) < 2 else None


def _joined(
    producer: Node, epilogue: Epilogue, operands: tuple[Value, ...], reader: Node
) -> Sequence[Value]:
    typed = producer.typed
    assert typed.call is not None
    args = {**typed.call.attrs, "epilogue": epilogue, "result": typed.outputs[0]}
    call = KernelCall(reader.typed.outputs, extent=typed.call.extent, **args)
    specs = {**typed.inputs, **{f"operands[{k}]": spec_like(x) for k, x in enumerate(operands)}}
    attrs = {**typed.attrs, "origins": tuple(dict.fromkeys([*producer.origins, *reader.origins]))}
    typed = replace(typed, outputs=call.outputs, inputs=specs, attrs=attrs, key=object(), call=call)
    return Node(typed, producer.inputs + operands, producer.origin).outputs
