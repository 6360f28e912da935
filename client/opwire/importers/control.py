"""Builds a model's loops and branches from functions that import their bodies."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from opwire.core.spec import Spec, describe, spec_like
from opwire.graph.graph import Graph
from opwire.graph.variable import Variable
from opwire.importers.base import Imported, UnsupportedError
from opwire.ir.tracing import Trace
from opwire.primitives import control

Part: TypeAlias = Callable[..., Sequence[Imported]]
"""Imports a body on the variables that it is given, and gives its outputs."""


class IncompleteError(Exception):
    """Something inside a body could not be imported, and has been reported."""


def branch(flag: Variable, if_true: Part, if_false: Part) -> list[Variable]:
    tracer = flag.graph.tracer()
    traces = _all_traced(flag.graph, {"if_true": if_true, "if_false": if_false}, [])
    return list(tracer.apply(control.cond, [flag], traces))


def loop(graph: Graph, start: Sequence[Variable], cond: Part, body: Part) -> list[Variable]:
    """The last carries, and the body's other outputs stacked."""
    specs, step = _settled(graph, body, start, [])
    traces = {"cond": _all_traced(graph, {"": cond}, specs)[""], "body": step}
    return list(graph.tracer().apply(control.while_loop, start, traces, num_carries=len(start)))


def scan(start: Sequence[Variable], xs: Sequence[Variable], body: Part) -> list[Variable]:
    graph = xs[0].graph
    control.scan_length(xs, 0, len(xs))
    _, step = _settled(graph, body, start, control.with_rows(xs, 0, len(xs)))
    counts = {"num_carries": len(start), "num_xs": len(xs)}
    return list(graph.tracer().apply(control.scan, [*start, *xs], {"body": step}, **counts))


def _settled(
    graph: Graph, body: Part, start: Sequence[Variable], rows: Sequence[Spec]
) -> tuple[list[Spec], Trace]:
    """A carry may change size, so the body is imported again until it assumes no size that does."""
    specs = [*map(spec_like, start)]
    while True:
        trace = _all_traced(graph, {"": body}, [*specs, *rows])[""]
        if len(trace.outputs) < len(specs):
            raise UnsupportedError(f"its body has {len(trace.outputs)} outputs")
        wider = []
        for x, y in zip(specs, trace.outputs, strict=False):
            if (x.ndim, x.dtype) != (y.ndim, y.dtype):
                raise UnsupportedError(f"a value changes from {describe(x)} to {describe(y)}")
            wider.append(Spec(control.either(x.shape, y.shape), x.dtype))
        if wider == specs:
            return specs, trace
        specs = wider


def _all_traced(graph: Graph, parts: dict[str, Part], specs: Sequence[Spec]) -> dict[str, Trace]:
    """Every part is tried, so that one error lists all that is unsupported."""
    lacking: list[None] = []

    def traced(part: Part) -> Trace:
        def present(*given: Variable) -> list[Variable]:
            outputs = part(*given)
            lacking.extend([y for y in outputs if y is None])
            return [y for y in outputs if y is not None]

        return graph.tracer().trace(present, specs)

    traces = {name: traced(part) for name, part in parts.items()}
    if lacking:
        raise IncompleteError
    return traces
