"""The backward pass. An op's own rule gives its gradients, or else its formula does."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, TypeAlias

import numpy as np

from opwire.autodiff.masked import MaskedGradient
from opwire.core.dtypes import is_complex, is_inexact
from opwire.core.errors import InvalidArgumentError
from opwire.ir.definition import by_name
from opwire.ir.liveness import read_inputs
from opwire.ir.node import Node, Value, needed_for, next_index
from opwire.ir.signature import field_of

Grads: TypeAlias = Sequence[Value | MaskedGradient | Literal[0] | None]
"""What a gradient rule gives for an op with several inputs. `OpDef.defvjp` explains it."""
Observer: TypeAlias = Callable[[Node], AbstractContextManager[list[Value]]]
"""A context for differentiating one node. The gradients that come of it go into its list."""
_Incoming: TypeAlias = Sequence[MaskedGradient | None]

_broadcast_as, _reshape_as, _real = by_name("broadcast_as"), by_name("reshapeas"), by_name("real")


def backward(
    seeds: Mapping[Value, Value],
    wrt: Sequence[Value],
    *,
    held: Node | None = None,
    observe: Observer = lambda node: nullcontext([]),
) -> list[Value]:
    """The gradients of `wrt`, given those of some outputs, each in its output's shape and dtype.

    No gradient goes through the node that is `held`.
    """
    found = zip(wrt, reached(seeds, wrt, held=held, observe=observe), strict=True)
    return [_broadcast_as(np.zeros((), x.dtype), x) if g is None else g for x, g in found]


def reached(
    seeds: Mapping[Value, Value],
    wrt: Sequence[Value],
    *,
    held: Node | None = None,
    observe: Observer = lambda node: nullcontext([]),
) -> list[Value | None]:
    """Like `backward`, with None in place of zeros for a value that no gradient reaches."""
    nodes = needed_for(seeds, since=min([value.node.index for value in wrt], default=0))
    masked = [(output, MaskedGradient(seed)) for output, seed in seeds.items()]
    found = _propagate([n for n in nodes if n is not held], masked, wrt, _ref, observe)
    return [None if g is None else g.applied() for g in found]


def as_gradient_of(output: Value, gradient: Value) -> Value:
    """A gradient that may be smaller than its output, in that output's shape and dtype."""
    gradient = gradient.astype(output.dtype)
    if gradient.shape != output.shape or None in output.shape:
        gradient = _broadcast_as(gradient, output)
    return gradient


def _ref(value: Value) -> Hashable:
    return value.ref


def _propagate(
    nodes: Iterable[Node],
    seeds: Iterable[tuple[Value, MaskedGradient]],
    wrt: Sequence[Value],
    key: Callable[[Value], Hashable],
    observe: Observer = lambda node: nullcontext([]),
) -> list[MaskedGradient | None]:
    varying, path = set(map(key, wrt)), []
    for node in nodes:
        if keys := {name for name, value in read_inputs(node) if key(value) in varying}:
            varying.update([y.ref for y in node.outputs if is_inexact(y.dtype)])
            path.append((node, keys))

    found: dict[Hashable, MaskedGradient] = {}

    def add(value: Value, term: MaskedGradient) -> Value:
        at = key(value)
        total = found[at] = found[at].plus(term) if at in found else term
        return total.values

    for seed in seeds:
        add(*seed)
    for node, keys in reversed(path):
        incoming = [
            found.get((node, position)) if is_inexact(spec.dtype) else None
            for position, spec in enumerate(node.typed.outputs)
        ]
        if any(incoming):
            with observe(node) as built:
                differentiate = _by_rule if _has_rule(node) else _by_formula
                built += [add(*term) for term in differentiate(node, incoming, keys)]
    return [found.get(key(value)) for value in wrt]


def _has_rule(node: Node) -> bool:
    """Whether the op's own gradient rule applies. Raises if it has not been made right."""
    op = node.op
    if not op.complex_vjp and node.typed.is_complex:
        if "complex" in op.rules:
            return False
        if op.rules:
            raise InvalidArgumentError(f"{op.name} has no gradient rule for complex numbers")
    return bool(op.rules.keys() & {"vjp", "attrs"})


def _by_formula(
    node: Node, incoming: _Incoming, keys: Container[str]
) -> Iterator[tuple[Value, MaskedGradient]]:
    """Builds the op's formula again, and differentiates that. The compiler merges the two."""
    op, body, since = node.op, node.typed.body, next_index()
    # Each input gets a Value of its own, so that one that is given twice has two gradients.
    inputs = {
        key: Value(x.node, x.position, x.spec)
        for key, x in zip(node.typed.inputs, node.inputs, strict=True)
    }
    if body:
        outputs = body.inline(inputs.values())
    elif formula := op.rules.get("formula"):
        built = formula(**op.signature.by_field(inputs.items()), **node.attrs)
        outputs = [built] if isinstance(built, Value) else built
    else:
        names = [key for key in inputs if key in keys and _is_differentiable(node, key)]
        if names:
            raise InvalidArgumentError(f"{op.name} has no gradient rule for {names[0]}")
        return
    own = set(map(id, inputs.values()))
    wrt = [value for key, value in inputs.items() if key in keys]
    seeds = [
        (y, g._replace(values=g.values.astype(y.dtype)))
        for y, g in zip(outputs, incoming, strict=True)
        if g is not None
    ]
    nodes = [inner for inner in needed_for(outputs, since) if inner.index > since]
    found = _propagate(nodes, seeds, wrt, lambda x: id(x) if id(x) in own else x.ref)
    given = [x for key, x in zip(inputs, node.inputs, strict=True) if key in keys]
    yield from ((x, g) for x, g in zip(given, found, strict=True) if g is not None)


