"""The pass that gives a GPU's matrix products their half-precision operands as they are."""

from collections.abc import Sequence
from dataclasses import replace

from opwire.core.spec import spec_like
from opwire.ir.node import Function, Node, Value
from opwire_kernels.backend import Backend
from opwire_service.compiler.scalar_programs import FUSED


def skip_widening(function: Function, backend: Backend) -> Function:
    """The product is still summed in float32, which holds each of its terms exactly."""
    if not backend.multiplies_halves:
        return function

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        if node.op.kernel != "matmul" or not node.typed.is_static:
            return node.copy(inputs)
        x, y = map(_before_widening, inputs[:2])
        if x.dtype != y.dtype or x.dtype.name not in backend.multiplies_halves:
            return node.copy(inputs)
        inputs = (x, y, *inputs[2:])
        specs = dict(zip(node.typed.inputs, map(spec_like, inputs), strict=True))
        typed = replace(node.typed, inputs=specs, key=(node.typed.key, x.dtype))
        return Node(typed, inputs, node.origin).outputs

    return function.rewritten(rule)


def _before_widening(x: Value) -> Value:
    call = x.node.typed.call if x.node.op is FUSED else None
    is_cast = call is not None and [op for op, _, _ in call.attrs["program"].body] == ["cast"]
    return x.node.inputs[0] if is_cast and x.dtype.name == "float32" and x.size else x
