"""Adds gradients to a graph. The nodes are named after the node that they differentiate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from opwire.autodiff.backward import as_gradient_of, backward, reached
from opwire.core.dtypes import is_float
from opwire.core.errors import InvalidArgumentError, Naming, excerpt
from opwire.core.spec import describe
from opwire.graph.variable import Variable
from opwire.ir.node import Node, Value, constant


def add_gradients(of: Variable, wrt: Sequence[Variable], seed: Variable | None) -> list[Variable]:
    return list(map(_added(backward, of, wrt, seed).__getitem__, wrt))


def add_reached_gradients(of: Variable, wrt: Sequence[Variable]) -> dict[Variable, Variable]:
    """It leaves out the variables that no gradient reaches."""
    return _added(reached, of, wrt, None)


def _added(
    differentiate: Callable[..., Sequence[Value | None]],
    of: Variable,
    wrt: Sequence[Variable],
    seed: Variable | None,
) -> dict[Variable, Variable]:
    for variable in (of, *wrt):
        if not is_float(variable.dtype):
            raise InvalidArgumentError(
                f"{excerpt(variable.name)}: expected a float dtype, got {describe(variable)}"
            )
    graph, adopted = of.graph, dict[Node, tuple[Variable, ...]]()

    @contextmanager
    def differentiating(node: Node) -> Iterator[list[Value]]:
        name, built = graph.variables_of(node)[0].name, list[Value]()
        with graph.naming(f"{name[:100]}/grad/"), Naming("node", name):
            yield built
            graph.adopt(built, adopted)

    values = differentiate({of.ir: _seed(of, seed)}, [x.ir for x in wrt], observe=differentiating)
    found = {x: g for x, g in zip(wrt, values, strict=True) if g is not None}
    return dict(zip(found, graph.adopt([*found.values()], adopted), strict=True))


def _seed(of: Variable, seed: Variable | None) -> Value:
    if seed is not None:
        with Naming("seed"):
            return as_gradient_of(of.ir, seed.ir)
    if set(of.shape) - {1}:
        raise InvalidArgumentError(
            f"{excerpt(of.name)}: expected one element, got {describe(of)}; "
            "reduce it, or give a seed"
        )
    return constant(np.ones([1] * of.ndim, of.dtype))
