"""Reverse-mode differentiation. It knows no op's rule: each op has its own `vjp`."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import is_float
from opwire.core.errors import InvalidArgumentError, Naming, excerpt
from opwire.core.spec import describe
from opwire.declare.fields import ArgList
from opwire.declare.op import Grads, Op
from opwire.declare.signature import field_of, signature_of
from opwire.graph.masked import MaskedGradient
from opwire.graph.order import needed_for, ops_among
from opwire.graph.variable import Variable


def of_loss(of: Variable, wrt: Sequence[Variable], seed: Variable | None) -> list[Variable]:
    for variable in (of, *wrt):
        if not is_float(variable.dtype):
            raise InvalidArgumentError(
                f"{excerpt(variable.name)}: expected a float dtype, got {describe(variable)}"
            )
    return backward({of: _seeded(of, seed)}, wrt)


def backward(
    seeds: Mapping[Variable, Variable], wrt: Sequence[Variable], held: Op | None = None
) -> list[Variable]:
    """`seeds` has the gradients of some outputs, each in its output's shape and dtype.

    No gradient goes through the op that is `held`.
    """
    since = min([variable.index for variable in wrt], default=0)
    varying = set(wrt)
    path = []
    for op in ops_among(needed_for(seeds, since)):
        reads = (*_read_inputs(op), *_scalar_args(op))
        if op is not held and any(read[-1] in varying for read in reads):
            varying.update(result for result in op.results if is_float(result.dtype))
            path.append(op)

    graph = next(iter(seeds)).graph
    found = {output: MaskedGradient(seed) for output, seed in seeds.items()}
    for op in reversed(path):
        incoming = [found.get(result) for result in op.results]
        if all(g is None for g in incoming):
            continue
        name = op.results[0].name
        with graph.naming(f"{name[:100]}/grad/"), Naming("node", name):
            for field, variable, term in _terms(op, incoming, varying):
                if term is None:
                    raise InvalidArgumentError(f"{op.op_name} has no gradient rule for {field}")
                found[variable] = found[variable].plus(term) if variable in found else term
    return [found[x].applied() if x in found else _zeros_like(x) for x in wrt]


def _terms(
    op: Op, incoming: Sequence[MaskedGradient | None], varying: Container[Variable]
) -> Iterator[tuple[str, Variable, MaskedGradient | None]]:
    """What an op adds to the gradient of each varying tensor that it reads, unless that is 0."""
    inputs = [read for read in _read_inputs(op) if read[-1] in varying]
    rules = _vjp(op, incoming) if inputs else ()
    for place, field, variable in inputs:
        if isinstance(term := rules[place], Variable):
            term = MaskedGradient(term)
        if isinstance(term, MaskedGradient):
            yield field, variable, _fitted(term, variable, op)
        elif term is None:
            yield field, variable, None
    scalars = [read for read in _scalar_args(op) if read[-1] in varying]
    by_name = op.scalar_vjp(*[g and g.applied() for g in incoming]) if scalars else {}
    for field, variable in scalars:
        if field in by_name:
            total = ops.Reshapeas(by_name[field].sum(), variable).result
            yield field, variable, MaskedGradient(total.astype(variable.dtype))
        else:
            yield field, variable, None


def _vjp(op: Op, incoming: Sequence[MaskedGradient | None]) -> Grads:
    """The op's own rule, with the masks carried on to its inputs wherever that is possible."""
    is_masked = all(g is None or g.mask is not None for g in incoming)
    if is_masked and op.is_pointwise and (g := incoming[0]):
        return op.masked_vjp(g)
    rules = op.vjp(*[g and g.applied() for g in incoming])
    if is_masked and op.is_linear:
        reached = op.vjp(*[g and g.indicator() for g in incoming])
        rules = [
            MaskedGradient(t, r != 0) if isinstance(t, Variable) and isinstance(r, Variable) else t
            for t, r in zip(rules, reached, strict=True)
        ]
    return rules


def _read_inputs(op: Op) -> Iterator[tuple[int, str, Variable]]:
    """Those whose values reach the outputs, each with its place and field."""
    shape_only = signature_of(type(op)).shape_only
    variable: Any
    for place, (key, variable) in enumerate(op.keyed_inputs.items()):
        if field_of(key) not in shape_only:
            yield place, key, variable


def _scalar_args(op: Op) -> Iterator[tuple[str, Variable]]:
    """Real-valued args that came as variables."""
    signature = signature_of(type(op))
    for name in signature.tensor_args:
        is_real = signature.args[name].arg_list is ArgList.T_ARGS
        if is_real and isinstance(value := getattr(op, name), Variable):
            yield name, value


def stretched(gradient: Variable, output: Variable) -> Variable:
    """A gradient that may be smaller than its output, in that output's shape and dtype."""
    gradient = gradient.astype(output.dtype)
    if gradient.shape == output.shape and None not in output.shape:
        return gradient
    return ops.BroadcastAs(gradient, output).result


def _seeded(of: Variable, seed: Variable | None) -> Variable:
    if seed is not None:
        with Naming("seed"):
            return stretched(seed, of)
    if set(of.shape) - {1}:
        raise InvalidArgumentError(
            f"{excerpt(of.name)}: expected one element, got {describe(of)}; "
            "reduce it, or give a seed"
        )
    return of.graph.lift(np.ones([1] * of.ndim, of.dtype))


def _zeros_like(variable: Variable) -> Variable:
    return ops.BroadcastAs(np.zeros((), variable.dtype), variable).result


def _fitted(gradient: MaskedGradient, variable: Variable, op: Op) -> MaskedGradient:
    """Undo broadcasting and promotion."""
    if gradient.values.shape != variable.shape or _may_be_stretched(variable, op):
        gradient = gradient.summed_as(variable)
    return gradient._replace(values=gradient.values.astype(variable.dtype))


def _may_be_stretched(variable: Variable, op: Op) -> bool:
    """An unknown dimension may turn out to be a 1, which another input stretches."""
    if None not in variable.shape:
        return False
    if op.is_pointwise:
        return any(set(x.shape) - {1} for x in op.inputs if x is not variable)
    return len(op.inputs) > 1
