"""Reverse-mode differentiation. It knows no op's rule: each op has its own `vjp`."""

from collections.abc import Iterator, Sequence

import numpy as np

from opwire import ops
from opwire.declare.op import Op
from opwire.declare.signature import signature_of
from opwire.errors import InvalidArgumentError, Naming, excerpt
from opwire.graph.order import needed_for, ops_among
from opwire.graph.variable import Variable
from opwire.tensors.dtypes import is_float
from opwire.tensors.spec import describe


def backward(of: Variable, wrt: Sequence[Variable], seed: Variable | None) -> list[Variable]:
    for variable in (of, *wrt):
        if not is_float(variable.dtype):
            raise InvalidArgumentError(
                f"{excerpt(variable.name)}: expected a float dtype, got {describe(variable)}"
            )
    varying = set(wrt)
    path = []
    for op in ops_among(needed_for([of])):
        if any(variable in varying for _, _, variable in _read_inputs(op)):
            varying.update(result for result in op.results if is_float(result.dtype))
            path.append(op)

    found = {of: _seeded(of, seed)}
    for op in reversed(path):
        incoming = [found.get(result) for result in op.results]
        if all(g is None for g in incoming):
            continue
        name = op.results[0].name
        of.graph.prefix = f"{name[:100]}/grad/"
        with Naming("node", name):
            rules = op.vjp(*incoming)
            for place, field, variable in _read_inputs(op):
                if variable not in varying:
                    continue
                if (term := rules[place]) is None:
                    raise InvalidArgumentError(f"{op.op_name} has no gradient rule for {field}")
                if isinstance(term, Variable):
                    term = _fitted(term, variable, op)
                    found[variable] = found[variable] + term if variable in found else term
    of.graph.prefix = ""
    return [found[variable] if variable in found else _zeros_like(variable) for variable in wrt]


def _read_inputs(op: Op) -> Iterator[tuple[int, str, Variable]]:
    """Those whose values reach the outputs, each with its place and field."""
    signature = signature_of(type(op))
    for place, field in enumerate(signature.inputs):
        if field not in signature.shape_only:
            yield place, field, getattr(op, field)


def _seeded(of: Variable, seed: Variable | None) -> Variable:
    if seed is not None:
        with Naming("seed"):
            return ops.BroadcastAs(seed.astype(of.dtype), of).result
    if set(of.shape) - {1}:
        raise InvalidArgumentError(
            f"{excerpt(of.name)}: expected one element, got {describe(of)}; "
            "reduce it, or give a seed"
        )
    return of.graph.lift(np.ones([1] * of.ndim, of.dtype))


def _zeros_like(variable: Variable) -> Variable:
    return ops.BroadcastAs(np.zeros((), variable.dtype), variable).result


def _fitted(gradient: Variable, variable: Variable, op: Op) -> Variable:
    """Undo broadcasting and promotion. An unknown dimension may turn out to be a stretched 1."""
    if gradient.shape != variable.shape or (None in variable.shape and len(op.inputs) > 1):
        gradient = ops.SumAs(gradient, variable).result
    return gradient.astype(variable.dtype)
