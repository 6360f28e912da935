"""The gradients of loops and branches.

A loop saves the carries with which each step began. Its gradient is a scan back over them, whose
body computes a step again and differentiates it. A branch is computed again in the same way.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from opwire.autodiff.backward import Grads, backward
from opwire.core.dtypes import is_inexact
from opwire.core.errors import InvalidArgumentError, Naming
from opwire.core.spec import Tensor
from opwire.ir import Value, by_name
from opwire.ir.body import Body, is_impure
from opwire.ir.node import Node, needed_for, next_index, parameter
from opwire.ir.tracing import Trace, Tracer
from opwire.primitives.casting import widened
from opwire.primitives.control import cond, scan, while_loop, with_rows
from opwire.primitives.shape import identity, reshape_as, zeros_like


@scan.defvjp
@while_loop.defvjp
def _(node: Node, g: Sequence[Value | None], varying: set[int]) -> Grads:
    _check_repeatable(node)
    attrs, operands, body = node.attrs, node.inputs, node.attrs["body"]
    carries = len(body.outputs) if attrs["num_carries"] is None else attrs["num_carries"]
    whole = carries + attrs.get("num_xs", 0)
    seeded = [k for k, gradient in enumerate(g) if gradient is not None]
    useful = body.sources(seeded, carries, _is_inexact) | {k for k in seeded if k < carries}
    active = sorted(useful & _spread(body, varying, carries))
    carried, summed = [k for k in active if k < carries], [k for k in active if k >= whole]
    stacked, ys = [k for k in active if carries <= k < whole], [k for k in seeded if k >= carries]
    terms: list[Any] = [0] * len(operands)
    if not active:
        return terms

    # The compiler merges this with the loop itself, and stacks only what is read.
    saving = body.giving([*body.outputs, *body.parameters[:carries]])
    again = by_name(node.op.name).outputs(
        operands, **{**attrs, "body": saving, "num_carries": carries}
    )
    history = again[len(body.outputs) :]
    start: list[Any] = [zeros_like(again[k]) if g[k] is None else g[k] for k in carried]
    start += [widened(zeros_like(operands[k])) for k in summed]
    xs: list[Any] = [*history, *operands[carries:whole], *[g[k] for k in ys]]
    tracer = Tracer()

    def step(*given: Value) -> list[Value]:
        parts = iter(given)
        of_carries, totals, rows, of_ys = (
            list(islice(parts, count)) for count in (len(carried), len(summed), whole, len(ys))
        )
        seeds = dict(zip([*carried, *ys], [*of_carries, *of_ys], strict=True))
        found = _pullback(tracer, body, [*rows, *operands[whole:]], seeds, active)
        totals = [total + widened(found[k]) for total, k in zip(totals, summed, strict=True)]
        return [*map(found.__getitem__, carried), *totals, *map(found.__getitem__, stacked)]

    trace = tracer.trace(step, with_rows([*start, *xs], len(start), len(xs)))
    smallest = min(operands[carries:whole] or history, key=lambda x: (None in x.shape[1:], x.size))
    xs = _only_those_read(trace, len(start), xs, smallest)
    counts = {"num_carries": len(start), "num_xs": len(xs), "reverse": not attrs.get("reverse")}
    results = tracer.apply(scan, [*start, *xs], {"body": trace}, **counts)
    for k, result in zip([*carried, *summed, *stacked], results, strict=True):
        terms[k] = result
    return terms


@cond.defvjp
def _(node: Node, g: Sequence[Value | None], varying: set[int]) -> Grads:
    _check_repeatable(node)
    seeds = {k: gradient for k, gradient in enumerate(g) if gradient is not None}
    useful = set().union(*[body.sources(seeds, 0, _is_inexact) for body in node.attrs.values()])
    active = [k for k in sorted(useful) if k + 1 in varying]
    terms: list[Any] = [0] * len(node.inputs)
    tracer = Tracer()

    def differentiated(body: Body) -> Trace:
        def branch(*given: Value) -> list[Value]:
            return [*_pullback(tracer, body, given, seeds, active).values()]

        return tracer.trace(branch, body.parameters)

    if active:
        traces = {name: differentiated(body) for name, body in node.attrs.items()}
        for k, result in zip(active, tracer.apply(cond, node.inputs, traces), strict=True):
            terms[k + 1] = result
    return terms


def _check_repeatable(node: Node) -> None:
    if is_impure(node.typed):
        raise InvalidArgumentError(
            "a random op with no seed would draw again for its gradient; give the body a seed"
        )


def _pullback(
    tracer: Tracer, body: Body, given: Sequence[Value], seeds: dict[int, Value], wrt: Sequence[int]
) -> dict[int, Value]:
    """By place, the gradients of some of a body's arguments, given those of some outputs."""
    # One outer value may be several arguments, or be computed from another.
    arguments = [identity(x) if k in wrt else x for k, x in enumerate(given)]
    outputs, names = body.apply(arguments, tracer.names), tracer.names

    @contextmanager
    def naming(node: Node) -> Iterator[list[Value]]:
        name, since, built = names.get(node, node.op.name), next_index(), list[Value]()
        with Naming("node", name):
            yield built
        for new in needed_for(built, since):
            if new.index > since:
                names[new] = f"{name[:100]}/grad/{new.op.name}"

    weighed = {identity(outputs[k]): _in_shape_of(outputs[k], g) for k, g in seeds.items()}
    gradients = backward(weighed, [arguments[k] for k in wrt], observe=naming)
    return dict(zip(wrt, gradients, strict=True))


def _in_shape_of(output: Value, gradient: Value) -> Value:
    return gradient if gradient.shape == output.shape else reshape_as(gradient, output)


def _spread(body: Body, places: set[int], carries: int) -> set[int]:
    """The parameters in these places, and the carries that come to depend on them."""
    readers: dict[Node, list[Node]] = defaultdict(list)
    edges = [(x, node) for node in body.nodes for x in node.inputs]
    edges += zip(body.outputs[:carries], [x.node for x in body.parameters], strict=False)
    for value, reader in edges:
        if _is_inexact(value):
            readers[value.node].append(reader)
    waiting, reached = [body.parameters[k].node for k in places], set[Node]()
    while waiting:
        if (node := waiting.pop()) not in reached:
            reached.add(node)
            waiting += readers[node]
    return {k for k, x in enumerate(body.parameters) if x.node in reached}


def _only_those_read(trace: Trace, first: int, xs: list[Any], spare: Value) -> list[Value]:
    """Drop the xs that a traced step never reads. If that is all, `spare` gives the length."""
    needed = set(needed_for(trace.outputs))
    read = [
        pair for pair in zip(xs, trace.parameters[first:], strict=True) if pair[1].node in needed
    ]
    read = read or [(spare, parameter(with_rows([spare], 0, 1)[0]))]
    trace.parameters[first:] = [own for _, own in read]
    return [x for x, _ in read]


def _is_inexact(value: Tensor) -> bool:
    return is_inexact(value.dtype)
