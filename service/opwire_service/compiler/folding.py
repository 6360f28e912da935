"""Works out small values while compiling, on the host, so that no run has to."""

from collections.abc import Mapping, Sequence

import numpy as np

from opwire.core.spec import Array
from opwire.ir.liveness import read_inputs
from opwire.ir.node import CONSTANT, Function, Node, Value, constant
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.errors import BadValueError
from opwire_kernels.portable import PORTABLE
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.scalar_programs import FUSED

FOLDED_ELEMENTS = 256
_FOLDED_WORK = 16 * FOLDED_ELEMENTS
_HOST = Backend()


class Folder:
    """Evaluates the values that follow from constants and shapes alone. Each is tried once."""

    def __init__(self, known: Mapping[Node, Array]) -> None:
        self._found: dict[Node, Sequence[Array] | None] = {n: [x] for n, x in known.items()}

    def __call__(self, value: Value) -> Array | None:
        found, waiting = self._found, [value.node]
        while waiting:
            if (node := waiting[-1]) in found:
                waiting.pop()
            elif node.op is CONSTANT:
                found[node] = [node.attrs["array"]]
            elif not _is_small(node):
                found[node] = None
            elif missing := [x.node for _, x in read_inputs(node) if x.node not in found]:
                waiting += missing
            else:
                found[node] = self._evaluate(node)
        return self._array(value)

    def _array(self, value: Value) -> Array | None:
        outputs = self._found.get(value.node)
        return None if outputs is None else outputs[value.position]

    def _evaluate(self, node: Node) -> Sequence[Array] | None:
        checkpoint()
        if any(self._found[x.node] is None for _, x in read_inputs(node)):
            return None
        call = call_for(node.typed, _HOST)
        if call.kernel.cost * call.extent > _FOLDED_WORK:
            return None
        try:
            with np.errstate(all="ignore"):
                return _HOST.bind(call)[0](*map(self._array, node.inputs))
        except BadValueError:  # The run will refuse it, if it needs this value.
            return None


def fold_constants(function: Function) -> Function:
    """The pass that replaces each small node on constants by its values."""
    fold = Folder({})

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        outputs = node.copy(inputs)
        if inputs and all(x.node.op is CONSTANT for _, x in read_inputs(outputs[0].node)):
            arrays = [*map(fold, outputs)]
            return outputs if arrays[0] is None else [*map(constant, arrays)]
        return outputs

    return function.rewritten(rule)


def _is_small(node: Node) -> bool:
    typed = node.typed
    if typed.call is None or typed.call.at_most or not typed.is_static:
        return False
    sizes = [x.size for x in typed.outputs] + [x.size for _, x in read_inputs(node)]
    return max(sizes) <= FOLDED_ELEMENTS and (node.op is FUSED or node.op.kernel in PORTABLE)
