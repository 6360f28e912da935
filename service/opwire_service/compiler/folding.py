"""Works out small values while compiling, on the host, so that no run has to."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opwire.core.spec import Array
from opwire.core.symint import SymbolicKey, has_symbols
from opwire.ir.liveness import read_inputs
from opwire.ir.node import (
    CONSTANT,
    PARAMETER,
    SIZES,
    Function,
    Node,
    TypedOp,
    Value,
    constant,
    sizes,
)
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.errors import BadValueError
from opwire_kernels.portable import PORTABLE
from opwire_service.compiler import size_arithmetic
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.scalar_programs import FUSED
from opwire_service.compiler.size_arithmetic import array_of, is_symbolic, pinned
from opwire_service.compiler.template import with_pinned_sizes

FOLDED_ELEMENTS = 256
_FOLDED_WORK = 16 * FOLDED_ELEMENTS
_HOST = Backend()


class Folder:
    """Evaluates the values that follow from constants and shapes alone. Each is tried once.

    An array with symbolic sizes in it has the dtype `object`. A folder that `pins` fixes such
    sizes wherever it needs their numbers, and any other gives up there.
    """

    def __init__(self, known: Mapping[Node, Array], *, pins: bool = False) -> None:
        self._pins = pins
        self._found: dict[Node, Sequence[Array] | None] = {n: [x] for n, x in known.items()}
        self._is_constant = dict.fromkeys(known, True)

    def __call__(self, value: Value) -> Array | None:
        if self._pins and not self._follows_from_constants(value.node):
            return None  # Evaluating the parts that do could pin sizes for nothing.
        found, waiting = self._found, [value.node]
        while waiting:
            if (node := waiting[-1]) in found:
                waiting.pop()
            elif node.op is CONSTANT:
                found[node] = [node.attrs["array"]]
            elif node.op is SIZES:
                (spec,) = node.typed.outputs
                found[node] = [array_of(node.attrs["elements"], spec.shape, spec.dtype)]
            elif not _is_small(node, self._pins):
                found[node] = None
            elif missing := [x.node for _, x in read_inputs(node) if x.node not in found]:
                waiting += missing
            else:
                found[node] = self._evaluate(node)
        return self._array(value)

    def _follows_from_constants(self, last: Node) -> bool:
        answers, waiting = self._is_constant, [last]
        while waiting:
            checkpoint()
            if (node := waiting[-1]) in answers:
                waiting.pop()
            elif node.op is PARAMETER or not node.typed.is_static:
                answers[node] = False
            elif missing := [x.node for _, x in read_inputs(node) if x.node not in answers]:
                waiting += missing
            else:
                answers[node] = all(answers[x.node] for _, x in read_inputs(node))
        return answers[last]

    def _array(self, value: Value) -> Array | None:
        outputs = self._found.get(value.node)
        return None if outputs is None else outputs[value.position]

    def _evaluate(self, node: Node) -> Sequence[Array] | None:
        checkpoint()
        if any(self._found[x.node] is None for _, x in read_inputs(node)):
            return None
        call, inputs = call_for(node.typed, _HOST), [*map(self._array, node.inputs)]
        if call.kernel.cost * call.extent > _FOLDED_WORK:
            return None
        if _has_symbols(node.typed):
            call = with_pinned_sizes(call)
        run = _HOST.bind(call)[0]
        try:
            with np.errstate(all="ignore"):
                if not any(map(is_symbolic, inputs)):
                    return run(*inputs)
                outputs = size_arithmetic.evaluate(node, run, inputs)
                if outputs is None and self._pins:
                    return run(*map(pinned, inputs, [x.dtype for x in node.inputs]))
                return outputs
        except BadValueError:  # The run will refuse it, if it needs this value.
            return None


def fold_constants(function: Function) -> Function:
    """The pass that replaces each small node on constants by its values."""
    if all(node.inputs and not node.op.signature.shape_only for node in function.nodes):
        return function
    fold = Folder({})

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
        checkpoint()
        outputs = node.copy(inputs)
        if inputs and all(x.node.op in (CONSTANT, SIZES) for _, x in read_inputs(outputs[0].node)):
            arrays = [*map(fold, outputs)]
            return outputs if arrays[0] is None else [*map(_as_value, arrays, outputs)]
        return outputs

    return function.rewritten(rule)


def _has_symbols(typed: TypedOp) -> bool:
    """In a shape or an attribute."""
    return type(typed.key) is SymbolicKey or any(
        has_symbols(x.shape) for x in typed.inputs.values()
    )


def _as_value(array: Any, like: Value) -> Value:
    return sizes(array.flat, like.spec) if is_symbolic(array) else constant(array)


def _is_small(node: Node, pins: bool) -> bool:
    typed = node.typed
    if typed.call is None or typed.call.at_most or not typed.is_static or node.op.impure:
        return False
    if not pins and _has_symbols(typed):
        return False
    counts = [x.size for x in typed.outputs] + [x.size for _, x in read_inputs(node)]
    is_portable = node.op is FUSED or node.op.kernel in PORTABLE
    return is_portable and all(count <= FOLDED_ELEMENTS for count in counts)
