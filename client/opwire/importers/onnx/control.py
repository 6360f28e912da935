"""ONNX's `If`, `Loop` and `Scan`. Their rules get each subgraph as a function of its inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.importers import control
from opwire.importers.base import Imported, UnsupportedError
from opwire.importers.shapes import as_arg, normalize_axis


class Subgraph:
    def __init__(self, proto: Any, convert: Callable[[Sequence[Variable]], list[Imported]]) -> None:
        self.proto, self._convert = proto, convert

    def __call__(self, *inputs: Variable) -> list[Imported]:
        if len(inputs) != len(self.proto.input):
            raise UnsupportedError(f"its body has {len(self.proto.input)} inputs")
        return self._convert(inputs)


def if_(
    graph: Graph, flag: Variable, *, then_branch: Subgraph, else_branch: Subgraph
) -> Sequence[Imported]:
    if flag.size != 1:
        raise UnsupportedError(f"its condition has {flag.size} elements")
    if flag.kind is Kind.CONSTANT:
        return then_branch() if as_arg(flag).all() else else_branch()
    return control.branch(flag, then_branch, else_branch)


def loop(
    graph: Graph, most: Imported = None, flag: Imported = None, *start: Variable, body: Subgraph
) -> Sequence[Imported]:
    """With a trip count and no condition, the body's condition is ignored."""
    is_tested = flag is not None or most is None
    limit = None if most is None else _scalar(most)
    first = graph.lift(np.ones((), BOOL)) if flag is None else _scalar(flag)
    ranks = [len(given.type.tensor_type.shape.dim) for given in body.proto.input] + [0, 0]

    def step(count: Variable, go: Variable, *carries: Variable) -> list[Imported]:
        given = [x[None] if rank else x for x, rank in zip((count, go), ranks, strict=False)]
        outputs = body(*given, *carries)
        if is_tested and outputs:
            return [count + 1, None if outputs[0] is None else _scalar(outputs[0]), *outputs[1:]]
        return [count + 1, go, *outputs[1:]]

    def test(count: Variable, go: Variable, *carries: Variable) -> list[Imported]:
        return [go if limit is None else (count < limit) & go if is_tested else count < limit]

    return control.loop(graph, [graph.lift(np.zeros((), INT64)), first, *start], test, step)[2:]


def scan(
    graph: Graph,
    *inputs: Variable,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> Sequence[Imported]:
    if not 0 < num_scan_inputs <= len(inputs):
        raise UnsupportedError(f"it scans {num_scan_inputs} of {len(inputs)} inputs")
    start, xs = inputs[:-num_scan_inputs], list(inputs[-num_scan_inputs:])
    for k, (axis, is_reversed) in enumerate(_each(xs, scan_input_axes, scan_input_directions)):
        x = ops.Permute(xs[k], _to_front(axis, xs[k])).result if axis else xs[k]
        xs[k] = x[::-1] if is_reversed else x
    results = control.scan(start, xs, body)
    ys = results[len(start) :]
    for k, (axis, is_reversed) in enumerate(_each(ys, scan_output_axes, scan_output_directions)):
        y = ys[k][::-1] if is_reversed else ys[k]
        ys[k] = ops.Permute(y, np.argsort(_to_front(axis, y))).result if axis else y
    return [*results[: len(start)], *ys]


def batched_scan(
    graph: Graph,
    lengths: Imported,
    *inputs: Variable,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> Sequence[Imported]:
    """Opset 8's `Scan`, where every input has a batch axis first."""
    if lengths is not None:
        raise UnsupportedError("sequence_lens")

    def one(*rows: Variable) -> Sequence[Imported]:
        attributes: Any = {"num_scan_inputs": num_scan_inputs, "scan_input_directions": directions}
        return scan(graph, *rows, body=body, **attributes)

    return control.scan([], inputs, one)


CONTROL: dict[str, Callable[..., Sequence[Imported]]] = {"If": if_, "Loop": loop, "Scan": scan}


def _scalar(x: Variable) -> Variable:
    return x.reshape(()) if x.ndim else x


def _each(tensors: Sequence[Variable], *lists: Sequence[int]) -> list[tuple[int, ...]]:
    """For each tensor, its entry in each list. One that is absent stands for zeros."""
    if any(len(entries) not in (0, len(tensors)) for entries in lists):
        raise UnsupportedError(f"its axes or directions are not for {len(tensors)} tensors")
    return list(zip(*[entries or [0] * len(tensors) for entries in lists], strict=True))


def _to_front(axis: int, x: Variable) -> list[int]:
    at = normalize_axis(axis, x.ndim)
    return [at, *[k for k in range(x.ndim) if k != at]]