def _by_rule(
    node: Node, incoming: _Incoming, keys: Container[str]
) -> Iterator[tuple[Value, MaskedGradient]]:
    attrs = node.op.signature.attrs
    varying = [
        (place, key, value)
        for place, (key, value) in enumerate(zip(node.typed.inputs, node.inputs, strict=True))
        if key in keys and _is_differentiable(node, key)
    ]
    of_inputs: Sequence[Any] = ()
    if node.op.has_bodies:
        gradients = [g and g.applied() for g in incoming]
        of_inputs = node.op.rules["vjp"](node, gradients, {place for place, _, _ in varying})
    elif any(key not in attrs for _, key, _ in varying):
        of_inputs = _input_terms(node, incoming)
    of_attrs = {}
    if "attrs" in node.op.rules and any(key in attrs for _, key, _ in varying):
        of_attrs = _apply(node, "attrs", [g and g.applied() for g in incoming])
    for place, key, value in varying:
        term = of_attrs.get(key) if key in attrs else of_inputs[place]
        if term is None:
            raise InvalidArgumentError(f"{node.op.name} has no gradient rule for {key}")
        if key in attrs:
            yield value, MaskedGradient(_in_dtype_of(value, _reshape_as(term.sum(), value)))
        elif not isinstance(term, int):
            term = MaskedGradient(term) if isinstance(term, Value) else term
            yield value, _fitted(term, value, node)


def _is_differentiable(node: Node, key: str) -> bool:
    """An attribute that counts, or names an axis, is not, even if it came as floats."""
    attr = node.op.signature.attrs.get(key)
    return attr is None or attr.holds is float


def _input_terms(node: Node, incoming: _Incoming) -> Sequence[Any]:
    """The op's own rule, with the masks carried on to its inputs wherever that is possible."""
    op = node.op
    if "vjp" not in op.rules:
        return [None] * len(node.inputs)

    def terms(rule: str, gradients: Sequence[Any]) -> Sequence[Any]:
        found = _apply(node, rule, gradients)
        return found if type(found) in (list, tuple) else [found]

    is_masked = all(g is None or g.mask is not None for g in incoming)
    if is_masked and (op.elementwise or op.pointwise) and len(incoming) == 1 and (g := incoming[0]):
        if "masked" in op.rules:
            return terms("masked", [g])
        found = terms("vjp", [g.values])
        return [g.passed_on(t) if isinstance(t, Value | MaskedGradient) else t for t in found]
    found = terms("vjp", [g and g.applied() for g in incoming])
    if is_masked and op.linear:
        reached = terms("vjp", [g and g.indicator() for g in incoming])
        return [
            MaskedGradient(t, r != 0) if isinstance(t, Value) and isinstance(r, Value) else t
            for t, r in zip(found, reached, strict=True)
        ]
    return found


def _apply(node: Node, rule: str, gradients: Sequence[Any]) -> Any:
    signature, outputs = node.op.signature, node.outputs
    fields = signature.by_field(
        (key, value.astype(node.typed.dtype) if field_of(key) in signature.operands else value)
        for key, value in zip(node.typed.inputs, node.inputs, strict=True)
    )
    inputs = [fields.pop(name) for name in signature.inputs]
    g, out = (gradients[0], outputs[0]) if len(outputs) == 1 else (tuple(gradients), outputs)
    return node.op.rules[rule](g, out, *inputs, **fields, **node.attrs)


def _fitted(gradient: MaskedGradient, value: Value, node: Node) -> MaskedGradient:
    """Undo broadcasting and promotion."""
    if gradient.values.shape != value.shape or _may_be_broadcast(value, node):
        gradient = gradient.summed_as(value)
    return gradient._replace(values=_in_dtype_of(value, gradient.values))


def _in_dtype_of(value: Value, gradient: Value) -> Value:
    """A real value that was promoted has no imaginary part, and so no gradient for one."""
    is_promoted = is_complex(gradient.dtype) and not is_complex(value.dtype)
    return (_real(gradient) if is_promoted else gradient).astype(value.dtype)


def _may_be_broadcast(value: Value, node: Node) -> bool:
    """An unknown dimension may turn out to be a 1, which broadcasts against another input."""
    if None not in value.shape:
        return False
    inputs = node.inputs[: len(node.typed.inputs.keys() - node.op.signature.attrs.keys())]
    if node.op.elementwise or node.op.pointwise:
        return any(n != 1 for x in inputs if x.ref != value.ref for n in x.shape)
    return len(inputs) > 1
